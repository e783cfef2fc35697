//! `web_fetch`: following redirects, and showing a page a part at a time.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use encoding_rs::{Encoding, UTF_8};
use peacrab::agent::tool::{
    Action, Arguments, Context, Converter, Effect, Outcome, RetryAdvice, Tool, ToolError,
    converter, read, tool_error,
};
use peacrab::base::{Block, image_extension, mask, text};
use peacrab::sandbox::{Chooser, Network, Right};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::chooser::{chooser_of, with_scheme};
use super::download::{Fetched, download};
use super::html;
use super::limits::PAGE_LINE_BYTES;
use crate::ext::services::{ServiceRequest, is_service};

const MADE_BY_SCRIPTS: &str = "The page has scripts and little or no text: it is probably made \
    by JavaScript, which is not run. Try another source.";

pub const TOOL: Tool = Tool {
    name: "web_fetch",
    about: |agent| match (&agent.network, &agent.allow_hosts.0[..]) {
        (Network::Hosts(hosts), _) => {
            format!("Get a web page as text, only from: {}.", hosts.0.join(", "))
        }
        (_, []) => "Get a web page as text.".into(),
        (_, hosts) => format!(
            "Get a web page as text. Always allowed: {}.",
            hosts.join(", ")
        ),
    },
    unlisted: || {
        json!({"properties": {
            "url": {"aka": ["uri"]},
            "offset": {"type": "integer", "minimum": 0},
            "method": {"type": "string"},
            "body": {"type": ["string", "object", "array"]},
        }})
    },
    schema: r#"{"type":"object","properties":{"url":{"type":"string"}},"required":["url"]}"#,
    needs: Right::Web,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FetchArguments {
    url: String,
    /// In lines.
    #[serde(default)]
    offset: usize,
    method: Option<String>,
    body: Option<Value>,
}

pub fn later(problem: impl AsRef<str>) -> ToolError {
    tool_error(problem, "Check the address, or try again later.").with(RetryAdvice::Later)
}

fn parse(arguments: Arguments, _: &Context) -> Result<Action, ToolError> {
    let FetchArguments {
        url,
        offset,
        method,
        body,
    } = arguments.read()?;
    let body = body.map_or(String::new(), |body| {
        body.as_str().map_or(body.to_string(), str::to_owned)
    });
    let method = method
        .map(|method| method.trim().to_uppercase())
        .filter(|method| !method.is_empty());
    let method = method.unwrap_or(if body.is_empty() { "GET" } else { "POST" }.into());
    if method.len() > 20 || !method.bytes().all(|byte| byte.is_ascii_uppercase()) {
        return Err(tool_error(
            "`method` is no HTTP method",
            "Give one such as GET or POST.",
        ));
    }
    let kind = match body.trim_start().as_bytes() {
        [] => None,
        [b'{' | b'[', ..] => Some("application/json"),
        [b'<', ..] => Some("application/xml"),
        [
            b'B',
            b'E',
            b'G',
            b'I',
            b'N',
            b':',
            b'V',
            b'C',
            b'A',
            b'L',
            ..,
        ] => Some("text/calendar"),
        _ => Some("text/plain"),
    };
    let headers = Vec::from_iter(kind.map(|kind| ("content-type".to_owned(), kind.into())));
    let request = ServiceRequest {
        method,
        url: with_scheme(url.trim()),
        headers,
        body: body.into(),
    };
    Ok(Action::with_permit(move |context, permit| {
        let chooser = chooser_of(context, permit, &request.url);
        let page = download(context, &permit.web()?, request, chooser)?;
        let mut outcome = render(context, &page, offset)?;
        // What a service holds, a model may have put there.
        match is_service(&context.call, &page.url) {
            true => outcome.details.page = None,
            false => {
                let own = outcome.details.page.get_or_insert_default();
                (own.url, own.is_models) = (mask(&page.url), chooser == Chooser::Model);
            }
        }
        Ok(outcome)
    }))
}

/// The encoding that a page names in its header, else near its start, else UTF-8.
fn declared_encoding(page: &Fetched) -> &'static Encoding {
    let start = String::from_utf8_lossy(page.body.get(..4096).unwrap_or(&page.body)).to_lowercase();
    let label_after = |text: &str, lead| {
        let value = text
            .split_once(lead)?
            .1
            .trim_start_matches([' ', '"', '\'']);
        let label = value
            .split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))
            .next()?;
        Encoding::for_label_no_replacement(label.as_bytes())
    };
    // What can be read as ASCII is not UTF-16, whatever it says.
    let in_markup = || label_after(&start, "charset=").or_else(|| label_after(&start, "encoding="));
    let in_markup = || {
        in_markup()
            .filter(|_| start.trim_start().starts_with('<'))
            .map(Encoding::output_encoding)
    };
    label_after(&page.kind, "charset=")
        .or_else(in_markup)
        .unwrap_or(UTF_8)
}

fn render(context: &Context, page: &Fetched, offset: usize) -> Result<Outcome, ToolError> {
    let size = text::size(page.body.len() as u64);
    if image_extension(&page.body).is_some() && !page.cut {
        let image = context
            .toolbox
            .store
            .put(&page.body[..], "bin")
            .map_err(|e| later(e.to_string()))?;
        return Ok(Outcome::ok(
            vec![image.reference()],
            format!("image, {size}"),
        ));
    }
    if let Some((converter, kind)) = page.document_kind(context) {
        if page.cut {
            return Err(tool_error(
                "the document is over 2 MiB",
                "Download it with exec, and read that file.",
            ));
        }
        return (converter.convert)(context, kind, &mut &page.body[..], &|text| {
            show(context, text, offset, "", size.clone())
        });
    }
    let encoding = declared_encoding(page);
    let (body, encoding, is_garbled) = encoding.decode(&page.body);
    if text::head(&body, 4096).contains('\0') || body.starts_with("%PDF") {
        return Err(tool_error(
            format!("it is not text ({})", page.kind),
            "Download it with exec instead.",
        ));
    }
    let has_scripts = body.contains("<script") || body.contains("<SCRIPT");
    let mut body = body.replace("\r\n", "\n");
    let unlabelled_html = page.kind.is_empty() && body.trim_start().starts_with('<');
    if page.kind.contains("html") || unlabelled_html {
        body = html::to_text(&body, &|link| join(&page.url, link));
    }
    if page.status >= 300 {
        return Err(later(format!(
            "HTTP {}: {}",
            page.status,
            text::preview(&mask(&body), 300)
        )));
    }
    let mut remarks = Vec::new();
    if page.cut {
        remarks.push("Only the first 2 MiB were fetched.".into());
    } else if is_garbled {
        let name = encoding.name();
        remarks.push(format!("The page is not the {name} that it was read as, so \u{fffd} stands for some characters."));
    }
    // Such a page still has its title, and often a line such as "Loading".
    let lines = body.lines().filter(|line| !line.trim().is_empty());
    if has_scripts && body.len() < 200 && lines.count() <= 2 {
        remarks.push(MADE_BY_SCRIPTS.into());
    } else if body.trim().is_empty() {
        let status = page.status;
        remarks.push(format!(
            "The server answered HTTP {status} with {size} and no text."
        ));
    }
    show(context, &body, offset, &remarks.join(" "), size)
}

impl Fetched {
    fn document_kind(&self, context: &Context) -> Option<(&'static Converter, String)> {
        let types = [
            ("/pdf", ".pdf"),
            ("wordprocessingml", ".docx"),
            ("spreadsheetml", ".xlsx"),
            ("presentationml", ".pptx"),
            ("opendocument.text", ".odt"),
            ("opendocument.spreadsheet", ".ods"),
            ("epub", ".epub"),
            ("msword", ".doc"),
        ];
        let by_type = types
            .iter()
            .find(|(part, _)| self.kind.contains(part))
            .map(|(_, extension)| format!("file{extension}"));
        let path = by_type.as_deref().or(self.url.split('?').next())?;
        converter::find(context.config, path, &self.body)
            .filter(|_| self.status < 300 && !self.kind.contains("html"))
    }
}

/// A page that does not fit is given a part at a time. It is stored too, since it may change meanwhile.
fn show(
    context: &Context,
    page: &str,
    offset: usize,
    remarks: &str,
    size: String,
) -> Result<Outcome, ToolError> {
    if offset <= 1 && page.len() <= context.result_bytes {
        let mut output = context.output();
        output.push(page.as_bytes());
        return Ok(Outcome::ok(output.finish(remarks), size));
    }
    let (masked, mut wrapped) = (mask(page), String::new());
    for mut line in masked.split_inclusive('\n') {
        while line.len() > PAGE_LINE_BYTES {
            let part = text::head(line, PAGE_LINE_BYTES);
            let part = part
                .rfind(' ')
                .map_or(part, |space| part.split_at(space + 1).0);
            wrapped.extend([part, "\n"]);
            line = line.split_at(part.len()).1;
        }
        wrapped.push_str(line);
    }
    let stored = context.toolbox.store.put(wrapped.as_bytes(), "txt").ok();
    let onward = stored
        .as_ref()
        .filter(|_| context.grant.allows(Right::Read))
        .map_or(String::new(), |stored| {
            format!(", or read {} from there", stored.path.display())
        });
    let mut outcome = read::lines(
        context,
        &mut wrapped.as_bytes(),
        offset.max(1),
        0,
        &format!(", by web_fetch{onward}"),
    )?;
    outcome
        .content
        .extend((!remarks.is_empty()).then(|| Block::text(format!("[{remarks}]"))));
    let mut outcome = Outcome::ok(outcome.content, size);
    outcome.details.page.get_or_insert_default().whole = stored.map(|stored| stored.name);
    Ok(outcome)
}

/// Encodes what people and models leave unencoded, such as spaces and CJK.
pub fn escape(url: &str) -> String {
    const UNSAFE: &AsciiSet = &CONTROLS
        .add(b' ')
        .add(b'"')
        .add(b'<')
        .add(b'>')
        .add(b'\\')
        .add(b'^')
        .add(b'`')
        .add(b'{')
        .add(b'|')
        .add(b'}');
    utf8_percent_encode(url, UNSAFE).to_string()
}

/// `link` as seen from the page at `base`.
pub fn join(base: &str, link: &str) -> String {
    let page = base.split('?').next().unwrap_or(base);
    let (scheme, rest) = page.split_once("://").unwrap_or(("https", page));
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let has_scheme = link
        .split_once(':')
        .is_some_and(|(start, _)| start.bytes().all(|b| b.is_ascii_alphabetic()));
    match link.as_bytes() {
        _ if has_scheme => return link.to_owned(),
        [b'/', b'/', ..] => return format!("{scheme}:{link}"),
        [b'/', ..] => return format!("{scheme}://{host}{link}"),
        [b'?', ..] => return format!("{page}{link}"),
        _ => {}
    }
    let mut folders: Vec<&str> = path.split('/').collect();
    folders.pop();
    let mut link = link.trim_start_matches("./");
    while let Some(rest) = link.strip_prefix("../") {
        folders.pop();
        link = rest;
    }
    folders.push(link);
    format!("{scheme}://{host}/{}", folders.join("/"))
}
