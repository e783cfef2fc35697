//! `write`: a whole file, or more at its end.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::action::Action;
use super::arguments::Arguments;
use super::context::Context;
use super::definition::{Effect, Tool};
use super::files::{begin_change, change, parse_path, path_names};
use super::nearest::suggest_nearest;
use super::outcome::{Outcome, ToolError, quoted, tool_error};
use super::overwrite::{replacement, without_placeholders};
use super::stale;
use crate::base::text;
use crate::sandbox::{Permit, Right};

pub const EXISTS: &str = "the file exists already, so nothing was written";

pub const TOOL: Tool = Tool {
    name: "write",
    about: |_| "Create, replace or append to a file.".into(),
    schema: concat!(
        r#"{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"},"#,
        r#""append":{"type":"boolean"}},"required":["path","content"]}"#,
    ),
    unlisted: || {
        json!({"properties": {
            "path": path_names(),
            "content": {"type": ["string", "array"], "aka": ["contents", "text"]},
            "how": {"type": "string", "enum": ["create", "line"]},
        }})
    },
    needs: Right::Write,
    effect: Effect::WritesPath,
    is_useful: |_, _, _| true,
    parse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WriteArguments {
    path: String,
    content: Value,
    #[serde(default)]
    append: bool,
    #[serde(rename = "how")]
    mode: Option<WriteMode>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum WriteMode {
    Replace,
    Append,
    /// Refused if it would replace any text.
    Create,
    /// Appends the content as a line of its own.
    Line,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let WriteArguments {
        path,
        content,
        append,
        mode,
    } = arguments.read()?;
    let mode = match (mode, append) {
        (Some(WriteMode::Create), true) => {
            return Err(tool_error(
                "`append` does not go with `how: create`",
                "Leave one out.",
            ));
        }
        (Some(mode), _) => mode,
        (None, true) => WriteMode::Append,
        (None, false) => WriteMode::Replace,
    };
    if path.trim_end().ends_with('/') {
        return Err(tool_error(
            "the path names a folder",
            "Add a file's name. Missing folders are made.",
        ));
    }
    let content = match content {
        Value::String(text) => text,
        list if path.trim_end().ends_with(".json") => list.to_string(),
        _ => {
            return Err(tool_error(
                "`content` must be given as text: a list could be lines or JSON",
                "Call it again with one string.",
            ));
        }
    };
    let path = parse_path(context, &path)?;
    Ok(Action::with_permit(move |context, permit| {
        write(context, permit, &path, &content, mode)
    }))
}

pub fn add_line(
    context: &Context,
    permit: &Permit,
    path: &Path,
    line: &str,
) -> Result<Outcome, ToolError> {
    write(context, permit, path, line, WriteMode::Line)
}

fn write(
    context: &Context,
    permit: &Permit,
    path: &Path,
    written: &str,
    mode: WriteMode,
) -> Result<Outcome, ToolError> {
    let (_changing, present) = begin_change(context, permit, path)?;
    let old = present.as_ref().map_or(&[][..], |present| &present.bytes);
    if mode == WriteMode::Create && !old.trim_ascii().is_empty() {
        return Err(tool_error(
            EXISTS,
            "Read it, and then replace a part or append to it.",
        ));
    }
    let is_stale = stale::is_stale(context, permit, path);
    let line;
    let written = if mode == WriteMode::Line {
        // A line for a list that exists must not start a second list. Memory has its one name.
        if path != Path::new("MEMORY.md")
            && let Some(suggest_nearest) = suggest_nearest(context, permit, path)
        {
            return Err(suggest_nearest);
        }
        line = as_line(written, old);
        &line
    } else {
        written
    };
    let (text, said) = match &present {
        Some(present) if matches!(mode, WriteMode::Append | WriteMode::Line) => {
            // ASCII means the same in every encoding that has no NULs.
            if present.text().is_none() && (!written.is_ascii() || old.contains(&0)) {
                return Err(tool_error(
                    "the file is not UTF-8 text, so this would mix two encodings",
                    "Nothing was changed. Convert it with exec first.",
                ));
            }
            let text = without_placeholders(written, "")?;
            change(context, permit, path, text.as_bytes(), true)?;
            let joins = present.is_whole
                && !old.is_empty()
                && !old.ends_with(b"\n")
                && !text.starts_with(['\r', '\n']);
            let remark = if joins {
                " The file's last line had no line break, so this continues it."
            } else {
                ""
            };
            let size = text::size(text.len() as u64);
            let outcome = context.say(
                &format!("Appended {size}.{remark}"),
                format!("{size} appended: {}", quoted(&text)),
            );
            return Ok(stale::noted(outcome, is_stale, context, permit, path));
        }
        Some(present) if is_stale && !old.trim_ascii().is_empty() => {
            return Err(stale::refusal(
                context,
                permit,
                path,
                present.text().unwrap_or(""),
                written,
            ));
        }
        Some(present) => {
            let text = replacement(context, path, written, present)?;
            let loses_crlf = old.contains(&b'\r') && text.contains('\n') && !text.contains('\r');
            (
                text,
                if loses_crlf {
                    " Its line ends were CRLF, and are now LF."
                } else {
                    ""
                },
            )
        }
        None => (without_placeholders(written, "")?, ""),
    };
    change(context, permit, path, text.as_bytes(), false)?;
    let size = text::size(text.len() as u64);
    Ok(stale::noted(
        context.say(&format!("Wrote {size}.{said}"), size),
        false,
        context,
        permit,
        path,
    ))
}

/// `written` with the line breaks that set it apart from `old`.
fn as_line(written: &str, old: &[u8]) -> String {
    let end = if old.contains(&b'\r') { "\r\n" } else { "\n" };
    let start = if old.is_empty() || old.ends_with(b"\n") {
        ""
    } else {
        end
    };
    format!("{start}{}{end}", written.trim_matches(['\r', '\n']))
}
