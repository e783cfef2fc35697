//! `write`: a whole file.

use std::path::Path;

use super::arguments::{Arguments, PATH};
use super::context::Context;
use super::files::{content_of, failed};
use super::gate::Action;
use super::outcome::{Fault, Outcome, fault};
use super::seam::Tool;
use crate::base::text;
use crate::confine::grant::Right;
use crate::confine::secrets;

pub const TOOL: Tool = Tool {
    name: "write",
    about: "Create or replace a file.",
    schema: concat!(
        r#"{"type":"object","properties":{"path":{"type":"string"},"#,
        r#""content":{"type":"string"}},"required":["path","content"]}"#,
    ),
    needs: Right::Write,
    parse,
};

fn parse(arguments: Arguments, _: &Context) -> Result<Action, Fault> {
    let path = arguments.required(PATH)?;
    let content = arguments.text(&["content", "contents", "text"])?;
    Ok(Action::new(move |context| write(context, &path, &content)))
}

fn write(context: &Context, path: &str, content: &str) -> Result<Outcome, Fault> {
    let mut content = content.to_owned();
    if secrets::holds_mask(&content) {
        let (old, whole) = content_of(context, path).unwrap_or((Vec::new(), true));
        if !whole {
            return Err(fault(
                "the content holds a secret's mask, and the file is too large to check",
                "Use exec.",
            ));
        }
        content = secrets::restore(&content, &text::decode(&old).text);
    }
    context
        .workspace
        .fence
        .write(Path::new(path), content.as_bytes())
        .map_err(failed)?;
    let size = text::size(content.len() as u64);
    Ok(context.say(&format!("Wrote {size}."), size))
}
