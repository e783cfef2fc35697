//! `edit`: replacing parts of a file.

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
    name: "edit",
    about: "Replace text in a file. Each oldText must match once.",
    schema: concat!(
        r#"{"type":"object","properties":{"path":{"type":"string"},"#,
        r#""edits":{"type":"array","items":{"type":"object","properties":{"#,
        r#""oldText":{"type":"string"},"newText":{"type":"string"}},"#,
        r#""required":["oldText","newText"]}}},"required":["path","edits"]}"#,
    ),
    needs: Right::Write,
    parse,
};

fn parse(arguments: Arguments, _: &Context) -> Result<Action, Fault> {
    let (path, edits) = (arguments.required(PATH)?, arguments.edits()?);
    Ok(Action::new(move |context| edit(context, &path, &edits)))
}

fn edit(context: &Context, path: &str, edits: &[(String, String)]) -> Result<Outcome, Fault> {
    let _room = context.room_for_document()?;
    let (bytes, whole) = content_of(context, path).map_err(failed)?;
    let original = String::from_utf8(bytes).ok().filter(|_| whole);
    let original = original.ok_or_else(|| {
        fault(
            "only UTF-8 text of up to 2 MiB can be edited",
            "Change it with exec.",
        )
    })?;
    let edited = apply(&original, edits)?;
    context
        .workspace
        .fence
        .write(Path::new(path), edited.as_bytes())
        .map_err(failed)?;
    let made = text::count(edits.len(), "edit");
    Ok(context.say(&format!("Made {made}."), made))
}

/// Every edit is matched against the original, so that none can match what another wrote.
fn apply(original: &str, edits: &[(String, String)]) -> Result<String, Fault> {
    const HINT: &str =
        "Nothing was changed. Read the file, then retry with text that occurs exactly once.";
    let mut places = Vec::new();
    for (number, (old, new)) in (1..).zip(edits) {
        let (mut old, mut new) = (
            secrets::restore(old, original),
            secrets::restore(new, original),
        );
        if original.contains("\r\n") && (!old.contains('\n') || !original.contains(&old)) {
            let crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
            (old, new) = (crlf(&old), crlf(&new));
        }
        match (original.find(&old), original.rfind(&old)) {
            (Some(first), Some(last)) if first == last && !old.is_empty() => {
                places.push((first, first + old.len(), new))
            }
            (None, _) => {
                return Err(fault(
                    format!("oldText of edit {number} was not found"),
                    HINT,
                ));
            }
            _ => {
                return Err(fault(
                    format!("oldText of edit {number} matches more than once"),
                    HINT,
                ));
            }
        }
    }
    places.sort();
    if places.windows(2).any(|pair| pair[0].1 > pair[1].0) {
        return Err(fault("two edits overlap", HINT));
    }
    let mut edited = original.to_owned();
    places
        .iter()
        .rev()
        .for_each(|(start, end, new)| edited.replace_range(start..end, new));
    Ok(edited)
}
