//! OpenClaw's files.

use std::path::Path;

use peacrab::agent::transcript::Transcript;
use peacrab::base::address::SessionKey;
use peacrab::base::hash::Digest;

use super::{check_view, file_with, is_chain, pick};
use crate::ext::import::home::transcript::convert;
use crate::ext::import::source::{events, variables};

/// Whatever tree the lines form, each conversation in it becomes a whole transcript and a valid request.
pub fn openclaw_events(data: &[u8]) {
    let lines = Vec::from_iter(String::from_utf8_lossy(data).lines().map(str::to_owned));
    let (count, branch) = (lines.len(), events::branch(lines));
    assert!(branch.damaged + branch.parts.iter().map(Vec::len).sum::<usize>() <= count);
    let key = SessionKey::new("main", "main");
    for part in &branch.parts {
        let converted = convert(part, &key, Digest::of(data), pick(data, 2) == 1);
        assert!(is_chain(&converted.lines));
        let file = file_with(&converted.lines);
        let loaded = Transcript::load(file.path().to_owned(), &key, Path::new("/workspace"));
        let loaded = loaded.expect("our own file");
        assert_eq!(loaded.warnings, [""; 0]);
        check_view(&loaded.history, pick(data, 4));
    }
}

/// Reading a `.env` comes to an end, a value in quotes is read as it was written, and no value turns
/// into a reference to a variable.
pub fn dotenv(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let mut rest = &*text;
    while !rest.is_empty() {
        let (assigned, after) = variables::assignment(rest);
        assert!(after.len() < rest.len() && rest.ends_with(after));
        rest = after;
        let Some((name, value)) = assigned else {
            continue;
        };
        assert!(!name.contains(['\n', '=']));
        assert_eq!(variables::literal(&variables::escape(&value)), value);
        if !value.contains('\'') {
            let written = format!("KEY='{value}' # a comment\nNEXT=1");
            assert_eq!(
                variables::assignment(&written),
                (Some(("KEY".into(), value)), "NEXT=1")
            );
        }
    }
}
