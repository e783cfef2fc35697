//! Which file a wish is about. A model picks one by its name alone, or answers with none.

use std::cmp::Reverse;
use std::path::Path;

use peacrab::base::{Call, text};
use serde_json::json;

use super::guards::{Checked, Guards, UNTOLD, first, objection, with_arguments, would_share};
use super::limits::{GUIDED_BLIND_READS, GUIDED_ITEM_WORDS, GUIDED_RESTATED_BYTES};
use super::progress::{self, Step};
use super::verbs::{ANSWER, CHAT};
use super::{files, language, rows, wishes, words};

impl Guards<'_> {
    /// The file that has the most words of `wanted` in its name and one line, and how many, if it is
    /// unread and has more of them than any fact or note.
    fn likeliest_file(&self, wanted: &str) -> Option<(usize, &str)> {
        let likeness = |file: &str| files::likeness(&self.guide.paths, file, wanted);
        let facts = self
            .facts()
            .into_iter()
            .map(|fact| words::shared(wanted, &fact));
        let notes = files::notes(&self.guide.paths)
            .into_iter()
            .map(|note| likeness(&note));
        let known = facts.chain(notes).max().unwrap_or(0);
        let has_row = |file: &str| {
            files::peek(&self.guide.paths, file)
                .is_some_and(|whole| rows::named_in(&whole, wanted).is_some())
        };
        let files = self
            .listing
            .files
            .iter()
            .rev()
            .map(|file| (likeness(file), file.as_str()));
        let (score, file) =
            files.max_by_key(|(score, file)| (*score, *score > 0 && has_row(file)))?;
        (score > known && !self.progress.has_read(file)).then_some((score, file))
    }

    /// A read of that file for the wish and `query`, if none has been read for it. The model takes the
    /// memory for the place of all facts.
    pub fn look_in_file(&self, call: &Call, query: &str) -> Option<Call> {
        if self.looks.iter().any(|step| step.call.name == "read") {
            return None;
        }
        let wanted = format!("{} {query}", self.wish);
        let (score, file) = self.likeliest_file(&wanted)?;
        // `Middlemarch` starts as "middle" does.
        let whole = words::weighty(&files::peek(&self.guide.paths, file)?);
        if score == 1
            && words::shared(file, &wanted) == 0
            && whole.is_disjoint(&words::weighty(&wanted))
        {
            return None;
        }
        Some(first(call, "read", json!({"path": file}), ANSWER))
    }

    /// An unread file that clearly bears on a part of the wish: by two words of its title and one entry, or
    /// by a row that a question names.
    pub fn likely_file(&self) -> Option<&str> {
        let language = self.progress.language();
        let bears_on = |part: &str| {
            let (_, file) = self.likeliest_file(part)?;
            let (whole, wanted) = (files::peek(&self.guide.paths, file)?, words::stems(part));
            let title = files::title(&self.guide.paths, file);
            // Any message has two words of some paragraph.
            let entries = whole
                .lines()
                .map(words::stems)
                .filter(|entry| entry.len() <= 2 * GUIDED_ITEM_WORDS);
            let shared = entries
                .map(|entry| (&entry | &title).intersection(&wanted).count())
                .max()?;
            // Chinese takes two characters for most words.
            let word = if part.contains(words::is_unspaced) {
                2
            } else {
                1
            };
            let names_it = |row: rows::Row| {
                words::weighty(row.name)
                    .intersection(&words::weighty(part))
                    .count()
                    >= word
            };
            // A longer "could you…?" is an order.
            let is_inquiry =
                language.asks(part) || (self.progress.is_question() && wanted.len() <= 4 * word);
            let is_clear = shared >= 2 * word
                || (title.intersection(&wanted).count() >= word
                    && language::speaks_of_a_file(part))
                || (is_inquiry && rows::all(&whole).any(names_it));
            (is_clear && !language.seeks_advice(part)).then_some(file)
        };
        // A long text has words of any file, and a job says what to read.
        let is_plain = self.wish.len() <= GUIDED_RESTATED_BYTES && !self.wish.starts_with('[');
        let parts = wishes::parts(self.wish, language).into_iter();
        parts.filter(|_| is_plain).find_map(bears_on)
    }

    /// A read of that file. The question may yet be one of general knowledge, so `chat` is to follow.
    pub fn read_likely_file(&self, call: &Call) -> Option<Call> {
        Some(first(
            call,
            "read",
            json!({"path": self.likely_file()?}),
            CHAT,
        ))
    }

    /// A search for `wish`, if there has been none. A model says "unknown" without looking.
    pub fn search_first(&self, call: &Call, wish: &str) -> Option<Call> {
        let query = text::head(wish, GUIDED_RESTATED_BYTES);
        let is_no_search = |step: &Step| step.call.name == "read" || step.is_confirmed();
        (self.guide.has_verb("search") && self.progress.steps().iter().all(is_no_search))
            .then(|| first(call, "memory_search", json!({"query": query}), ANSWER))
    }

    /// The read `call`, on a file that has words of the wish, if the model has picked one that has none or
    /// that it has just read.
    pub fn reading(&self, call: Call) -> Checked {
        let path = progress::path(&call);
        let bears_on_wish = |path: &str| files::likeness(&self.guide.paths, path, self.wish) > 0;
        let is_blind = self.is_guess(path) && !bears_on_wish(path);
        if self.lists && self.looks.is_empty() {
            if self.guide.paths.find(Path::new(path)).is_err()
                && !self.progress.said.contains(path)
                && !language::speaks_of_a_file(self.wish)
            {
                return Err(objection(UNTOLD, &["list", "read"]));
            }
            // It has gone on from the folder to the first name in its list of files.
            if is_blind
                && self.likeliest_file(self.wish).is_none()
                && language::speaks_of_a_file(self.wish)
            {
                return Ok(with_arguments(call, "read", json!({"path": "."})));
            }
        }
        let better = match self.progress.repeats(&call) {
            true => self.likely_file().filter(|_| self.listing.has(path)),
            false if is_blind => self.likeliest_file(self.wish).map(|(_, file)| file),
            false => None,
        };
        if let Some(file) = better {
            return Ok(with_arguments(call, "read", json!({"path": file})));
        }
        // It would go through them all.
        let read = self.looks.iter().map(|step| progress::path(&step.call));
        let read: Vec<_> = read.filter(|path| self.listing.has(path)).collect();
        if is_blind && (read.len() >= GUIDED_BLIND_READS || read.into_iter().any(bears_on_wish)) {
            return Err(objection(UNTOLD, &["list", "read"]));
        }
        Ok(self.folder_first(call))
    }

    /// `call`, which adds `text`, on the list whose title the wish has, if the model has picked another.
    pub fn on_list_meant(&self, mut call: Call, text: &str) -> Call {
        let path = progress::path(&call);
        if !self.is_guess(path) {
            return call;
        }
        let meant = self.lists_spoken_of(text);
        if meant.contains(&path) {
            return call;
        }
        match meant
            .first()
            .copied()
            .filter(|file| !would_share(&call, file))
        {
            Some(file) => {
                call.arguments["path"] = file.into();
                with_arguments(call.clone(), &call.name, call.arguments)
            }
            None => call,
        }
    }

    /// The files with a word of their title, other than those of `text`, in the part of the wish that has
    /// `text`. The one with the most comes first.
    pub fn lists_spoken_of(&self, text: &str) -> Vec<&str> {
        let parts = wishes::parts(self.wish, self.progress.language());
        let files = self.listing.files.iter();
        let titles: Vec<_> = files
            .map(|file| (file.as_str(), files::title(&self.guide.paths, file)))
            .collect();
        // Of equals, this takes the first.
        let at = (0..parts.len())
            .rev()
            .max_by_key(|&at| words::shared(parts[at], text));
        // In "milk and eggs on the list", a later part has the title.
        for part in parts.iter().skip(at.unwrap_or(0)) {
            let spoken = &words::stems(part) - &words::stems(text);
            let mut meant: Vec<_> = titles
                .iter()
                .filter(|(_, title)| !title.is_disjoint(&spoken))
                .collect();
            meant.sort_by_key(|(_, title)| Reverse(title.intersection(&spoken).count()));
            if !meant.is_empty() || language::speaks_of_a_file(part) {
                return meant.into_iter().map(|(file, _)| *file).collect();
            }
        }
        Vec::new()
    }

    /// Whether nothing in the wish, other than `text`, points to this file or to any.
    pub fn is_uncalled_for(&self, path: &str, text: &str) -> bool {
        self.is_guess(path)
            && !self.progress.used.contains(path)
            && !language::speaks_of_a_file(self.progress.message())
            && !self.lists_spoken_of(text).contains(&path)
    }

    /// Whether it is a listed file that the user has not named, and that the reply before has not used.
    fn is_guess(&self, path: &str) -> bool {
        let mut earlier = self.progress.earlier_steps.iter();
        self.listing.has(path)
            && !self.progress.said.contains(path)
            && !earlier.any(|step| progress::path(&step.call) == path)
    }

    /// `call`, on its file's folder, if the message speaks of that and of nothing in the file.
    fn folder_first(&self, call: Call) -> Call {
        let (path, message) = (progress::path(&call), self.progress.message());
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let has_siblings = self
            .listing
            .files
            .iter()
            .any(|file| file != path && Path::new(file).parent() == Some(Path::new(folder)));
        let spoken = words::shared(folder, message);
        let is_guess = spoken > 0
            && has_siblings
            && self.progress.steps().is_empty()
            && files::likeness(&self.guide.paths, path, message) == spoken;
        match is_guess {
            true => with_arguments(call.clone(), "read", json!({"path": folder})),
            false => call,
        }
    }
}
