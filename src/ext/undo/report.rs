//! What an undo has come to, path by path.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use super::limits::NAMED_FILES;

#[derive(Default)]
pub struct Report {
    /// For each path's name, the words before and after it.
    lines: BTreeMap<String, (&'static str, String)>,
    pub has_restored: bool,
    pub has_refused: bool,
    /// Something failed that may work the next time.
    pub is_unfinished: bool,
}

impl Report {
    pub fn done(&mut self, how: &'static str, name: String) {
        self.has_restored = true;
        self.lines.insert(name, (how, String::new()));
    }

    pub fn not_needed(&mut self, name: String) {
        self.lines
            .entry(name)
            .or_insert(("", " is as it was already".into()));
    }

    pub fn left(&mut self, name: String, cause: &io::Error) {
        use ErrorKind::{DirectoryNotEmpty, IsADirectory, NotADirectory, NotFound};
        self.has_refused = true;
        let is_in_the_way = matches!(
            cause.kind(),
            DirectoryNotEmpty | IsADirectory | NotADirectory | NotFound
        );
        self.is_unfinished |= cause.kind() == ErrorKind::StorageFull
            || (cause.raw_os_error().is_some() && !is_in_the_way);
        self.lines
            .insert(name, ("Left ", format!(" as it is: {cause}")));
    }

    /// Each line starts with a line break.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (kind, counted) in [
            ("Restored ", "restored"),
            ("Removed ", "removed"),
            ("", "as they were already"),
            ("Left ", "left as they are"),
        ] {
            let mut lines = self.lines.iter().filter(|(_, (own, _))| *own == kind);
            text.extend(
                lines
                    .by_ref()
                    .take(NAMED_FILES)
                    .map(|(name, (before, after))| format!("\n{before}{name}{after}.")),
            );
            if let more @ 1.. = lines.count() {
                text += &format!("\nAnd {more} more are {counted}.");
            }
        }
        text
    }
}
