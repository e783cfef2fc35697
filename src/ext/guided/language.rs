//! The user's language: how it is told, what peacrab itself says in it, and how a reply in it claims a change.

use std::collections::HashSet;
use std::sync::LazyLock;

use peacrab::base::text;
use serde::Deserialize;

use super::limits::GUIDED_CLAIM_BYTES;
use super::{wishes, words};

/// English comes first, and stands in for any that is missing.
static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("languages.json")).expect("a test reads each language")
});

/// In a phrase, each `{}` stands for a value.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    /// Its commonest words, a space apart.
    common: String,
    /// The ranges of letters that few other languages have.
    letters: Vec<(char, char)>,
    /// A sentence claims a change if it has a deed, with no hedge before it, and starts with the deed
    /// or has a doer. Each is a list of parts of a sentence, a `|` apart, whose spaces count.
    deeds: String,
    doers: String,
    hedges: String,
    /// The deeds that, at the start of a sentence, tell the user what to do.
    orders: String,
    /// The words that turn a fact round, and those that make it someone else's. A space apart.
    negations: String,
    possessives: String,
    /// The conjunctions that can start another wish, listed likewise.
    pub joints: String,
    /// The words that name a time without a digit, likewise.
    times: String,
    /// The words without which a reminder cannot repeat, likewise. Empty where there are too many ways to say it.
    repeats: String,
    /// The words that ask, likewise. On a phone, a question often has no mark.
    questions: String,
    /// Those that ask for advice, and those by which users speak of what is theirs.
    advice: String,
    mine: String,
    /// How a statement about the user starts. A model also makes it in their place.
    yours: String,
    /// The words by which users take back what they have just said.
    retractions: String,
    /// Their word for "me", with the spaces that it has.
    me: String,
    /// The words that ask to keep a fact, and those that ask to change a list. They tell where a
    /// request begins, and what a model may try once it has failed to understand one.
    keeping: String,
    changing: String,
    /// The words for each relative, a space apart, with a `|` between relatives. All languages have one order.
    relatives: String,
    /// The words for any file or list, which tell nothing of which is meant.
    files: String,
    /// Its name for itself, which the model must write before its words. The examples are in English,
    /// which needs none.
    pub name: String,
    pub created: String,
    pub added: String,
    pub removed: String,
    pub replaced: String,
    pub renamed: String,
    pub copied: String,
    pub sent: String,
    pub ran: String,
    pub noted: String,
    pub forgotten: String,
    pub set: String,
    pub moved: String,
    pub cancelled: String,
    pub listed: String,
    pub none_listed: String,
    pub failed: String,
    pub unchanged: String,
    pub skipped: String,
    pub cannot: String,
    pub unknown: String,
    pub sum: String,
    /// From Sunday on.
    pub weekdays: [String; 7],
    pub today: String,
    pub tomorrow: String,
    pub in_minutes: String,
    pub daily: String,
    pub on_weekdays: String,
    pub weekly: String,
    pub every: String,
}

pub fn english() -> &'static Language {
    &LANGUAGES[0]
}

/// `None` if nothing in `message` tells.
pub fn of(message: &str) -> Option<&'static Language> {
    // A line in brackets is peacrab's own.
    let lines = message.lines().filter(|line| !line.starts_with('['));
    let message = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let message = text::head(&message, GUIDED_CLAIM_BYTES);
    let words = words::split(message);
    let score = |language: &&Language| {
        let is_own =
            |letter| (language.letters.iter()).any(|own| (own.0..=own.1).contains(&letter));
        let common = words.iter().filter(|word| language.has_word(word)).count();
        3 * common + 2 * words.iter().filter(|word| word.contains(is_own)).count()
    };
    // Of equals, this takes the last.
    let best = LANGUAGES.iter().rev().max_by_key(score)?;
    // One short word of a long message may as well be an abbreviation in another language.
    let fewest = if words.len() > 6 && !best.name.is_empty() {
        4
    } else {
        1
    };
    (score(&best) >= fewest).then_some(best)
}

pub fn is_common(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        LANGUAGES
            .iter()
            .flat_map(|own| own.common.split(' '))
            .collect()
    });
    ALL.contains(word)
}

pub fn has_joint(text: &str) -> bool {
    let mut all = LANGUAGES.iter().flat_map(|own| own.joints.split('|'));
    all.any(|joint| text.contains(joint))
}

pub fn words_for_files() -> impl Iterator<Item = &'static str> {
    LANGUAGES.iter().flat_map(|own| own.files.split('|'))
}

pub fn speaks_of_a_file(text: &str) -> bool {
    let text = text.to_lowercase();
    // It may end a compound, and have an `s` of its own.
    let has_it = |word: &str| match word.contains(words::is_unspaced) {
        true => text.contains(word),
        false => words::split(&text)
            .iter()
            .any(|own| own.trim_end_matches('s').ends_with(word)),
    };
    words_for_files().any(has_it)
}

/// Whether `wish` starts like "send me" or "and remind me".
pub fn is_for_the_speaker(wish: &str) -> bool {
    LANGUAGES.iter().any(|own| has_any(&opening(wish), &own.me))
}

pub fn is_negation(word: &str) -> bool {
    let mut all = LANGUAGES.iter().flat_map(|own| own.negations.split(' '));
    all.any(|negation| negation == word)
}

pub fn is_possessive(word: &str) -> bool {
    let mut all = LANGUAGES.iter().flat_map(|own| own.possessives.split(' '));
    all.any(|possessive| possessive == word)
}

/// `phrase` with its values in place.
pub fn fill(phrase: &str, values: &[&str]) -> String {
    let values = values.iter().copied().chain([""]);
    let pairs = phrase.split("{}").zip(values);
    pairs.flat_map(|(words, value)| [words, value]).collect()
}

impl Language {
    fn has_word(&self, word: &str) -> bool {
        self.common.split(' ').any(|common| common == word)
    }

    /// Whether `message` could name a time.
    pub fn has_time(&self, message: &str) -> bool {
        let (message, mut times) = (
            spaced(message),
            self.times.split('|').chain(english().times.split('|')),
        );
        // A longer number is a code or an amount, unless it has a unit or follows "at".
        let is_hour = |word: &String| {
            words::is_number(word) && (word.len() < 3 || !message.contains(&format!(" {word} ")))
        };
        words::split(&message).iter().any(is_hour) || times.any(|time| message.contains(time))
    }

    pub fn may_repeat(&self, said: &str) -> bool {
        self.repeats.split('|').any(|word| said.contains(word))
    }

    /// Whether a word that asks is among the first of `wish`. A conjunction and an "oh" may lead.
    pub fn asks(&self, wish: &str) -> bool {
        let start: Vec<_> = wish.split_whitespace().take(3).collect();
        // "Forget what I said" is an order.
        let is_order = start
            .first()
            .is_some_and(|word| wishes::is_a_change(&word.to_lowercase()));
        let asking = if is_order {
            start.get(2..).unwrap_or_default()
        } else {
            &start
        };
        has_any(&spaced(&asking.join(" ")), &self.questions)
    }

    /// Whether its very first word asks.
    pub fn opens_with_a_question(&self, wish: &str) -> bool {
        let first = words::split(wish).into_iter().next().unwrap_or_default();
        if first.contains(words::is_unspaced) {
            return wish.ends_with(['?', '？']) && self.asks(wish);
        }
        // It may have an ending, as `whats` has.
        let mut all = self.questions.split('|');
        all.any(|word| {
            format!(" {first} ")
                .strip_prefix(word)
                .is_some_and(|rest| rest.len() <= 3)
        })
    }

    /// Whether `message` takes back `written`, by a word for that or by a "not" before it.
    pub fn retracts(&self, message: &str, written: &str) -> bool {
        has_any(&spaced(message), &self.retractions) || words::drops_negation(written, message)
    }

    /// Whether `question` speaks of a relative of whom `known` says nothing, in any language.
    pub fn lacks_a_relative(&self, question: &str, known: &str) -> bool {
        let names = |text: &str, relative: &str| {
            let all = words::split(text);
            relative
                .split(' ')
                .any(|word| match word.contains(words::is_unspaced) {
                    true => text.contains(word),
                    false => all
                        .iter()
                        .any(|own| own == word || own.strip_suffix('s') == Some(word)),
                })
        };
        let is_known = |at: usize| {
            let mut all = LANGUAGES
                .iter()
                .filter_map(|own| own.relatives.split('|').nth(at));
            all.any(|relative| names(known, relative))
        };
        let mut all = self.relatives.split('|').enumerate();
        all.any(|(at, relative)| names(question, relative) && !is_known(at))
    }

    pub fn asks_to_keep(&self, clause: &str) -> bool {
        // "Do you remember" and "can't remember" ask for nothing of the kind.
        let start = opening(wishes::without_joints(clause, self))
            .replace(" please ", " ")
            .replace(" pls ", " ");
        let mut all = self.keeping.split('|');
        all.any(|word| {
            start.starts_with(word) || (word.contains(words::is_unspaced) && start.contains(word))
        })
    }

    pub fn asks_to_change(&self, clause: &str) -> bool {
        has_any(&opening(clause), &self.changing)
    }

    pub fn seeks_advice(&self, question: &str) -> bool {
        has_any(&spaced(question), &self.advice)
    }

    /// Whether `question` is for a fact about the user.
    pub fn is_personal(&self, question: &str) -> bool {
        has_any(&spaced(question), &self.mine) && !self.seeks_advice(question)
    }

    /// What follows "your", if `reply` starts with that, or may yet as it streams.
    pub fn after_your(&self, reply: &str) -> Option<String> {
        let reply = spaced(text::head(reply, GUIDED_CLAIM_BYTES));
        self.yours
            .split('|')
            .find_map(|your| match your.starts_with(reply.trim()) {
                true => Some(String::new()),
                false => reply.trim_start().strip_prefix(your).map(str::to_owned),
            })
    }

    /// Whether the first paragraph of `reply` says, in this language or in English, that something was
    /// done. A deed that is in `quotable` was read there, and is no claim.
    pub fn claims(&self, reply: &str, quotable: &str) -> bool {
        let reply = text::head(reply.trim_start(), GUIDED_CLAIM_BYTES);
        let paragraph = reply.split("\n\n").next().unwrap_or("");
        let mut sentences = paragraph.split(['.', '!', '?', ',', '\n', '。', '！', '？', '，']);
        sentences.any(|sentence| {
            let sentence = spaced(sentence);
            self.has_deed(&sentence, quotable) || english().has_deed(&sentence, quotable)
        })
    }

    fn has_deed(&self, sentence: &str, quotable: &str) -> bool {
        let mut orders = self.orders.split_terminator('|');
        let is_order = orders.any(|order| sentence.trim_start().starts_with(order));
        self.deeds.split('|').any(|deed| {
            sentence.split_once(deed).is_some_and(|(before, _)| {
                let before = format!("{before} ");
                ((before.trim().is_empty() && !is_order) || has_any(&before, &self.doers))
                    && !has_any(&before, &self.hedges)
                    && !spaced(quotable).contains(deed)
            })
        })
    }
}

/// Its first few words.
fn opening(clause: &str) -> String {
    spaced(
        &clause
            .split_whitespace()
            .take(4)
            .collect::<Vec<_>>()
            .join(" "),
    )
}

fn has_any(text: &str, parts: &str) -> bool {
    parts.split('|').any(|part| text.contains(part))
}

/// In lower case, with a space for each sign, and one at either end.
fn spaced(text: &str) -> String {
    let plain = text
        .to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), " ");
    format!(" {plain} ")
}
