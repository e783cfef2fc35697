//! A model is often shown a placeholder: a mask, a reference, a cut, or a mark for a bad byte.
//! Whatever it writes passes here, where each is turned back into the real thing or refused.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::HashSet;
use std::path::Path;

use super::context::Context;
use super::files::OldContent;
use super::outcome::{ToolError, tool_error};
use crate::agent::workspace::{BASE_DIR, Skill};
use crate::base::text;
use crate::sandbox::secrets;

/// The parts by which our own marks are known. All of one entry stand on one line.
const MARKS: [&[&str]; 15] = [
    &["\u{fffd}"],
    &["[file: /", ".bin, "],
    &["[image, see below]"],
    &["[base64 data left out]"],
    &["[Cut: ", " in all. "],
    &["[More follows. Read on with offset "],
    &["[The file ends here. Lines before "],
    &["[This file is not UTF-8"],
    &["[Only the first 2 MiB"],
    &["[cut to fit the window]"],
    &["[cut at 1 MiB]"],
    &["[", " bytes left out]"],
    &["[", " was cut to ", "Read the file for the rest.]"],
    &["[You cannot see images.]"],
    &["[You have made this same call"],
];

/// What stands for a file with nothing, or only space, in it.
const NOTHING: [&str; 2] = ["[empty]", "(no output)"];

const USE_EDIT: &str =
    "Nothing was changed. Use edit or append, which leave the rest as it is, or cp with exec.";

/// `written` with the secrets of `original` put back, unless it holds a placeholder that is not the file's own text.
pub(crate) fn without_placeholders(written: &str, original: &str) -> Result<String, ToolError> {
    for mark in MARKS {
        let lines = |text| {
            str::lines(text)
                .filter(|line| mark.iter().all(|part| line.contains(part)))
                .count()
        };
        if lines(written) > lines(original) {
            let problem = format!(
                "the text holds `{}`, which was shown in place of the real content",
                mark.concat()
            );
            return Err(tool_error(problem, USE_EDIT));
        }
    }
    secrets::restore(written, original).map_err(|problem| tool_error(problem, USE_EDIT))
}

/// The text to store when `written` replaces the whole of a file.
pub fn replacement(
    context: &Context,
    path: &Path,
    written: &str,
    present: &OldContent,
) -> Result<String, ToolError> {
    let Some(original) = present.text() else {
        let hint = "Nothing was changed. Write to another name, or convert or remove the file with exec first.";
        return Err(tool_error(
            "the file is not UTF-8 text, so writing it would garble it or change its encoding",
            hint,
        ));
    };
    let mut text = without_placeholders(written, original)?;
    if original.trim().is_empty() && NOTHING.contains(&written.trim()) {
        return Err(tool_error(
            "that text was shown in place of an empty file",
            "Nothing was changed.",
        ));
    }
    if is_only_the_start(&text, original, present.is_whole, context.result_bytes) {
        let problem = "the file is longer than one read shows, and this would keep its start and lose the rest";
        return Err(tool_error(problem, USE_EDIT));
    }
    let file = context.folder().join(path);
    let folder = file.parent().unwrap_or(&file).to_string_lossy();
    let is_it = |skill: &Skill| context.folder().join(&skill.path) == file;
    if context.workspace.skills.iter().any(is_it)
        && original.contains(BASE_DIR)
        && text.matches(&*folder).count() > original.matches(&*folder).count()
    {
        if original.contains(&*folder) {
            return Err(tool_error(
                format!("the skill's folder was shown in place of {BASE_DIR}"),
                USE_EDIT,
            ));
        }
        text = text.replace(&*folder, BASE_DIR);
    }
    // A model does not see a byte order mark, and so cannot mean to remove it.
    if original.starts_with('\u{feff}') && !text.starts_with('\u{feff}') {
        text.insert(0, '\u{feff}');
    }
    Ok(text)
}

/// Models leave out the line that says that more follows.
fn is_only_the_start(written: &str, original: &str, is_whole: bool, page_bytes: usize) -> bool {
    let page = text::head(original, page_bytes);
    let keeps_end = is_whole && written.contains(text::tail(original.trim_end(), 60));
    if original.len() + 60 <= page_bytes || (keeps_end && written.len() * 2 > original.len()) {
        return false;
    }
    let shown: HashSet<&str> = page.lines().collect();
    let repeated: usize = written
        .lines()
        .filter(|line| shown.contains(line))
        .map(|line| line.len() + 1)
        .sum();
    repeated * 2 >= page.len() && written.len() < original.len().min(page.len() * 3 / 2)
}
