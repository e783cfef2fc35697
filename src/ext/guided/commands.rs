//! The guard of `shell`, which a model takes for anything that it has no other action for.

use std::path::Path;

use peacrab::base::Call;
use serde_json::json;

use super::guards::{Checked, Guards, first, objection, with_arguments};
use super::verbs::{ANSWER, CANNOT, CHAT, DONE};
use super::{schema, words};

impl Guards<'_> {
    pub fn command(&self, call: Call, command: &str) -> Checked {
        if self.guide.has_verb("replace") && self.edits_blindly(command) {
            let edit = self.edit_instead(&call, command);
            return edit
                .ok_or_else(|| objection("A command may not do that to files.", &["shell"]));
        }
        if let Some(read) = self.read_before(&call, command) {
            return Ok(read);
        }
        if self.progress.is_question() {
            let is_meant = words::contains(self.wish, command.split(' ').next().unwrap_or(""));
            return Ok(self
                .read_likely_file(&call)
                .filter(|_| !is_meant)
                .unwrap_or(call));
        }
        // To turn off the lights, it would turn off the computer.
        let heard = format!("{} {}", self.progress.said, self.progress.findings());
        let is_unrelated = words::shared(command, &heard) == 0 && !heard.contains(command);
        if is_unrelated && call.then.as_deref() == Some(DONE) {
            return Err(objection("No command does that.", &["shell"]).leaving(&[CANNOT, CHAT]));
        }
        Ok(call)
    }

    /// Such a command succeeds when it matches nothing or wipes a file, where the file verbs would refuse.
    fn edits_blindly(&self, command: &str) -> bool {
        let writes_text = command.starts_with("echo ") || command.starts_with("printf ");
        let parts: Vec<_> = command.split_whitespace().collect();
        let deletes = parts
            .iter()
            .any(|part| ["rm", "-delete", "truncate", "shred"].contains(part));
        let mut operands = parts.iter().skip(1).filter(|part| !part.starts_with('-'));
        let is_named = |part: &&str| schema::words(&self.progress.said).any(|word| word == *part);
        let are_all_named = operands.next().is_some_and(is_named) && operands.all(is_named);
        let is_listed = |rest: &str| {
            let target = schema::words(rest).find(|word| !word.is_empty());
            target.is_some_and(|name| self.listing.has(name.trim_start_matches("./")))
        };
        command.starts_with("sed -i")
            || command.replace(">>", "").split('>').skip(1).any(is_listed)
            || (writes_text && command.replace(">>", "").contains('>'))
            || (deletes && !are_all_named)
    }

    /// A read of the file that `sed -i` would change, with `replace` to follow.
    fn edit_instead(&self, call: &Call, command: &str) -> Option<Call> {
        let path = command.strip_prefix("sed -i")?.split_whitespace().last()?;
        let is_unread = self.listing.has(path) && !self.progress.has_read(path);
        is_unread.then(|| first(call, "read", json!({"path": path}), "replace"))
    }

    /// A read of the file that the message names, if the first step would be a command that neither touches it nor is the user's.
    /// A `cat` is a read too, so that the guards know what the model has seen.
    fn read_before(&self, call: &Call, command: &str) -> Option<Call> {
        let is_listed = |path: &&str| self.listing.has(path);
        if let Some(path) = command.strip_prefix("cat ").filter(is_listed) {
            return Some(with_arguments(call.clone(), "read", json!({"path": path})));
        }
        let path = self
            .named_file()
            .filter(|_| self.progress.steps().is_empty())?;
        let name = Path::new(path).file_stem()?.to_string_lossy();
        let program = command.split_whitespace().next()?;
        let is_meant =
            command.contains(&*name) || words::contains(self.progress.message(), program);
        let is_change = call.then.as_deref() == Some(DONE) && !self.progress.is_question();
        let then = if is_change { "replace" } else { ANSWER };
        (!is_meant).then(|| first(call, "read", json!({"path": path}), then))
    }
}
