//! Whether an answer says what was looked up. These checks go by its words, so a wrong fact can pass.

use peacrab::base::{MONTHS, WEEKDAYS};

use super::progress::Progress;
use super::{language, words};

/// How `memory_search` says so.
const NO_HITS: &str = "Nothing in memory matches.";

/// Answers that need no word of the findings.
const COUNTS: &str = "yes none two three four five six seven eight nine ten";

/// Whether `answer` has more than the model was shown. `setting` is what it is told of the user.
pub fn is_invented(answer: &str, progress: &Progress, setting: &str) -> bool {
    let findings = progress.findings();
    let shown = format!("{findings} {} {setting}", progress.said).to_lowercase();
    if has_new_number(answer, &shown, &findings) {
        return true;
    }
    // A job, which starts with a note in brackets, may sum up what it has found, or stay silent. And a
    // model also searches for general knowledge, which it then has to give from its own.
    let is_general =
        findings.trim() == NO_HITS && !progress.language().is_personal(progress.message());
    if progress.message().starts_with('[') || is_general {
        return false;
    }
    // An answer in another language may translate what was found, and has capitals for more than names.
    let is_english = [Some(progress.language()), language::of(answer)]
        .iter()
        .flatten()
        .all(|own| own.name.is_empty());
    let is_new_name = |name: &str| !shown.contains(&name.to_lowercase());
    let has_only_searched = progress
        .steps()
        .iter()
        .all(|step| step.call.name == "memory_search");
    (is_english && names(answer).any(is_new_name))
        || (has_only_searched && has_other_owner(answer, progress, setting))
        || ((is_english || findings.trim() == NO_HITS) && has_no_source(answer, progress, setting))
}

/// Whether `reply`, for which nothing was looked up, tells the user of what is theirs with no source.
pub fn is_guess(reply: &str, progress: &Progress, setting: &str) -> bool {
    let language = progress.language();
    let is_personal = progress.is_question() && language.is_personal(progress.message());
    let Some(rest) = language.after_your(reply).filter(|_| is_personal) else {
        return false;
    };
    // "Your best bet" is advice. The fourth word is whole once a fifth has begun.
    let rest = words::split(&rest);
    let is_asked_for =
        rest.len() < 5 || words::shared(&rest[..4].join(" "), progress.message()) > 0;
    is_asked_for
        && (!recalls(reply, progress, setting) || has_other_owner(reply, progress, setting))
}

/// What the model was told of the user before this message.
fn known(progress: &Progress, setting: &str) -> String {
    let earlier = progress
        .said
        .trim_end()
        .strip_suffix(progress.message().trim_end());
    let (_, files) = setting.split_once("\n\n").unwrap_or_default();
    format!("{files} {} ", earlier.unwrap_or(""))
}

/// Whether `reply` has a word of that, which the message has not.
fn recalls(reply: &str, progress: &Progress, setting: &str) -> bool {
    let news = &words::stems(reply) - &words::stems(progress.message());
    !news.is_disjoint(&words::stems(&known(progress, setting)))
}

/// Whether it takes up the "mum's" of the message, where only someone else's birthday is known.
fn has_other_owner(reply: &str, progress: &Progress, setting: &str) -> bool {
    let (all, known) = (
        words::split(reply),
        known(progress, setting) + &progress.findings(),
    );
    let is_other = |pair: &[String]| {
        pair[1] == "s"
            && words::shared(&pair[0], progress.message()) > words::shared(&pair[0], &known)
    };
    !all.iter().any(|word| language::is_negation(word)) && all.windows(2).any(is_other)
}

fn line_count(findings: &str) -> usize {
    findings.lines().filter(|line| !line.is_empty()).count()
}

fn has_new_number(answer: &str, shown: &str, findings: &str) -> bool {
    let digits = shown.replace([',', '.'], "");
    let lines = line_count(findings);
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

/// Whether `sum` has a number that nobody gave, and leaves out one of the message's or follows a look-up.
pub fn swaps_a_number(sum: &str, progress: &Progress) -> bool {
    // A percentage becomes a fraction.
    let lacks_one_of = |text: &str, source: &str| {
        let is_missing =
            |word: &String| words::is_number(word) && !text.contains(word.trim_matches('0'));
        words::split(source).iter().any(is_missing)
    };
    (lacks_one_of(sum, progress.message()) || !progress.steps().is_empty())
        && lacks_one_of(&(progress.findings() + &progress.said), sum)
}

/// Whether `number` is in what was looked up, or is its count of lines.
pub fn was_found(number: &str, progress: &Progress) -> bool {
    let findings = progress.findings();
    let lines = line_count(&findings);
    number.parse::<f64>().is_ok()
        && lines > 0
        && (words::contains(&findings, number) || number.parse() == Ok(lines))
}

/// Whether `sum`, whose numbers can only be from a look-up, adds one that is not. A factor may be new,
/// as for an average.
pub fn is_made_up(sum: &str, progress: &Progress) -> bool {
    let given = words::split(&progress.findings());
    let is_given = |term: &str| {
        words::split(term)
            .iter()
            .any(|number| given.contains(number))
    };
    !given.is_empty()
        && !progress.said.contains(char::is_numeric)
        && !sum.trim_start_matches('-').split(['+', '-']).all(is_given)
}
