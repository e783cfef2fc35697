//! `write`: a whole file, or more at its end.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::context::Context;
use super::files::{begin_change, failed, meant_path, path_names};
use super::gate::Action;
use super::outcome::{Fault, Outcome, fault};
use super::overwrite::{replacement, without_stand_ins};
use super::seam::Tool;
use crate::base::text;
use crate::confine::grant::Right;

pub const TOOL: Tool = Tool {
    name: "write",
    about: |_| "Create or replace a file, or append to it.".into(),
    schema: concat!(
        r#"{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"},"#,
        r#""append":{"type":"boolean"}},"required":["path","content"]}"#,
    ),
    unlisted: || json!({"properties": {"path": path_names(), "content": {"type": ["string", "array"], "aka": ["contents", "text"]}}}),
    needs: Right::Write,
    parse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Writing {
    path: String,
    content: Value,
    #[serde(default)]
    append: bool,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, Fault> {
    let Writing {
        path,
        content,
        append,
    } = arguments.read()?;
    if path.trim_end().ends_with('/') {
        return Err(fault(
            "the path names a folder",
            "Add a file's name. Missing folders are made.",
        ));
    }
    let content = match content {
        Value::String(text) => text,
        list if path.trim_end().ends_with(".json") => list.to_string(),
        _ => {
            return Err(fault(
                "`content` must be given as text: a list could be lines or JSON",
                "Call it again with one string.",
            ));
        }
    };
    let path = meant_path(context, &path)?;
    Ok(Action::new(move |context| {
        write(context, &path, &content, append)
    }))
}

fn write(context: &Context, path: &Path, written: &str, append: bool) -> Result<Outcome, Fault> {
    let fence = &context.workspace.fence;
    let (_changing, present) = begin_change(context, path)?;
    let old = present.as_ref().map_or(&[][..], |present| &present.bytes);
    let (text, said) = match &present {
        Some(present) if append => {
            // ASCII means the same in every encoding that has no NULs.
            if present.text().is_none() && (!written.is_ascii() || old.contains(&0)) {
                return Err(fault(
                    "the file is not UTF-8 text, so this would mix two encodings",
                    "Nothing was changed. Convert it with exec first.",
                ));
            }
            let text = without_stand_ins(written, "")?;
            fence
                .append(path, text.as_bytes())
                .map_err(|cause| failed(context, cause))?;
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
            return Ok(context.say(
                &format!("Appended {size}.{remark}"),
                format!("{size} appended"),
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
        None => (without_stand_ins(written, "")?, ""),
    };
    fence
        .write(path, text.as_bytes())
        .map_err(|cause| failed(context, cause))?;
    let size = text::size(text.len() as u64);
    Ok(context.say(&format!("Wrote {size}.{said}"), size))
}
