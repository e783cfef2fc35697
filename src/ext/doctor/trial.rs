//! `doctor`'s question to a model: does it answer, and does it call a tool?

use std::path::Path;
use std::sync::Arc;

use peacrab::agent::model::wire::{Piece, Prompt, Reply};
use peacrab::agent::model::{
    self, Account, AttemptError, CallError, CallOptions, ModelError, ModelRequest, Requester,
};
use peacrab::agent::workspace::Workspace;
use peacrab::agent::{BadReply, Codec, Filter, PromptPrefix, Services};
use peacrab::base::{Cancel, ToolSpec, Turn, Usage};
use peacrab::config::{Config, Model, Quirks};
use serde_json::json;

/// Whether the model called the tool that it was asked to, or why it did not answer.
pub fn calls_tool(
    services: &Services,
    config: &Config,
    workspace: &Workspace,
    model: &Model,
) -> Result<bool, String> {
    let capped = Model {
        max_output: Some(model.max_output.unwrap_or(512)),
        ..model.clone()
    };
    let options = CallOptions {
        work: None,
        services,
        config,
        cancel: &Cancel::default(),
        account: Account::Unbooked,
        person: None,
        retries: 0,
    };
    let schema =
        json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let parameters = serde_json::value::to_raw_value(&schema).unwrap_or_default();
    let tools = [ToolSpec {
        name: "read".into(),
        description: "Read a file.".into(),
        parameters,
        is_external: false,
    }];
    let cache = &services.models.cache;
    let prefix = PromptPrefix::for_model(cache, model, workspace, &tools, "", cache.window(model));
    let mut trial = Trial {
        codec: prefix.codec(),
        prefix,
        said: String::new(),
    };
    model::complete(options, &mut [Arc::new(capped)], &mut trial).map_err(|error| match error {
        CallError::Failed(failures) => failures.advice().map(|(_, advice)| advice).collect(),
        CallError::Halted(_) => "The trial was stopped.".into(),
    })
}

struct Trial {
    prefix: PromptPrefix,
    codec: Box<dyn Codec>,
    said: String,
}

impl Requester for Trial {
    type Answer = bool;

    fn question(
        &mut self,
        model: &Arc<Model>,
        quirks: Quirks,
    ) -> Result<ModelRequest, AttemptError> {
        let prompt = Prompt {
            system: "Use your tools.",
            tools: if quirks.no_tools {
                &[]
            } else {
                &self.prefix.tools
            },
            turns: &[Turn::User {
                text: "Read notes.txt.".into(),
                images: Vec::new(),
            }],
            forbid_tools: false,
            reserve: model.max_output.unwrap_or(0),
        };
        self.said.clear();
        // Another style's own prompt is what tells the model of the tool.
        let prompt = match self.prefix.style {
            Some(_) => Prompt {
                system: &self.prefix.system,
                ..prompt
            },
            None => prompt,
        };
        Ok(ModelRequest {
            body: self.codec.encode(model, quirks, &prompt, Path::new("")),
            tokens: 0,
        })
    }

    fn on_piece(&mut self, piece: Piece) {
        let piece = self.codec.on_piece(piece);
        if let Piece::Text(text) = piece {
            self.said += &text;
        }
    }

    fn judge(&mut self, _: &Model, reply: Reply, _: Usage) -> Result<bool, ModelError> {
        let reply = self.codec.finish(reply, &mut drop)?;
        let mut filter = Filter::with_tools(vec!["read".into()]);
        filter.push(&self.said);
        let wrote_call =
            !filter.finish().is_empty() || filter.bad_reply == Some(BadReply::BrokenCall);
        Ok(!reply.calls.is_empty() || wrote_call)
    }
}
