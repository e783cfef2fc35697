//! Finding an edit's text in a file, and the fewest bytes that must change for it. Pure.

use std::collections::HashSet;
use std::ops::Range;

use crate::base::text;
use crate::limits::{DOCUMENT_BYTES, JSON_VALUES};

pub enum Matched {
    Changes(Vec<Change>),
    Several,
    /// More changes, or more new text, than one call may hold.
    TooMuch,
    Nothing,
}

pub struct Change {
    /// All that `oldText` matched.
    pub matched: Range<usize>,
    /// The part of that in which `newText` differs. The file keeps its own bytes around it.
    pub replaced: Range<usize>,
    pub text: String,
    pub is_loose: bool,
}

/// What counts as the same text. They are tried in this order.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    /// Only for an `oldText` that spells out its carriage returns.
    Exact,
    AnyLineEnd,
    /// Also any quote, dash or run of blanks, and blanks at a line's end or none.
    Loose,
}

const BLANKS: [char; 3] = [' ', '\t', '\u{a0}'];

/// The characters that `text` is compared by, each with the bytes that it stands for.
fn units(text: &str, likeness: Likeness) -> impl Iterator<Item = (char, Range<usize>)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (end, text.split_at(end).1);
            let c = rest.chars().next()?;
            end += c.len_utf8();
            let unit = match c {
                '\r' if likeness != Likeness::Exact && rest.starts_with("\r\n") => {
                    end += 1;
                    '\n'
                }
                _ if likeness != Likeness::Loose => c,
                '‘' | '’' | '‚' | '′' => '\'',
                '“' | '”' | '„' | '″' => '"',
                '\u{2010}'..='\u{2015}' | '−' => '-',
                _ if BLANKS.contains(&c) => {
                    let after = rest.trim_start_matches(BLANKS);
                    end = text.len() - after.len();
                    if after.is_empty() || after.starts_with(['\r', '\n']) {
                        continue;
                    }
                    ' '
                }
                _ => c,
            };
            return Some((unit, start..end));
        }
    })
}

pub(crate) fn is_too_much(changes: usize, new_bytes: usize) -> bool {
    changes > JSON_VALUES || new_bytes > 2 * DOCUMENT_BYTES
}

/// With `all`, every match is changed; otherwise there must be exactly one.
pub fn find(file: &str, old: &str, new: &str, all: bool) -> Matched {
    let likenesses = [Likeness::Exact, Likeness::AnyLineEnd, Likeness::Loose];
    for likeness in likenesses
        .into_iter()
        .skip(usize::from(!old.contains('\r')))
    {
        let compared = |text| {
            units(text, likeness)
                .map(|(unit, _)| unit)
                .collect::<String>()
        };
        let (haystack, needle) = (compared(file), compared(old));
        // The needle has lost its last blanks, and must not end inside a word for that.
        let needs_gap =
            likeness == Likeness::Loose && old.ends_with(BLANKS) && !needle.ends_with('\n');
        let fits = |&(at, _): &(usize, &str)| {
            let after = haystack.split_at(at + needle.len()).1;
            !needs_gap || after.is_empty() || after.starts_with([' ', '\n'])
        };
        let first = haystack.match_indices(&needle).find(fits);
        if first.is_none() || needle.is_empty() {
            continue;
        }
        if !all && haystack.rmatch_indices(&needle).find(fits) != first {
            return Matched::Several;
        }
        let difference = Difference::between(old, new, likeness);
        let (mut file_units, mut passed, mut changes) = (units(file, likeness), 0, Vec::new());
        let mut new_bytes = 0;
        for (at, _) in haystack.match_indices(&needle).filter(fits) {
            let skipped = haystack
                .get(passed..at)
                .map_or(0, |between| between.chars().count());
            let matched = file_units
                .by_ref()
                .skip(skipped)
                .take(needle.chars().count());
            let change =
                difference.change(file, &matched.map(|(_, bytes)| bytes).collect::<Vec<_>>());
            new_bytes += change.text.len();
            changes.push(change);
            passed = at + needle.len();
            if is_too_much(changes.len(), new_bytes) {
                return Matched::TooMuch;
            }
        }
        return Matched::Changes(changes);
    }
    Matched::Nothing
}

/// What is left of an edit without the start and the end that its two texts share.
struct Difference {
    /// Among the units of `oldText`.
    units: Range<usize>,
    text: String,
    likeness: Likeness,
}

impl Difference {
    fn between(old: &str, new: &str, likeness: Likeness) -> Difference {
        let plain = |text: &str| {
            if likeness == Likeness::Exact {
                text.to_owned()
            } else {
                text.replace("\r\n", "\n")
            }
        };
        let (old, new) = (plain(old), plain(new));
        let shared = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
        let mut start: usize = old.chars().zip(new.chars()).map_while(shared).sum();
        // A run of blanks is one unit, so no border may lie inside one.
        if [&old, &new]
            .iter()
            .any(|text| text.split_at(start).1.starts_with(BLANKS))
        {
            start = old.split_at(start).0.trim_end_matches(BLANKS).len();
        }
        let (old_rest, new_rest) = (old.split_at(start).1, new.split_at(start).1);
        let mut end: usize = old_rest
            .chars()
            .rev()
            .zip(new_rest.chars().rev())
            .map_while(shared)
            .sum();
        if [old_rest, new_rest]
            .iter()
            .any(|text| text.split_at(text.len() - end).0.ends_with(BLANKS))
        {
            end = text::tail(old_rest, end).trim_start_matches(BLANKS).len();
        }
        let before = |offset| {
            units(&old, likeness)
                .take_while(|(_, bytes)| bytes.start < offset)
                .count()
        };
        let text = text::head(new_rest, new_rest.len() - end).to_owned();
        Difference {
            units: before(start)..before(old.len() - end),
            text,
            likeness,
        }
    }

    /// `matched` holds the file's bytes for each unit of `oldText`, and is not empty.
    fn change(&self, file: &str, matched: &[Range<usize>]) -> Change {
        let whole = matched[0].start..matched[matched.len() - 1].end;
        let start = matched
            .get(self.units.start)
            .map_or(whole.end, |unit| unit.start);
        let end = if self.units.is_empty() {
            start
        } else {
            matched[self.units.end - 1].end
        };
        // New lines end as those that they replace did, and further ones as the last of those.
        let (before, rest) = file.split_at(start);
        let usual = rest.find('\n').map(|at| start + at).or(before.rfind('\n'));
        let mut breaks = text::head(rest, end - start)
            .match_indices('\n')
            .map(|(at, _)| start + at);
        let (mut text, mut model) = (String::new(), usual);
        for c in self.text.chars() {
            if c == '\n' && self.likeness != Likeness::Exact {
                model = breaks.next().or(model);
                text.extend(
                    model
                        .filter(|&at| file.split_at(at).0.ends_with('\r'))
                        .map(|_| '\r'),
                );
            }
            text.push(c);
        }
        Change {
            matched: whole,
            replaced: start..end,
            text,
            is_loose: self.likeness == Likeness::Loose,
        }
    }
}

/// The line that shares most with the longest line of `old`, and its neighbours, with their numbers.
pub(crate) fn nearest_lines(file: &str, old: &str) -> Option<String> {
    let sought = text::head(
        old.lines().map(str::trim).max_by_key(|line| line.len())?,
        200,
    )
    .to_lowercase();
    let pairs: HashSet<&[u8]> = sought.as_bytes().windows(2).collect();
    let score = |line: &str| {
        let line = text::head(line.trim(), 400).to_lowercase();
        200 * line
            .as_bytes()
            .windows(2)
            .filter(|pair| pairs.contains(pair))
            .count()
            / (line.len() + sought.len() + 1)
    };
    let (percent, best) = file
        .lines()
        .enumerate()
        .map(|(at, line)| (score(line), std::cmp::Reverse(at)))
        .max()?;
    let around = file.lines().zip(1..).skip(best.0.saturating_sub(1)).take(3);
    let shown: Vec<_> = around
        .map(|(line, number)| format!("{number}: {}", text::head(line, 200)))
        .collect();
    (percent >= 20).then(|| shown.join("\n"))
}
