//! Changes, as a person is shown them.

use std::collections::HashMap;
use std::path::Path;

use peacrab::base::{disk, text};
use peacrab::limits::{APPROVAL_BYTES, TEXT_FILE_BYTES};
use peacrab::sandbox::PathPolicy;

use crate::ext::snapshots::{Change, Copies, Kind, Node};

/// Room for the line that counts what is not shown.
const LAST_LINE_BYTES: usize = 400;

pub fn name_of(change: &Change, paths: &PathPolicy) -> String {
    let path = change.path.under(&paths.home);
    let top = paths.workspace.parent().filter(|_| paths.is_in_shared());
    text::preview(
        &path
            .strip_prefix(top.unwrap_or(&paths.workspace))
            .unwrap_or(&path)
            .to_string_lossy(),
        200,
    )
}

/// Whether it is more than a folder that has come or gone. One that cannot be read could hide anything.
pub fn matters(change: &Change) -> bool {
    [&change.before, &change.after]
        .into_iter()
        .flatten()
        .any(|node| node.kind != Kind::Folder || node.mode & 0o500 != 0o500)
}

/// `None` if it is no text, or too long to be read.
pub fn text_of(node: &Option<Node>, copies: &Copies) -> Option<String> {
    let Some(node) = node else {
        return Some(String::new());
    };
    match &node.kind {
        Kind::Folder => Some(String::new()),
        Kind::Link(to) => Some(format!("(a link to {})", to.0.display())),
        Kind::File(_) => {
            let (bytes, more) =
                disk::read_up_to(copies.open(node.copy()?).ok()?, TEXT_FILE_BYTES).ok()?;
            Some(text::decode(&bytes).text).filter(|text| !more && !text.contains('\0'))
        }
    }
}

pub struct Difference<'a> {
    pub removed: Vec<&'a str>,
    pub added: Vec<&'a str>,
    pub is_reordered: bool,
}

pub fn difference<'a>(before: &'a str, after: &'a str) -> Difference<'a> {
    // The lines of one text that the other has too, and those that it lacks.
    let part = |own: &'a str, other: &'a str| -> (Vec<&'a str>, Vec<&'a str>) {
        let mut counts = HashMap::<&str, usize>::new();
        other
            .lines()
            .for_each(|line| *counts.entry(line).or_default() += 1);
        let is_in_other = |line: &&'a str| {
            counts
                .get_mut(line)
                .filter(|left| **left > 0)
                .map(|left| *left -= 1)
                .is_some()
        };
        own.lines()
            .filter(|line| !line.trim().is_empty())
            .partition(is_in_other)
    };
    let ((kept_before, removed), (kept_after, added)) = (part(before, after), part(after, before));
    Difference {
        removed,
        added,
        is_reordered: kept_before != kept_after,
    }
}

fn one(change: &Change, paths: &PathPolicy, copies: &Copies) -> Option<String> {
    let name = name_of(change, paths);
    if change.after.is_none() {
        return Some(format!("{name} is removed.\n"));
    }
    let (before, after) = (
        text_of(&change.before, copies).unwrap_or_default(),
        text_of(&change.after, copies)?,
    );
    let Difference {
        removed,
        added,
        is_reordered,
    } = difference(&before, &after);
    let how = match (&change.before, is_reordered) {
        (None, _) => "is new:",
        (_, true) => "has its lines in another order, and:",
        _ if removed.is_empty() && added.is_empty() => "has another mode, or other blank lines.",
        _ => "changes:",
    };
    let lines = |mark: &str, lines: &[&str]| -> String {
        lines
            .iter()
            .map(|line| format!("{mark} {}\n", text::printable(line)))
            .collect()
    };
    Some(format!(
        "{name} {how}\n{}{}",
        lines("-", &removed),
        lines("+", &added)
    ))
}

/// `None` if what would go into a prompt cannot be shown whole. Of a skill's other files, the rest are counted.
pub fn all(changes: &[Change], paths: &PathPolicy, copies: &Copies) -> Option<String> {
    let is_prompts = |change: &&Change| {
        let path = change.path.under(&paths.home);
        path.parent() == Some(&paths.workspace)
            || disk::file_name(&path).eq_ignore_ascii_case("SKILL.md")
    };
    let (first, mut rest): (Vec<_>, Vec<_>) = changes
        .iter()
        .filter(|change| matters(change))
        .partition(is_prompts);
    let mut shown = first
        .iter()
        .map(|change| one(change, paths, copies))
        .collect::<Option<String>>()?;
    rest.sort_by_key(|change| Path::new(&change.path.0).components().count());
    let mut left_out = Vec::new();
    for change in rest {
        let room = APPROVAL_BYTES.saturating_sub(shown.len() + LAST_LINE_BYTES);
        match (room > 100)
            .then(|| one(change, paths, copies))
            .flatten()
            .filter(|own| own.len() <= room)
        {
            Some(own) => shown += &own,
            None => left_out.push(name_of(change, paths)),
        }
    }
    if !left_out.is_empty() {
        let (count, names) = (
            text::count(left_out.len(), "more file"),
            text::preview(&left_out.join(", "), 300),
        );
        shown += &format!("NOT SHOWN, being too long or not text: {count}: {names}");
    }
    (shown.len() <= APPROVAL_BYTES).then(|| shown.trim_end().to_owned())
}
