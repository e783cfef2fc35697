//! Whether an answer says what was looked up. These checks go by its words, so a wrong fact can pass.

use peacrab::base::{MONTHS, WEEKDAYS};

use super::progress::Progress;
use super::{language, words};

/// How `memory_search` says so.
const NO_HITS: &str = "Nothing in memory matches.";

const COUNTS: &str = "none two three four five six seven eight nine ten";

/// Whether `answer` has more than the model was shown. `setting` is what it is told of the user.
pub fn is_invented(answer: &str, progress: &Progress, setting: &str) -> bool {
    let findings = progress.findings();
    let shown = format!("{findings} {} {setting}", progress.said).to_lowercase();
    // An answer in another language may translate what was found, and has capitals for more than names.
    let is_english = progress.language().name.is_empty();
    let is_new_name = |name: &str| !shown.contains(&name.to_lowercase());
    let has_found_nothing = findings.trim() == NO_HITS;
    has_new_number(answer, &shown, &findings)
        || (is_english && names(answer).any(is_new_name))
        || (progress
            .steps()
            .iter()
            .all(|step| step.call.name == "memory_search")
            && has_other_owner(answer, progress, setting))
        || ((is_english || has_found_nothing) && has_no_source(answer, progress, setting))
}

/// Whether `reply`, for which nothing was looked up, tells the user of what is theirs with no source.
pub fn is_guess(reply: &str, progress: &Progress, setting: &str) -> bool {
    let Some(rest) = progress
        .language()
        .after_your(reply)
        .filter(|_| progress.is_question())
    else {
        return false;
    };
    // "Your best bet" is advice.
    let subject = words::split(&rest).into_iter().take(2).collect::<Vec<_>>();
    let is_asked_for =
        subject.len() < 2 || words::shared(&subject.join(" "), progress.message()) > 0;
    is_asked_for
        && (!recalls(reply, progress, setting) || has_other_owner(reply, progress, setting))
}

/// What the model was told of the user before this message.
fn known(progress: &Progress, setting: &str) -> String {
    let earlier = progress
        .said
        .trim_end()
        .strip_suffix(progress.message().trim_end());
    format!(
        "{} {}",
        setting.split_once("\n\n").map_or("", |(_, known)| known),
        earlier.unwrap_or("")
    )
}

/// Whether `reply` has a word of that, which the message has not.
fn recalls(reply: &str, progress: &Progress, setting: &str) -> bool {
    let news = &words::stems(reply) - &words::stems(progress.message());
    !news.is_disjoint(&words::stems(&known(progress, setting)))
}

/// Whether it has "mum's birthday", where only someone else's is known.
fn has_other_owner(reply: &str, progress: &Progress, setting: &str) -> bool {
    let (all, known) = (
        words::split(reply),
        known(progress, setting) + &progress.findings(),
    );
    let is_other = |pair: &[String]| {
        pair[1] == "s" && words::shared(&pair[0], &known) < words::stems(&pair[0]).len()
    };
    !all.iter().any(|word| language::is_negation(word)) && all.windows(2).any(is_other)
}

/// Whether `sum` leaves out a number of the message, and has one that nobody gave.
pub fn swaps_a_number(sum: &str, progress: &Progress) -> bool {
    let numbers = |text: &str| {
        words::split(text)
            .into_iter()
            .filter(|word| words::is_number(word))
            .collect::<Vec<_>>()
    };
    // A percentage becomes a fraction.
    let has = |text: &str, number: &String| text.contains(number.trim_matches('0'));
    let (given, shown) = (
        numbers(progress.message()),
        progress.findings() + &progress.said,
    );
    given.iter().any(|number| !has(sum, number))
        && numbers(sum).iter().any(|number| !has(&shown, number))
}

fn has_new_number(answer: &str, shown: &str, findings: &str) -> bool {
    let digits = shown.replace([',', '.'], "");
    let lines = findings.lines().filter(|line| !line.is_empty()).count();
    // A small number may be a count, or an hour on another clock.
    let is_small = |word: &str| {
        word.parse()
            .is_ok_and(|number: usize| number <= 24 || number == lines)
    };
    let is_new =
        |word: &String| words::is_number(word) && !is_small(word) && !digits.contains(word);
    words::split(answer).iter().any(is_new)
}

/// Whether it has no word of the findings, nor of what the model knew before. A denial or a count needs none.
fn has_no_source(answer: &str, progress: &Progress, setting: &str) -> bool {
    let findings = progress.findings();
    let is_count = |word: &str| {
        findings.trim() != NO_HITS && (words::is_number(word) || words::contains(COUNTS, word))
    };
    let needs_none = |word: &String| language::is_negation(word) || is_count(word);
    !words::split(answer).iter().any(needs_none)
        && !words::stems(answer).is_empty()
        && words::shared(answer, &findings) == 0
        && !recalls(answer, progress, setting)
}

/// The words inside a sentence that start with a capital, but for days and months, which a date implies.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let sentences = text.split(['.', '!', '?', ':', '\n']);
    let inner = sentences.flat_map(|sentence| {
        let words = sentence.split(|letter: char| !letter.is_alphabetic());
        words.filter(|word| !word.is_empty()).skip(1)
    });
    inner.filter(|word| {
        let mut calendar = WEEKDAYS.iter().chain(&MONTHS);
        word.starts_with(char::is_uppercase)
            && word.len() > 2
            && word.contains(char::is_lowercase)
            && !calendar.any(|name| word.eq_ignore_ascii_case(name))
    })
}
