//! One call of an MCP tool, and its result as a model is shown it.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::sync::Arc;

use base64::prelude::BASE64_STANDARD;
use base64::read::DecoderReader;
use peacrab::agent::tool::{Action, Context, Outcome, Output, RetryAdvice, tool_error};
use peacrab::base::{Block, Call, Store, text, text_of};
use peacrab::limits::IMAGES_PER_MESSAGE;
use peacrab::queue::Quote;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::consent::{self, Consent};
use super::limits::{MCP_INSTRUCTIONS_SHOWN_BYTES, MCP_NAME_BYTES, MCP_RESULT_PARTS};
use super::raw::{self, RawField};
use super::repeats::ShownTexts;
use super::server::Server;
use super::servers::Servers;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct McpResult<'a> {
    #[serde(borrow)]
    content: RawField<'a>,
    structured_content: RawField<'a>,
    /// Where the earliest servers put their result.
    tool_result: RawField<'a>,
    is_error: RawField<'a>,
}

/// A part of a result, or the resource in one.
#[derive(Deserialize)]
struct McpPart<'a> {
    #[serde(borrow)]
    text: RawField<'a>,
    #[serde(alias = "blob")]
    data: RawField<'a>,
    resource: RawField<'a>,
    uri: RawField<'a>,
    name: RawField<'a>,
    description: RawField<'a>,
}

pub fn action(call: &Call, context: &Context, servers: Arc<Servers>) -> Action {
    let (name, arguments) = (call.name.clone(), call.arguments.clone());
    let (question, checks_addresses) = match consent::needed_for(call, context, &servers) {
        Consent::NotNeeded => (None, false),
        Consent::ForAddresses => (None, true),
        Consent::Ask(question) => (Some(question), false),
    };
    let action = Action::with_permit(move |context, permit| {
        if checks_addresses {
            consent::check_addresses(&arguments, context, permit)?;
        }
        context.call.note_outside_text();
        let wait = context.config.limits.exec_seconds;
        let reply = servers.call(&name, arguments, wait, context.cancel)?;
        let result = reply.result().map_err(|trouble| {
            tool_error(
                trouble.to_string(),
                "Check whether it took effect before retrying.",
            )
            .with(RetryAdvice::Uncertain)
        })?;
        let mut outcome = outcome(context, &result, reply.mended);
        let server = servers.find(&name);
        outcome
            .content
            .extend(server.and_then(|(server, _)| instructions(context, server)));
        Ok(outcome)
    });
    action.asking(question)
}

/// A server's instructions are outside text, as its results are, so they come with the first result in view.
fn instructions(context: &Context, server: &Server) -> Option<Block> {
    let said = Some(server.instructions()).filter(|said| !said.trim().is_empty())?;
    let source = format!("How the MCP server {} describes its tools", server.name);
    let heading = format!("[{source}. ");
    let blocks = context
        .messages
        .iter()
        .flat_map(|item| item.message.content());
    if blocks
        .filter_map(Block::as_text)
        .any(|text| text.starts_with(&heading))
    {
        return None;
    }
    let bytes = MCP_INSTRUCTIONS_SHOWN_BYTES.min(context.result_bytes / 2);
    let mut shown = Output::new(&context.toolbox.store, bytes);
    shown.push(said.trim().as_bytes());
    let text = text_of(&shown.finish("")).into_owned();
    Some(Quote { source, text }.as_data())
}

fn outcome(context: &Context, result: &McpResult, mended: bool) -> Outcome {
    let mut shown = McpRendering {
        output: context.output(),
        store: &context.toolbox.store,
        texts: ShownTexts::default(),
        files: Vec::new(),
        bytes: 0,
    };
    shown.content(result.content);
    if let Some(structured) = result.structured_content.or(result.tool_result)
        && !shown.texts.repeat(structured)
    {
        shown.line(structured.get().as_bytes());
    }
    let remark = if mended {
        "The server sent bytes that are not UTF-8. Each is shown as ?."
    } else {
        ""
    };
    let mut outcome = Outcome::ok(shown.output.finish(remark), text::size(shown.bytes as u64));
    if result.is_error.is_some_and(|flag| flag.get() == "true") {
        let summary = text::preview(&text_of(&outcome.content), 200);
        outcome = Outcome::failed(outcome.content, summary, RetryAdvice::Otherwise);
    }
    outcome.content.extend(shown.files);
    outcome
}

/// A result on its way into the sanitiser, a part at a time.
struct McpRendering<'a> {
    output: Output<'a>,
    store: &'a Store,
    texts: ShownTexts,
    files: Vec<Block>,
    bytes: usize,
}

impl McpRendering<'_> {
    fn line(&mut self, bytes: &[u8]) {
        if self.bytes > 0 {
            self.output.push(b"\n");
        }
        self.output.push(bytes);
        self.bytes += bytes.len();
    }

    fn note(&mut self, note: &str) {
        self.line(format!("[{note}]").as_bytes());
    }

    fn content(&mut self, content: RawField) {
        let mut parts = 0;
        let is_list = raw::each(content, |part| {
            parts += 1;
            if parts <= MCP_RESULT_PARTS {
                self.part(part);
            }
        });
        if parts > MCP_RESULT_PARTS {
            let more = parts - MCP_RESULT_PARTS;
            self.note(&format!(
                "{more} more parts left out; ask for less at a time"
            ));
        }
        if let Some(lone) = content.filter(|_| !is_list) {
            self.part(lone);
        }
    }

    fn part(&mut self, json: &RawValue) {
        let part = raw::fields::<McpPart>(json.get());
        let part = part.and_then(|part| match part.resource {
            Some(resource) => raw::fields(resource.get()),
            None => Some(part),
        });
        // What we do not understand, a model may.
        if !part.is_some_and(|part| self.known_part(&part)) && !self.text(Some(json)) {
            self.line(json.get().as_bytes());
        }
    }

    fn known_part(&mut self, part: &McpPart) -> bool {
        if part.uri.is_some() {
            let about = [part.uri, part.name, part.description];
            let about = about.map(|field| raw::start(field, 4 * MCP_NAME_BYTES));
            let about: Vec<_> = about.into_iter().filter(|text| !text.is_empty()).collect();
            self.note(&format!("resource: {}", about.join(" | ")));
        }
        let has_text = self.text(part.text);
        let has_file = raw::with_bytes(part.data, |base64| self.file(base64)).is_some();
        has_text || has_file || part.uri.is_some()
    }

    fn text(&mut self, text: RawField) -> bool {
        let shown = raw::with_bytes(text, |text| {
            self.texts.add(text);
            self.line(text);
        });
        shown.is_some()
    }

    fn file(&mut self, base64: &[u8]) {
        if self.files.len() >= IMAGES_PER_MESSAGE {
            return self.note(&format!(
                "a file left out: a result may have {IMAGES_PER_MESSAGE}"
            ));
        }
        let content = DecoderReader::new(base64, &BASE64_STANDARD);
        match self.store.put(content, "bin") {
            Ok(stored) => self.files.push(stored.reference()),
            Err(cause) => self.note(&format!("a file left out: {cause}")),
        }
    }
}
