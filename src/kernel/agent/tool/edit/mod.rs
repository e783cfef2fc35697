//! `edit`: replacing parts of a file.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod matching;

use std::io::ErrorKind;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use self::matching::{Change, Matched};
use super::action::Action;
use super::arguments::Arguments;
use super::context::Context;
use super::definition::{Effect, Tool};
use super::files::{begin_change, change, failed, parse_path, path_names};
use super::nearest::suggest_nearest;
use super::outcome::{Outcome, ToolError, quoted, stopped, tool_error};
use super::overwrite::without_placeholders;
use crate::base::{mask, text};
use crate::limits::{DOCUMENT_BYTES, EDITS, JSON_VALUES};
use crate::sandbox::{Permit, Right, secrets};

pub const TOOL: Tool = Tool {
    name: "edit",
    about: |_| "Replace text in a file. Each oldText must match once.".into(),
    schema: concat!(
        r#"{"type":"object","properties":{"path":{"type":"string"},"#,
        r#""edits":{"type":"array","items":{"type":"object","properties":{"#,
        r#""oldText":{"type":"string"},"newText":{"type":"string"}},"#,
        r#""required":["oldText","newText"]}}},"required":["path","edits"]}"#,
    ),
    unlisted,
    needs: Right::Write,
    effect: Effect::WritesPath,
    is_useful: |_, _, _| true,
    parse,
};

/// One edit's fields may also stand at the top.
fn unlisted() -> Value {
    let mut fields = json!({
        "oldText": {"type": "string", "aka": ["oldString", "oldStr", "old"]},
        "newText": {"type": "string", "aka": ["newString", "newStr", "new"]},
        "replaceAll": {"type": "boolean"},
    });
    fields["edits"] = json!({"items": {"properties": fields}});
    fields["path"] = path_names();
    json!({"properties": fields, "required": ["path"]})
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct EditArguments {
    path: String,
    #[serde(default)]
    edits: Vec<Edit>,
    old_text: Option<String>,
    new_text: Option<String>,
    #[serde(default)]
    replace_all: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Edit {
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

pub const UNMATCHED: &str = "was not found";

const HINT: &str =
    "Nothing was changed. Read the file, then retry with text that occurs exactly once.";

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let EditArguments {
        path,
        mut edits,
        old_text,
        new_text,
        replace_all,
    } = arguments.read()?;
    match (old_text, new_text) {
        (Some(old_text), Some(new_text)) => edits.push(Edit {
            old_text,
            new_text,
            replace_all,
        }),
        (None, None) => {}
        _ => {
            return Err(tool_error(
                "`oldText` and `newText` must be given together",
                HINT,
            ));
        }
    }
    if !(1..=EDITS).contains(&edits.len()) {
        return Err(tool_error(
            format!("`edits` must be given, as a list of 1 to {EDITS} {{oldText, newText}}"),
            HINT,
        ));
    }
    edits
        .iter_mut()
        .for_each(|edit| edit.replace_all |= replace_all);
    let path = parse_path(context, &path)?;
    Ok(Action::with_permit(move |context, permit| {
        edit(context, permit, &path, &edits)
    }))
}

fn edit(
    context: &Context,
    permit: &Permit,
    path: &Path,
    edits: &[Edit],
) -> Result<Outcome, ToolError> {
    let (_changing, present) = begin_change(context, permit, path)?;
    let Some(present) = present else {
        let missing = failed(context, ErrorKind::NotFound.into());
        return Err(suggest_nearest(context, permit, path).unwrap_or(missing));
    };
    let original = present.text().filter(|_| present.is_whole);
    let original = original.ok_or_else(|| {
        tool_error(
            "only UTF-8 text of up to 2 MiB can be edited",
            "Change it with exec.",
        )
    })?;
    // Every edit is matched against the original, so that none can match what another wrote.
    let mut changes = Vec::new();
    for (number, edit) in (1..).zip(edits) {
        context.cancel.check().map_err(|_| stopped())?;
        changes.extend(changes_of(context, original, edit, number)?);
        let new_bytes = changes.iter().map(|change| change.text.len()).sum();
        if matching::is_too_much(changes.len(), new_bytes) {
            return Err(too_much());
        }
    }
    let edited = apply(original, changes.as_mut_slice())?;
    let is_stale = super::stale::is_stale(context, permit, path);
    change(context, permit, path, edited.as_bytes(), false)?;
    let made = text::count(changes.len(), "edit");
    let is_loose = changes.iter().any(|change| change.is_loose);
    let remark = if is_loose {
        " The file's text differed in quotes, dashes or spaces."
    } else {
        ""
    };
    let summary = match edits {
        [only] => format!(
            "{made}: {} to {}",
            quoted(&only.old_text),
            quoted(&only.new_text)
        ),
        _ => made.clone(),
    };
    let outcome = context.say(&format!("Made {made}.{remark}"), summary);
    Ok(super::stale::noted(
        outcome, is_stale, context, permit, path,
    ))
}

fn too_much() -> ToolError {
    tool_error(
        format!("the file would grow past 4 MiB, or change in over {JSON_VALUES} places"),
        "Change it with exec.",
    )
}

fn changes_of(
    context: &Context,
    original: &str,
    edit: &Edit,
    number: usize,
) -> Result<Vec<Change>, ToolError> {
    let old = secrets::restore(&edit.old_text, original).unwrap_or(edit.old_text.clone());
    let new = without_placeholders(&edit.new_text, original)?;
    if old.is_empty() {
        return Err(tool_error(
            format!("oldText of edit {number} is empty"),
            "To add at the end, use write with append: true.",
        ));
    }
    match matching::find(original, &old, &new, edit.replace_all) {
        Matched::Changes(changes) => Ok(changes),
        Matched::Several => Err(tool_error(
            format!("oldText of edit {number} matches more than once"),
            HINT,
        )),
        Matched::TooMuch => Err(too_much()),
        Matched::Nothing => {
            let near = matching::nearest_lines(&mask(original), &edit.old_text)
                .filter(|_| context.grant.allows(Right::Read));
            let hint = near.map_or(HINT.into(), |lines| {
                format!("Nothing was changed. The nearest lines are:\n{lines}")
            });
            Err(tool_error(
                format!("oldText of edit {number} {UNMATCHED}"),
                hint,
            ))
        }
    }
}

fn apply(original: &str, changes: &mut [Change]) -> Result<String, ToolError> {
    changes.sort_by_key(|change| change.matched.start);
    if changes
        .windows(2)
        .any(|pair| pair[0].matched.end > pair[1].matched.start)
    {
        return Err(tool_error("two edits overlap", HINT));
    }
    let (mut edited, mut done) = (String::with_capacity(original.len()), 0);
    for Change { replaced, text, .. } in changes {
        edited.extend([original.get(done..replaced.start).unwrap_or(""), text]);
        done = replaced.end;
        if edited.len() > 2 * DOCUMENT_BYTES {
            return Err(too_much());
        }
    }
    edited.push_str(original.split_at(done).1);
    if edited == original {
        return Err(tool_error(
            "the edits change nothing",
            "The file already reads so. Check newText.",
        ));
    }
    Ok(edited)
}
