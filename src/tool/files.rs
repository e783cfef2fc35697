//! `read`, `write`, `edit` and `send_file`.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;

use super::{Context, Fault, Outcome, fault};
use crate::limits::{DOCUMENT_BYTES, FOLDER_ENTRIES, OUTPUT_BYTES, SCAN_BYTES};
use crate::store::image_extension;
use crate::workspace::fence::Found;
use crate::workspace::prompt::{self, SKILL_INDEX};
use crate::{disk, secrets, text};

fn failed(cause: io::Error) -> Fault {
    let hint = match cause.kind() {
        ErrorKind::NotFound => {
            "Read the folder to see what is there, then retry with the right path."
        }
        ErrorKind::PermissionDenied => "Retrying will not help. Use a path inside the workspace.",
        ErrorKind::StorageFull | ErrorKind::ReadOnlyFilesystem => {
            "Retry once the owner has freed the disk."
        }
        _ => "Retry only with other arguments.",
    };
    fault(cause.to_string(), hint)
}

pub fn read(context: &Context, path: &str, offset: usize, limit: usize) -> Result<Outcome, Fault> {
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
                text::decode(&bytes)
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

/// A file's present content, and whether that is all of it.
fn content_of(context: &Context, path: &str) -> io::Result<(Vec<u8>, bool)> {
    let (bytes, more) = disk::read_up_to(
        context.workspace.fence.find(Path::new(path))?.open()?,
        DOCUMENT_BYTES,
    )?;
    Ok((bytes, !more))
}

pub fn write(context: &Context, path: &str, content: &str) -> Result<Outcome, Fault> {
    let mut content = content.to_owned();
    if secrets::holds_mask(&content) {
        let (old, whole) = content_of(context, path).unwrap_or((Vec::new(), true));
        if !whole {
            return Err(fault(
                "the content holds a secret's mask, and the file is too large to check",
                "Use exec.",
            ));
        }
        content = secrets::restore(&content, &text::decode(&old));
    }
    context
        .workspace
        .fence
        .write(Path::new(path), content.as_bytes())
        .map_err(failed)?;
    let size = text::size(content.len() as u64);
    Ok(context.say(&format!("Wrote {size}."), size))
}

pub fn edit(context: &Context, path: &str, edits: &[(String, String)]) -> Result<Outcome, Fault> {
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

pub fn send(context: &Context, path: &str) -> Result<Outcome, Fault> {
    let found = context
        .workspace
        .fence
        .find(Path::new(path))
        .map_err(failed)?;
    let attached = found.open().and_then(|file| {
        context
            .toolbox
            .store
            .attach(file, disk::file_name(&found.real))
    });
    let mut outcome = context.say(
        "It will be sent with your reply.",
        text::size(found.stats.len()),
    );
    outcome.details.attachment = Some(attached.map_err(failed)?);
    Ok(outcome)
}
