//! `memory_search`: ranks passages of the Markdown memory much as BM25 does, in two passes and with no index.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;

use super::arguments::Arguments;
use super::context::Context;
use super::gate::Action;
use super::outcome::{Fault, Outcome, fault, stopped};
use super::seam::Tool;
use crate::base::masks::mask;
use crate::base::text::{self, Decoded};
use crate::confine::grant::Right;
use crate::limits::{
    DOCUMENT_BYTES, FOLDER_ENTRIES, MOST_SEARCH_HITS, PASSAGE_BYTES, SCAN_BYTES, SEARCH_HITS,
    SEARCH_LINE_BYTES, SEARCH_TERMS,
};
use crate::storage::disk;

pub const TOOL: Tool = Tool {
    name: "memory_search",
    about: |_| "Search MEMORY.md and memory/.".into(),
    schema: r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#,
    unlisted: || json!({"properties": {"query": {"aka": ["q"]}, "maxResults": {"type": "integer", "minimum": 1, "maximum": MOST_SEARCH_HITS, "aka": ["limit"]}}}),
    needs: Right::Memory,
    parse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Query {
    query: String,
    max_results: Option<usize>,
}

fn parse(arguments: Arguments, _: &Context) -> Result<Action, Fault> {
    let Query { query, max_results } = arguments.read()?;
    Ok(Action::new(move |context| {
        search(context, &query, max_results.unwrap_or(SEARCH_HITS))
    }))
}

fn search(context: &Context, query: &str, hits: usize) -> Result<Outcome, Fault> {
    let terms = terms(query);
    if terms.is_empty() {
        return Err(fault(
            "the query has no words",
            "Search for a name or a keyword.",
        ));
    }
    let files = files(context);
    let (mut passages, mut holding) = (0.0, vec![0.0; terms.len()]);
    let mut misread = None;
    scan(context, &files, &mut |name, _, passage| {
        if misread.is_none() {
            misread = passage.warning(name).map(|warning| format!("[{warning}]"));
        }
        let passage = &passage.text;
        passages += 1.0;
        counts(&terms, passage)
            .into_iter()
            .zip(&mut holding)
            .for_each(|(count, sum)| *sum += count.min(1.0));
    })?;
    // A root and not the usual logarithm, which would link all of libm.
    let rarity: Vec<f32> = holding
        .iter()
        .map(|holding| f32::sqrt(passages / (holding + 0.5)))
        .collect();

    let mut best: Vec<(f32, String)> = Vec::new();
    let whole = scan(
        context,
        &files,
        &mut |name, line, Decoded { text: passage, .. }| {
            let damping = 0.6 + 0.6 * passage.len() as f32 / PASSAGE_BYTES as f32;
            let score: f32 = counts(&terms, passage)
                .iter()
                .zip(&rarity)
                .map(|(n, rarity)| rarity * n / (n + damping))
                .sum();
            let place = best.partition_point(|(better, _)| *better >= score);
            if score > 0.0 && place < hits {
                best.insert(
                    place,
                    (
                        score,
                        format!("{name}:{line}\n{}", around_match(&mask(passage), &terms)),
                    ),
                );
                best.truncate(hits);
            }
        },
    )?;
    let mut found: Vec<&str> = best.iter().map(|(_, hit)| hit.trim_end()).collect();
    found.extend(best.is_empty().then_some("Nothing in memory matches."));
    found.extend((!whole).then_some("[The memory is too large; only a part was searched.]"));
    found.extend(misread.as_deref());
    Ok(context.say(&found.join("\n\n"), text::count(best.len(), "hit")))
}

/// Scripts that are written without spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

/// Words in lower case; and for unspaced scripts, each character and each pair.
fn terms(query: &str) -> Vec<String> {
    let query = text::head(query, 1000).to_lowercase();
    let words = query
        .split(|c: char| !c.is_alphanumeric() || is_unspaced(c))
        .filter(|word| !word.is_empty());
    let singular = |word: &str| {
        word.strip_suffix('s')
            .filter(|stem| stem.len() > 3)
            .unwrap_or(word)
            .to_owned()
    };
    let mut terms: Vec<String> = words.map(singular).collect();
    let chars: Vec<char> = query.chars().collect();
    let runs = chars
        .windows(2)
        .chain(chars.windows(1))
        .filter(|run| run.iter().copied().all(is_unspaced));
    terms.extend(runs.map(String::from_iter));
    let mut seen = std::collections::HashSet::new();
    terms
        .into_iter()
        .filter(|term| seen.insert(term.clone()))
        .take(SEARCH_TERMS)
        .collect()
}

/// How often each term starts a word of the passage.
fn counts(terms: &[String], passage: &str) -> Vec<f32> {
    let lower = passage.to_lowercase();
    let count = |term: &String| {
        let mid_word = |at: usize| {
            lower
                .split_at(at)
                .0
                .ends_with(|c: char| c.is_alphanumeric() && !is_unspaced(c))
        };
        lower
            .match_indices(term)
            .filter(|(at, _)| term.starts_with(is_unspaced) || !mid_word(*at))
            .count() as f32
    };
    terms.iter().map(count).collect()
}

fn around_match<'a>(passage: &'a str, terms: &[String]) -> &'a str {
    let lower = passage.to_lowercase();
    let at = terms.iter().find_map(|term| lower.find(term)).unwrap_or(0);
    let skipped = at
        .saturating_sub(2 * PASSAGE_BYTES - 100)
        .min(passage.len());
    text::head(
        text::tail(passage, passage.len() - skipped),
        3 * PASSAGE_BYTES,
    )
}

fn files(context: &Context) -> Vec<PathBuf> {
    let workspace = &context.workspace.fence.workspace;
    let is_note = |path: &PathBuf| {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
    };
    let one_level_down = |path: PathBuf| disk::entries(&path).chain([path]);
    let notes = disk::entries(&disk::in_any_case(workspace, "memory")).flat_map(one_level_down);
    let mut files: Vec<PathBuf> = notes.filter(is_note).take(FOLDER_ENTRIES).collect();
    files.sort();
    // Notes are usually named by date, and the newer should win a tie.
    files.push(disk::in_any_case(workspace, "MEMORY.md"));
    files.reverse();
    files
}

/// Calls `visit` with each passage, its file and its first line. Returns whether all was read.
fn scan(
    context: &Context,
    files: &[PathBuf],
    visit: &mut dyn FnMut(&str, usize, &Decoded),
) -> Result<bool, Fault> {
    let fence = &context.workspace.fence;
    let mut left = SCAN_BYTES;
    for path in files {
        let Ok(file) = fence.find(path).and_then(|found| found.open()) else {
            continue;
        };
        let name = path
            .strip_prefix(&fence.workspace)
            .unwrap_or(path)
            .to_string_lossy();
        let mut source: Box<dyn BufRead> = Box::new(BufReader::new(file));
        if matches!(source.fill_buf(), Ok([0xff, 0xfe, ..] | [0xfe, 0xff, ..])) {
            source = Box::new(Cursor::new(
                text::decode(
                    &disk::read_up_to(source, DOCUMENT_BYTES)
                        .unwrap_or_default()
                        .0,
                )
                .text,
            ));
        }
        let (mut passage, mut first_line, mut number, mut line) = (Vec::new(), 1, 1, Vec::new());
        loop {
            line.clear();
            let read = source
                .by_ref()
                .take(SEARCH_LINE_BYTES.min(left))
                .read_until(b'\n', &mut line)
                .unwrap_or(0);
            // A long line is divided between characters, never inside one.
            while read > 0 && text::unfinished_end(&line) > 0 && line.len() < read + 3 {
                if source.by_ref().take(1).read_to_end(&mut line).unwrap_or(0) == 0 {
                    break;
                }
            }
            left -= read as u64;
            let breaks = line.trim_ascii().is_empty()
                || line.starts_with(b"#")
                || passage.len() + read > PASSAGE_BYTES;
            if breaks && !passage.trim_ascii().is_empty() {
                context.cancel.check().map_err(|_| stopped())?;
                visit(&name, first_line, &text::decode(&passage));
            }
            if breaks || passage.trim_ascii().is_empty() {
                (passage, first_line) = (Vec::new(), number);
            }
            if read == 0 {
                break;
            }
            passage.extend_from_slice(&line);
            number += usize::from(line.ends_with(b"\n"));
        }
    }
    Ok(left > 0 && files.len() <= FOLDER_ENTRIES)
}
