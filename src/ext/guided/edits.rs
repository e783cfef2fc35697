//! The guards of `add`, `replace` and `remove`, which keep a file's text from being lost or spoiled.

use std::collections::BTreeSet;

use peacrab::base::Call;
use serde_json::json;

use super::guards::{
    Checked, Guards, LOOKS, REPEATED, UNTOLD, first, objection, with_arguments, would_share,
};
use super::limits::{GUIDED_ITEM_WORDS, GUIDED_RETRACTION_WORDS};
use super::progress::{self, Step};

use super::{files, when, words};

impl Guards<'_> {
    pub fn add(&self, call: Call, text: &str) -> Checked {
        let (progress, language) = (self.progress, self.progress.language());
        if when::has_clock_time(text)
            && self.guide.has_verb("alarm")
            && self.is_uncalled_for(progress::path(&call), text)
        {
            return Err(objection(UNTOLD, &["add"]).leaving(&["alarm", "note"]));
        }
        // It has put the item into English, or has taken any other words.
        let heard = words::weighty(&format!(
            "{} {} {}",
            progress.said,
            progress.last_reply,
            progress.findings()
        ));
        let mut own = words::weighty(text);
        own.retain(|word| !words::is_number(word));
        if !language.name.is_empty()
            && (1..=GUIDED_ITEM_WORDS).contains(&own.len())
            && own.is_disjoint(&heard)
        {
            return Err(objection(UNTOLD, &[]).leaving(&["add"]));
        }
        let path = progress::path(&call);
        if let Some(line) = self.line_retracted(path, text) {
            let arguments = json!({"path": path, "oldText": line, "newText": text});
            return Ok(with_arguments(call, "edit", arguments));
        }
        let whole = progress
            .has_read(path)
            .then(|| files::peek(&self.guide.paths, path))
            .flatten();
        // It writes back what it was to tell.
        let has_line = |whole: &String| whole.lines().any(|line| line.trim() == text.trim());
        if progress.is_question()
            && whole.as_ref().is_some_and(has_line)
            && !words::contains(self.wish, text)
        {
            return Err(objection(UNTOLD, &["add"]).leaving(LOOKS));
        }
        match whole.and_then(|whole| without_retyped(text, &whole)) {
            None => self.append(call, text),
            Some(rest) if rest.is_empty() => Err(objection(UNTOLD, &[]).leaving(&["add"])),
            Some(rest) => {
                let arguments = json!({"path": path, "how": "line", "content": rest});
                self.append(with_arguments(call.clone(), "write", arguments), &rest)
            }
        }
    }

    /// The line that the reply before has added to `path`, if the wish does little but put `text` in its place.
    fn line_retracted(&self, path: &str, text: &str) -> Option<&str> {
        let (_, line) = self
            .just_added()
            .filter(|(own, line)| *own == path && !line.trim().contains('\n'))?;
        let further = &words::stems(self.wish) - &words::stems(&format!("{text} {line}"));
        let is_meant = !self.progress.has_changed()
            && further.len() <= GUIDED_RETRACTION_WORDS
            && self.progress.language().retracts(self.wish, line)
            && words::shared(text, self.wish) > words::shared(text, line);
        is_meant.then_some(line)
    }

    fn append(&self, call: Call, text: &str) -> Checked {
        let has_added = |step: &Step| {
            let added = step.call.arguments["content"].as_str().unwrap_or("");
            let is_same_file = progress::path(&step.call) == progress::path(&call);
            step.is_change()
                && is_same_file
                && words::shared(text, added) >= words::stems(text).len().max(1)
        };
        let is_echo = words::shared(text, self.progress.message()) == 0
            && self.progress.earlier_steps.iter().any(has_added);
        if is_echo || self.progress.steps().iter().any(has_added) {
            return Err(objection(REPEATED, &["add"]));
        }
        // A row must fit its table.
        let path = progress::path(&call);
        let is_row = path.ends_with(".csv") && !text.contains('"');
        let table = is_row
            .then(|| files::peek(&self.guide.paths, path))
            .flatten();
        let heading = table.as_deref().and_then(|table| table.lines().next());
        let fits = |heading: &&str| {
            text.lines()
                .all(|row| row.split(',').count() == heading.split(',').count())
        };
        match heading.filter(|heading| !fits(heading)) {
            Some(_) if self.guide.has_verb("read") && !self.progress.has_read(path) => {
                let mut keys = table
                    .iter()
                    .flat_map(|table| table.lines().skip(1))
                    .filter_map(|row| row.split(',').next());
                let has_row = keys.any(|key| words::shared(key, self.progress.message()) > 0);
                let then = if has_row { "replace" } else { "add" };
                Ok(first(&call, "read", json!({"path": path}), then))
            }
            Some(heading) => Err(objection(
                format!("A row has these columns: {heading}"),
                &[],
            )),
            None => Ok(call),
        }
    }

    /// `call`, on `file`, unless the user has named the one that the model has picked.
    fn relocated(&self, mut call: Call, file: Option<&str>) -> Call {
        let is_named = self.progress.said.contains(progress::path(&call));
        if let Some(path) = file
            .filter(|path| !is_named && *path != progress::path(&call) && !would_share(&call, path))
        {
            call.arguments["path"] = path.into();
            return with_arguments(call.clone(), "edit", call.arguments);
        }
        call
    }

    /// To replace words in a file that it has not seen is to guess, so that becomes a read first.
    pub fn replace(&self, call: Call, old: &str, new: &str) -> Checked {
        // For a further request, it overwrites what it has just added.
        let has_added = |step: &Step| step.is_change() && step.call.arguments["content"] == old;
        if self.progress.steps().iter().any(has_added) && words::shared(old, self.wish) == 0 {
            return Err(
                objection(UNTOLD, &["replace", "correct"]).leaving(&["add", "remove", "note"])
            );
        }
        if old.trim().is_empty() && !new.trim().is_empty() {
            let arguments =
                json!({"path": progress::path(&call), "how": "line", "content": new.trim()});
            let call = self.on_list_meant(with_arguments(call, "write", arguments), new.trim());
            return self.add(call, new.trim());
        }
        let call = self.relocated(call, self.file_with(old));
        let (path, message) = (progress::path(&call), self.progress.message());
        // In prose the user's own two words will do. Among settings, one may be the setting's name.
        let is_given = files::is_prose(path) && message.contains(old) && message.contains(new);
        if self.guide.has_verb("read")
            && !(is_given || self.progress.has_read(path) || self.has_just_written(old))
        {
            return Ok(first(&call, "read", json!({"path": path}), "replace"));
        }
        // It has retyped the file, wrongly, to add to its end.
        let whole = files::peek(&self.guide.paths, path).unwrap_or_default();
        let added = new
            .strip_prefix(old)
            .map(|rest| rest.trim_matches([',', ';', ' ', '\n']));
        if let Some(added) = added.filter(|added| {
            !added.is_empty() && !whole.contains(old) && words::shared(old, &whole) > 1
        }) {
            let arguments = json!({"path": path, "how": "line", "content": added});
            return self.append(with_arguments(call.clone(), "write", arguments), added);
        }
        // It corrects a misspelling as it copies it.
        let misspelled = words::as_spelled(old, &whole)
            .filter(|own| whole.contains(own) && message.contains(own));
        if let Some((old, new)) =
            narrowed(&whole, old, new).or(misspelled.map(|old| (old, new.to_owned())))
        {
            let arguments = json!({"path": path, "oldText": old, "newText": new});
            return self.replace(with_arguments(call.clone(), "edit", arguments), &old, &new);
        }
        // It would put its text in the place of a list's item, or of what has made `create` fail.
        let is_item = files::is_prose(path)
            && whole
                .lines()
                .any(|line| words::split(line) == words::split(old))
            && !self.has_just_written(old)
            && !message.contains(old);
        if (is_item || self.progress.has_failed("write"))
            && words::shared(old, &format!("{new} {message}")) == 0
        {
            return Err(objection("That would lose text.", &["replace"]));
        }
        if let Some(line) = self
            .line_meant(&whole, old, new)
            .filter(|_| !message.contains(old))
        {
            return Err(objection(format!("Change only this line: {line}"), &[]));
        }
        // One value may give way to another. A model also quotes a whole line, and gives back a part.
        let (before, after) = (words::stems(old), words::stems(new));
        let gone = &(&before - &after) - &words::stems(message);
        let loses_lines = old.trim().lines().count() > new.trim().lines().count().max(1);
        if gone.len() > (&after - &before).len() + 1 || (loses_lines && !gone.is_empty()) {
            return Err(objection(
                "That would lose text. Keep the other words.",
                &[],
            ));
        }
        // Only in a file that the user has named may it find words of its own, as for a misspelling.
        let mut brought = &after - &before;
        // "A dozen" is 12.
        brought.retain(|stem| !words::is_number(stem) || words::shared(old, message) == 0);
        let is_own = !brought.is_empty() && brought.is_disjoint(&words::stems(&self.progress.said));
        if is_own && self.is_unnamed_file(path) {
            return Err(objection(
                "The user did not say that.",
                &["replace", "remove"],
            ));
        }
        let heard = words::stems(&format!(
            "{} {} {old}",
            self.progress.said,
            self.progress.findings()
        ));
        let is_invented =
            |stem: &String| words::is_number(stem) && stem.len() > 2 && !heard.contains(stem);
        if words::stems(new).iter().any(is_invented) {
            return Err(objection("The user did not say that.", &["replace"]));
        }
        Ok(call)
    }

    /// The one line of `whole` that the message speaks of, if `old` is in none that it does.
    fn line_meant<'a>(&self, whole: &'a str, old: &str, new: &str) -> Option<&'a str> {
        let (mut value, there) = (words::stems(new), words::stems(whole));
        // Phone numbers start alike.
        value.retain(|stem| {
            !there.contains(stem)
                || (words::is_number(stem) && whole.matches(stem.as_str()).count() > 1)
        });
        let spoken = &words::stems(self.progress.message()) - &value;
        // A table's first line names its columns.
        let is_table = whole.lines().all(|line| line.contains(','));
        let mut lines = whole
            .lines()
            .skip(usize::from(is_table))
            .filter(|line| !line.starts_with('#'));
        let is_spoken_of = |line: &&str| !words::stems(line).is_disjoint(&spoken);
        let has_old =
            |line: &str| whole.contains(old) && (line.contains(old) || old.contains(line));
        if self.has_just_written(old) || lines.clone().filter(is_spoken_of).any(has_old) {
            return None;
        }
        let line = lines.find(is_spoken_of)?;
        lines.find(is_spoken_of).is_none().then_some(line)
    }

    /// The file and the one entry that both `text` and the message have most of, if no file has `text`. A
    /// model copies the words around an entry too.
    fn entry_within(&self, picked: &str, text: &str) -> Option<(String, String)> {
        let spoken = &words::stems(text) & &words::stems(self.progress.message());
        let exact = words::weighty(text);
        let is_meant = |entry: &&str| {
            let mut own = words::stems(entry);
            let count = own.len();
            own.retain(|stem| !words::is_number(stem) || spoken.contains(stem));
            let has_other_number = own.len() < count && text.contains(char::is_numeric);
            2 * own.intersection(&spoken).count() > own.len()
                && !words::weighty(entry).is_disjoint(&exact)
                && !has_other_number
                && !entry.starts_with('#')
        };
        let named = self.lists_spoken_of(text);
        let may_have_it = |file: &&String| match self.progress.said.contains(picked) {
            true => *file == picked,
            false => named.is_empty() || named.contains(&file.as_str()),
        };
        let mut found = Vec::new();
        for file in self.listing.files.iter().filter(may_have_it) {
            let whole = files::peek(&self.guide.paths, file).unwrap_or_default();
            if words::contains(&whole, text) {
                return None;
            }
            let entries = whole.lines().filter(is_meant).take(2);
            found.extend(entries.map(|entry| (file.clone(), entry.trim().to_owned())));
        }
        let (file, entry) = found.pop().filter(|_| found.is_empty())?;
        files::entry_for(&file, &files::peek(&self.guide.paths, &file)?, &entry)?;
        Some((file, entry))
    }

    pub fn remove(&self, call: Call, text: &str) -> Checked {
        let entry = self.entry_within(progress::path(&call), text);
        let (call, text) = match &entry {
            Some((path, entry)) => {
                let arguments = json!({"path": path, "oldText": entry, "newText": ""});
                (with_arguments(call, "edit", arguments), entry.as_str())
            }
            None => (call, text),
        };
        // A sentence elsewhere that only mentions it is not meant.
        let is_entry = |line: &str| {
            words::contains(line, text) && words::stems(line).len() <= words::stems(text).len() + 1
        };
        let has_entry = |file: &&str| {
            files::peek(&self.guide.paths, file).is_some_and(|whole| whole.lines().any(is_entry))
        };
        let call = self.relocated(call, self.file_with(text).filter(has_entry));
        let (path, message) = (progress::path(&call), self.progress.message());
        let whole = files::peek(&self.guide.paths, path).unwrap_or_default();
        if self.is_unnamed_file(path)
            && !self.progress.has_read(path)
            && words::shared(text, &whole) == 0
        {
            return Err(objection(
                "No file has that.",
                &["remove", "replace", "add", "create"],
            ));
        }
        let is_meant = words::shared(text, message) > 0
            || message.contains(text)
            || self.has_just_written(text);
        // With a list before it, a model goes on crossing off.
        if !is_meant && (self.progress.has_changed() || self.progress.language().asks(message)) {
            return Err(objection(
                "The user did not ask for that.",
                &["remove", "replace"],
            ));
        }
        if self.guide.has_verb("read") && !is_meant && !self.progress.has_read(path) {
            return Ok(first(&call, "read", json!({"path": path}), "remove"));
        }
        // An item of a list takes its bullet and its line with it.
        let is_item = |line: &&str| {
            words::split(line) == words::split(text) && !words::split(line).is_empty()
        };
        let item = whole.split_inclusive('\n').find(is_item);
        let Some(line) = item.or_else(|| files::entry_for(path, &whole, text)) else {
            if whole.contains(text) && !words::contains(&whole, text) {
                return Err(objection("That is only part of a word there.", &[]));
            }
            return Ok(call);
        };
        let arguments = json!({"path": path, "oldText": line, "newText": ""});
        Ok(with_arguments(call, "edit", arguments))
    }
}

/// `text` without the lines of `whole`, if it has retyped most of them, as a model does after a read.
fn without_retyped(text: &str, whole: &str) -> Option<String> {
    let there: BTreeSet<_> = whole
        .lines()
        .map(words::split)
        .filter(|line| !line.is_empty())
        .collect();
    let (old, new): (Vec<_>, Vec<_>) = text
        .lines()
        .partition(|line| there.contains(&words::split(line)));
    (old.len() > 1 && 4 * old.len() >= 3 * there.len()).then(|| new.join("\n"))
}

/// The words in which `old` and `new` differ, with the two before them, if `whole` has those once but
/// not `old`. A model quotes several lines, and gets their breaks wrong.
fn narrowed(whole: &str, old: &str, new: &str) -> Option<(String, String)> {
    let (before, after): (Vec<_>, Vec<_>) = (
        old.split_whitespace().collect(),
        new.split_whitespace().collect(),
    );
    let start = before
        .iter()
        .zip(&after)
        .take_while(|(a, b)| a == b)
        .count();
    let ends = before[start..]
        .iter()
        .rev()
        .zip(after[start..].iter().rev());
    let end = ends.take_while(|(a, b)| a == b).count();
    if whole.contains(old) || start + end >= before.len().min(after.len()) {
        return None;
    }
    let part = |all: &[&str], context: usize| {
        all[start.saturating_sub(context)..all.len() - end].join(" ")
    };
    let context = [2, 1]
        .into_iter()
        .find(|&context| whole.matches(&part(&before, context)).count() == 1)?;
    Some((part(&before, context), part(&after, context)))
}
