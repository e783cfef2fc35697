//! `read`: a file's lines, an image, or a folder's names.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use super::arguments::{Arguments, PATH};
use super::context::Context;
use super::files::failed;
use super::gate::Action;
use super::outcome::{Fault, Outcome, fault};
use super::seam::Tool;
use crate::base::text;
use crate::confine::fence::Found;
use crate::confine::grant::Right;
use crate::limits::{DOCUMENT_BYTES, FOLDER_ENTRIES, OUTPUT_BYTES, SCAN_BYTES};
use crate::storage::disk;
use crate::storage::store::image_extension;
use crate::workspace::prompt::{self, SKILL_INDEX};

pub const TOOL: Tool = Tool {
    name: "read",
    about: "Read a file or image, or list a folder. offset and limit are lines.",
    schema: concat!(
        r#"{"type":"object","properties":{"path":{"type":"string"},"#,
        r#""offset":{"type":"integer"},"limit":{"type":"integer"}},"required":["path"]}"#,
    ),
    needs: Right::Read,
    parse,
};

fn parse(arguments: Arguments, _: &Context) -> Result<Action, Fault> {
    let path = arguments.required(PATH)?;
    let offset = arguments
        .number(&["offset"])?
        .map_or(1, |line| (line as usize).max(1));
    let limit = arguments
        .number(&["limit"])?
        .map_or(usize::MAX, |lines| (lines as usize).max(1));
    Ok(Action::new(move |context| {
        read(context, &path, offset, limit)
    }))
}

fn read(context: &Context, path: &str, offset: usize, limit: usize) -> Result<Outcome, Fault> {
    let workspace = context.workspace;
    let page = |source: &mut dyn BufRead| lines(context, source, offset, limit);
    let wanted = workspace.fence.workspace.join(path);
    let skill = workspace
        .skills
        .iter()
        .find(|skill| skill.eligible && workspace.fence.workspace.join(&skill.path) == wanted);
    if let Some(skill) = skill {
        return page(&mut Cursor::new(
            skill.text(&workspace.fence).map_err(failed)?,
        ));
    }
    if wanted == workspace.fence.workspace.join(SKILL_INDEX) {
        let index: String = prompt::offered(workspace)
            .map(|skill| prompt::skill_line(workspace, skill, usize::MAX))
            .collect();
        return page(&mut Cursor::new(index));
    }
    let store = &context.toolbox.store;
    let stored = store
        .find(disk::file_name(&wanted))
        .filter(|stored| *stored == wanted);
    let file = match stored {
        Some(stored) => std::fs::File::open(stored),
        None => match workspace.fence.find(Path::new(path)).map_err(failed)? {
            folder if folder.stats.is_dir() => return page(&mut Cursor::new(listing(&folder))),
            found => found.open(),
        },
    };
    let file = file.map_err(failed)?;
    let size = text::size(file.metadata().map_err(failed)?.len());
    let mut source = BufReader::new(file);
    match source.fill_buf().map_err(failed)? {
        start if image_extension(start).is_some() => {
            let image = store.put(source, "bin").map_err(failed)?;
            Ok(Outcome::ok(
                vec![image.reference()],
                format!("image, {size}"),
            ))
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            let (bytes, more) = disk::read_up_to(source, DOCUMENT_BYTES).map_err(failed)?;
            page(&mut Cursor::new(
                text::decode(&bytes).text
                    + if more {
                        "\n[Only the first 2 MiB of UTF-16 are read.]"
                    } else {
                        ""
                    },
            ))
        }
        start if start.contains(&0) => Err(fault(
            format!("it is a binary file of {size}"),
            "Inspect it with exec instead.",
        )),
        _ => page(&mut source),
    }
}

fn listing(folder: &Found) -> String {
    let named = |path: std::path::PathBuf| {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .escape_debug()
            .to_string();
        name + if path.is_dir() { "/\n" } else { "\n" }
    };
    let mut names: Vec<String> = disk::entries(&folder.path())
        .take(FOLDER_ENTRIES)
        .map(named)
        .collect();
    names.sort();
    if names.len() == FOLDER_ENTRIES {
        names.push(format!("[Only {FOLDER_ENTRIES} entries are listed.]"));
    }
    names.concat()
}

/// Whole lines for as long as they fit. Only a first line that is too long by itself is cut.
fn lines(
    context: &Context,
    source: &mut dyn BufRead,
    offset: usize,
    limit: usize,
) -> Result<Outcome, Fault> {
    let mut source = source.take(SCAN_BYTES);
    for line in 1..offset {
        let stopped = line % 4096 == 0 && context.cancel.check().is_err();
        if stopped || source.skip_until(b'\n').map_err(failed)? == 0 {
            let problem = format!(
                "offset {offset} is past the end, or past the first {}",
                text::size(SCAN_BYTES)
            );
            return Err(fault(
                format!("{problem}: there were {}", text::count(line - 1, "line")),
                "Use a smaller offset.",
            ));
        }
    }
    source.set_limit(OUTPUT_BYTES);
    let mut output = context.output();
    let room = context.result_bytes.saturating_sub(60).max(100);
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
    let rest = format!(
        "More follows. Read on with offset {}.",
        offset.saturating_add(shown)
    );
    let last_line = if more {
        &rest
    } else if shown == 0 {
        "empty"
    } else {
        ""
    };
    Ok(Outcome::ok(
        output.finish(last_line),
        text::count(shown, "line"),
    ))
}
