//! What the style sees of the workspace by itself, through the conversation's own path policy.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use peacrab::agent::workspace::STARTERS;
use peacrab::base::{disk, mask, text};
use peacrab::sandbox::PathPolicy;

use super::limits::{
    GUIDED_ENTRY_WORDS, GUIDED_LISTED_BYTES, GUIDED_LISTED_ENTRIES, GUIDED_LISTING_TOKENS,
    GUIDED_NOTES, GUIDED_PEEK_BYTES,
};
use super::{language, words};

/// The assistant's own, which the model reaches by other actions.
const UNLISTED: [&str; 4] = ["MEMORY.md", "HEARTBEAT.md", "memory", "skills"];

/// The user's files, the shallowest first, so that the model need not guess a name.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
    pub is_partial: bool,
}

impl Listing {
    /// It leaves out the files that the conversation has `made`, which would change its prompt.
    pub fn of(paths: &PathPolicy, made: &[String]) -> Listing {
        let (mut listing, mut folders) = (Listing::default(), VecDeque::from([PathBuf::new()]));
        let (mut tokens, mut left) = (0, GUIDED_LISTED_ENTRIES);
        while let Some(folder) = folders.pop_front() {
            let Ok(held) = paths.find(&folder) else {
                continue;
            };
            let mut entries: Vec<_> = held.entries().take(left).collect();
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            left -= entries.len();
            listing.is_partial |= left == 0;
            for entry in entries {
                let path = folder.join(&entry.name);
                let name = path.to_string_lossy().into_owned();
                let is_hidden = entry.name.as_encoded_bytes().starts_with(b".");
                if is_hidden
                    || is_assistants(&name)
                    || made.contains(&name)
                    || paths.find(&path).is_err()
                {
                    continue;
                }
                if text::preview(&mask(&name), GUIDED_LISTED_BYTES) != name {
                    listing.is_partial = true;
                } else if entry.is_folder {
                    folders.extend((!entry.is_link).then_some(path));
                    listing.folders.push(name);
                } else {
                    tokens += text::tokens(&name) + 1;
                    if tokens > GUIDED_LISTING_TOKENS {
                        return Listing {
                            is_partial: true,
                            ..listing
                        };
                    }
                    listing.files.push(name);
                }
            }
        }
        listing
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }

    /// As the model is told it. Empty if there are no files.
    pub fn text(&self) -> String {
        if self.files.is_empty() {
            return String::new();
        }
        let more = if self.is_partial { ", and more" } else { "" };
        format!("The user's files: {}{more}", self.files.join(", "))
    }
}

fn is_assistants(name: &str) -> bool {
    let mut own = UNLISTED.into_iter().chain(STARTERS.map(|(name, _)| name));
    own.any(|own| own.eq_ignore_ascii_case(name))
}

/// The files in `memory/` that come last by name, which for dated ones are the newest.
pub fn notes(paths: &PathPolicy) -> Vec<String> {
    let Ok(folder) = paths.find(Path::new("memory")) else {
        return Vec::new();
    };
    let entries = folder.entries().take(GUIDED_LISTED_ENTRIES);
    let mut names: Vec<_> = entries
        .map(|entry| format!("memory/{}", entry.name.to_string_lossy()))
        .collect();
    names.sort_unstable();
    names.split_off(names.len().saturating_sub(GUIDED_NOTES))
}

/// The start of a file, with its secrets masked.
pub fn peek(paths: &PathPolicy, name: &str) -> Option<String> {
    let file = paths.find(Path::new(name)).ok()?.open().ok()?;
    let (bytes, _) = disk::read_up_to(file, GUIDED_PEEK_BYTES).ok()?;
    Some(mask(&text::decode(&bytes).text))
}

/// The stems of a file's name, without the words for any file.
fn name_stems(name: &str) -> BTreeSet<String> {
    let name = Path::new(name)
        .with_extension("")
        .to_string_lossy()
        .to_lowercase();
    let stems = words::stems(&name);
    let general = language::words_for_files().filter(|word| name.contains(word));
    &stems - &general.flat_map(words::stems).collect()
}

/// Those of its name and its heading.
pub fn title(paths: &PathPolicy, name: &str) -> BTreeSet<String> {
    let whole = peek(paths, name).unwrap_or_default();
    let mut lines = whole.lines().map(str::trim).filter(|line| !line.is_empty());
    let (first, second) = (lines.next().unwrap_or(""), lines.next().unwrap_or(""));
    let has_bullet = |line: &str| line.starts_with(['-', '*']);
    let is_heading = first.starts_with('#')
        || first.ends_with([':', '：'])
        || (has_bullet(second) && !has_bullet(first));
    let heading = is_heading.then(|| name_stems(&first.replace(['.', '/'], " ")));
    &name_stems(name) | &heading.unwrap_or_default()
}

/// The most stems of `wanted` that a file's name has together with one of its lines.
pub fn likeness(paths: &PathPolicy, name: &str, wanted: &str) -> usize {
    let (wanted, whole) = (words::stems(wanted), peek(paths, name).unwrap_or_default());
    let name = name_stems(name);
    let shared = |line: &str| (&name | &words::stems(line)).intersection(&wanted).count();
    whole.lines().chain([""]).map(shared).max().unwrap_or(0)
}

/// The one line of a list or a table that `item` stands for, such as `2 kg carrots` for `carrot`.
pub fn entry_for<'a>(name: &str, whole: &'a str, item: &str) -> Option<&'a str> {
    let wanted = words::stems(item);
    let has_it =
        |line: &&str| !wanted.is_empty() && words::weighty(item).is_subset(&words::weighty(line));
    let mut lines = whole.split_inclusive('\n').filter(has_it);
    let line = lines.next().filter(|_| lines.next().is_none())?;
    let is_entry = match line.split_once(',') {
        Some((key, _)) => name.ends_with(".csv") && has_it(&key) && !whole.starts_with(line),
        None => {
            let is_sentence = |line: &str| line.trim_end().ends_with(['.', '!', '?', '。']);
            // The rest must be an amount, a remark or one more word, and no second item.
            let is_one = line.contains(char::is_numeric) || line.contains(" - ");
            let further = if is_one { GUIDED_ENTRY_WORDS } else { 1 };
            is_prose(name)
                && line != whole
                && !line.starts_with('#')
                && !line.contains(['，', '、', ';', '&', '/', '+', '和'])
                && !language::has_joint(line)
                && !whole.lines().any(is_sentence)
                && words::stems(line).len() <= wanted.len() + further
        }
    };
    is_entry.then_some(line)
}

/// Whether it is a text or a list, and no table or setting.
pub fn is_prose(name: &str) -> bool {
    name.ends_with(".txt") || name.ends_with(".md")
}
