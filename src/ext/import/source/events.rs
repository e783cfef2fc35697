//! A transcript's entries form a tree. This finds the branch that the conversation is on.

use std::collections::HashMap;

use serde_json::Value;

#[derive(Default)]
pub struct Branch {
    /// Oldest first. Each reset begins another, and the last is the one that goes on.
    pub parts: Vec<Vec<Value>>,
    pub damaged: usize,
}

pub fn branch(lines: Vec<String>) -> Branch {
    let mut branch = Branch::default();
    // Each with the position of its parent, which is always an earlier one.
    let mut entries: Vec<(Value, Option<usize>)> = Vec::new();
    let (mut positions, mut leaf) = (HashMap::new(), None);
    for line in lines.into_iter().filter(|line| !line.trim().is_empty()) {
        let parsed = serde_json::from_str(&line);
        let Ok(entry) =
            parsed.or_else(|_| serde_json::from_str::<Value>(&replace_surrogates(&line)))
        else {
            branch.damaged += 1;
            continue;
        };
        // A `leaf` entry moves the conversation to its target.
        let link = if entry["type"] == "leaf" {
            "targetId"
        } else {
            "parentId"
        };
        let parent = match entry.get(link) {
            Some(Value::Null) => None,
            Some(Value::String(id)) => positions.get(id).copied().or(leaf),
            _ => leaf,
        };
        if let Some(id) = entry["id"].as_str() {
            positions.insert(id.to_owned(), entries.len());
        }
        if entry["type"] == "leaf" || entry["appendMode"] != "side" {
            leaf = Some(entries.len());
        }
        entries.push((entry, parent));
    }
    let mut path = Vec::new();
    while let Some(at) = leaf {
        path.push(entries[at].0.take());
        leaf = entries[at].1;
    }
    let mut part: Vec<Value> = Vec::new();
    for entry in path.into_iter().rev() {
        if entry["type"] == "reset" {
            let kept = part.split_off(first_kept(&part, &entry).unwrap_or(part.len()));
            branch.parts.push(std::mem::replace(&mut part, kept));
        } else {
            part.push(entry);
        }
    }
    branch.parts.push(part);
    branch
}

/// For a reset or a compaction.
pub fn first_kept(entries: &[Value], boundary: &Value) -> Option<usize> {
    let id = boundary["firstKeptEntryId"].as_str()?;
    entries.iter().rposition(|entry| entry["id"] == id)
}

/// Replaces escaped surrogates with U+FFFD. JavaScript may cut a text in the middle of an emoji, and
/// escapes only the half that is left alone.
fn replace_surrogates(json: &str) -> String {
    let mend = |stretch: &str| {
        let mut pieces = stretch.split("\\ud");
        let mut mended = pieces.next().unwrap_or("").to_owned();
        for piece in pieces {
            match piece.get(3..).filter(|_| piece >= "8") {
                Some(rest) => mended.extend(["\u{fffd}", rest]),
                None => mended.extend(["\\ud", piece]),
            }
        }
        mended
    };
    let stretches: Vec<String> = json.split("\\\\").map(mend).collect();
    stretches.join("\\\\")
}
