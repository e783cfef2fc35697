//! `read`: a file's lines, an image, or a folder's names.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs::Encoding;
use serde::Deserialize;
use serde_json::json;

use super::action::Action;
use super::arguments::Arguments;
use super::context::Context;
use super::converter;
use super::definition::{Effect, Tool};
use super::files::{extra_folders, failed, parse_path, path_names};
use super::nearest::suggest_nearest;
use super::outcome::{Outcome, ToolError, tool_error};
use crate::agent::workspace::{BASE_DIR, SKILL_INDEX, prompt};
use crate::base::{disk, image_extension, text};
use crate::limits::{DOCUMENT_BYTES, FOLDER_ENTRIES, OUTPUT_BYTES, SCAN_BYTES};
use crate::sandbox::{FolderEntry, Found, Permit, Right};

pub const TOOL: Tool = Tool {
    name: "read",
    about: |agent| {
        format!(
            "Read a file or image, or list a folder. offset and limit are lines.{}",
            extra_folders(agent)
        )
    },
    schema: concat!(
        r#"{"type":"object","properties":{"path":{"type":"string"},"#,
        r#""offset":{"type":"integer"},"limit":{"type":"integer"}},"required":["path"]}"#,
    ),
    unlisted: || json!({"properties": {"path": path_names(), "offset": {"minimum": 0}, "limit": {"minimum": 0}, "encoding": {"type": "string"}}}),
    needs: Right::Read,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse,
};

/// A zero counts as not given.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReadArguments {
    path: String,
    offset: usize,
    limit: usize,
    encoding: String,
}

const NOT_UTF_8: &str = "This file is not UTF-8, so \u{fffd} stands for what could not be read. Read it again \
    with its `encoding`, such as windows-1252, gbk or shift_jis.";

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let given: ReadArguments = arguments.read()?;
    let path = if given.path.trim().is_empty() {
        ".".into()
    } else {
        parse_path(context, &given.path)?
    };
    let encoding = Encoding::for_label_no_replacement(given.encoding.as_bytes());
    if encoding.is_none() && !given.encoding.is_empty() {
        return Err(tool_error(
            "`encoding` names none that is known",
            "Use a name such as windows-1252, gbk or shift_jis.",
        ));
    }
    let encoding = encoding.filter(|encoding| *encoding != encoding_rs::UTF_8);
    Ok(Action::with_permit(move |context, permit| {
        // Taken first, so that a change during the read counts as a later one.
        let version = super::stale::version(context, permit, &path);
        let mut outcome = read(context, permit, &path, encoding, &given)?;
        outcome.details.file = version;
        Ok(outcome)
    }))
}

fn read(
    context: &Context,
    permit: &Permit,
    path: &Path,
    encoding: Option<&'static Encoding>,
    given: &ReadArguments,
) -> Result<Outcome, ToolError> {
    let (workspace, failed) = (context.workspace, |cause| failed(context, cause));
    let page =
        |source: &mut dyn BufRead| lines(context, source, given.offset.max(1), given.limit, "");
    let wanted = context.folder().join(path);
    let skill = workspace
        .skills
        .iter()
        .find(|skill| skill.eligible && context.folder().join(&skill.path) == wanted);
    if let Some(skill) = skill.filter(|skill| skill.source == "bundled") {
        #[expect(clippy::disallowed_fields, reason = "a bundled skill is in the binary")]
        let text = skill.text(context.config, context.agent, &workspace.paths);
        return page(&mut Cursor::new(text.map_err(failed)?));
    }
    let within = wanted.strip_prefix(context.folder()).unwrap_or(&wanted);
    if let Some(text) = workspace.skills.iter().find_map(|own| own.page(within)) {
        return page(&mut Cursor::new(text));
    }
    if wanted == context.folder().join(SKILL_INDEX) {
        let index: String = prompt::offered(workspace)
            .map(|skill| prompt::skill_line(workspace, skill, usize::MAX))
            .collect();
        return page(&mut Cursor::new(index));
    }
    let store = &context.toolbox.store;
    let not_found = |cause| suggest_nearest(context, permit, path).unwrap_or_else(|| failed(cause));
    let file = match permit.open_stored(store, &wanted) {
        Some(stored) => {
            context.call.note_outside_text();
            stored
        }
        None => match permit.find(path).map_err(not_found)? {
            folder if folder.stats.is_dir() => return page(&mut Cursor::new(listing(&folder))),
            found => found.open(),
        },
    };
    let file = file.map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    let (size, mut source) = (text::size(length), BufReader::new(file));
    let start = source.fill_buf().map_err(failed)?;
    if image_extension(start).is_some() {
        let image = store.put(source, "bin").map_err(failed)?;
        return Ok(Outcome::ok(
            vec![image.reference()],
            format!("image, {size}"),
        ));
    }
    if let Some((converter, kind)) =
        converter::find(context.config, disk::file_name(&wanted), start)
    {
        let _room = context.room(DOCUMENT_BYTES)?;
        context.call.note_outside_text();
        return (converter.convert)(context, kind, &mut source, &|text| {
            page(&mut Cursor::new(text))
        });
    }
    let marked = Encoding::for_bom(start)
        .map(|(marked, _)| marked)
        .filter(|marked| *marked != encoding_rs::UTF_8);
    let encoding = marked.or(encoding);
    if encoding.is_none() && start.contains(&0) {
        let hint = "Inspect it with exec instead; for a document, the owner can name a program in `converters`. If it is UTF-16 text, give encoding: \"utf-16le\".";
        return Err(tool_error(format!("it is a binary file of {size}"), hint));
    }
    if encoding.is_none() && skill.is_none() {
        return page(&mut source);
    }
    let _room = context.room(4 * length.min(DOCUMENT_BYTES as u64) as usize)?;
    let (bytes, more) = disk::read_up_to(source, DOCUMENT_BYTES).map_err(failed)?;
    let mut text = encoding
        .unwrap_or(encoding_rs::UTF_8)
        .decode(&bytes)
        .0
        .into_owned();
    if skill.is_some() {
        text = text.replace(
            BASE_DIR,
            &wanted.parent().unwrap_or(&wanted).to_string_lossy(),
        );
    }
    page(&mut Cursor::new(
        text + if more {
            "\n[Only the first 2 MiB are read.]"
        } else {
            ""
        },
    ))
}

fn listing(folder: &Found) -> String {
    let named = |entry: FolderEntry| {
        let name = entry.name.to_string_lossy();
        let shown = |c: char| match c.is_control() {
            true => c.escape_debug().to_string(),
            false => c.to_string(),
        };
        name.chars().map(shown).collect::<String>() + if entry.is_folder { "/\n" } else { "\n" }
    };
    let mut names: Vec<String> = folder.entries().take(FOLDER_ENTRIES).map(named).collect();
    names.sort();
    if names.len() == FOLDER_ENTRIES {
        names.push(format!("[Only {FOLDER_ENTRIES} entries are listed.]"));
    }
    names.concat()
}

/// Whole lines for as long as they fit. Only a first line that is too long by itself is cut.
/// `onward` is added to the remark that says how to read on.
pub fn lines(
    context: &Context,
    source: &mut dyn BufRead,
    offset: usize,
    limit: usize,
    onward: &str,
) -> Result<Outcome, ToolError> {
    let (mut source, failed) = (source.take(SCAN_BYTES), |cause| failed(context, cause));
    for line in 1..offset {
        let stopped = line % 4096 == 0 && context.cancel.check().is_err();
        if stopped || source.skip_until(b'\n').map_err(failed)? == 0 {
            let problem = format!(
                "offset {offset} is past the end, or past the first {}",
                text::size(SCAN_BYTES)
            );
            return Err(tool_error(
                format!("{problem}: there were {}", text::count(line - 1, "line")),
                "Use a smaller offset.",
            ));
        }
    }
    source.set_limit(OUTPUT_BYTES);
    let mut output = context.output();
    let room = context
        .result_bytes
        .saturating_sub(60 + onward.len())
        .max(100);
    let (mut shown, mut mid_line, mut line) = (0, false, Vec::new());
    let more = loop {
        line.clear();
        if source
            .by_ref()
            .take(room as u64 + 1)
            .read_until(b'\n', &mut line)
            .map_err(failed)?
            == 0
        {
            break source.limit() == 0;
        }
        if !mid_line && shown > 0 && (shown == limit || output.bytes() + line.len() > room) {
            break true;
        }
        shown += usize::from(!mid_line);
        mid_line = !line.ends_with(b"\n");
        output.push(&line);
    };
    let mut remarks = Vec::from_iter(output.has_bad_bytes().then(|| NOT_UTF_8.to_owned()));
    match (more, shown, offset) {
        (true, ..) => remarks.push(format!(
            "More follows. Read on with offset {}{onward}.",
            offset.saturating_add(shown)
        )),
        (false, 0, 1) => remarks.push("empty".into()),
        (false, _, 1) => {}
        (false, ..) => remarks.push(format!(
            "The file ends here. Lines before {offset} are not shown."
        )),
    }
    Ok(Outcome::ok(
        output.finish(&remarks.join("]\n[")),
        text::count(shown, "line"),
    ))
}
