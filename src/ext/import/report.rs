//! The list that an import ends with.

use peacrab::base::{Result, mask, text};
use peacrab::cli::{Exit, print, print_json};
use serde::Serialize;

use super::limits::IMPORT_LISTED_BYTES;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub dry_run: bool,
    brought: Vec<String>,
    left: Vec<String>,
    notes: Vec<String>,
    next: Vec<String>,
    /// Something failed that another run may mend.
    incomplete: bool,
}

/// Names and reasons quote the source, which may have a key or a line break anywhere.
fn add(lines: &mut Vec<String>, line: &str) {
    let line = mask(line).replace('\n', " ");
    if !lines.contains(&line) {
        lines.push(line);
    }
}

pub fn listed(names: &[String]) -> String {
    // Masked first, since half of a key is no longer known as one.
    text::preview(&mask(&names.join(", ")), IMPORT_LISTED_BYTES)
}

impl Report {
    pub fn brought(&mut self, what: &str) {
        add(&mut self.brought, what);
    }

    pub fn left(&mut self, what: &str, why: &str) {
        let why = why.trim_end_matches('.');
        add(&mut self.left, &format!("{what}: {why}."));
    }

    pub fn left_all(&mut self, what: &str, names: &[String], why: &str) {
        if !names.is_empty() {
            self.left(&format!("{what} ({})", listed(names)), why);
        }
    }

    pub fn failed(&mut self, what: &str, why: &str) {
        self.incomplete = true;
        self.left(what, why);
    }

    pub fn note(&mut self, note: &str) {
        add(&mut self.notes, note);
    }

    pub fn next(&mut self, step: &str) {
        add(&mut self.next, step);
    }

    pub fn show(&self, heading: &str, as_json: bool) -> Result<Exit> {
        if as_json {
            print_json(self)?;
        } else {
            print(heading)?;
            let (brought, left) = match self.dry_run {
                true => ("Would come over", "Would not come over"),
                false => ("Came over", "Did not come over"),
            };
            let sections = [
                (brought, &self.brought),
                (left, &self.left),
                ("Worth a look", &self.notes),
                ("Next", &self.next),
            ];
            for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
                print(&format!("\n{title}:\n  - {}", lines.join("\n  - ")))?;
            }
        }
        Ok(if self.incomplete {
            Exit::Failed
        } else {
            Exit::Success
        })
    }
}
