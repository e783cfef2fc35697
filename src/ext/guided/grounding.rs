//! Whether an answer says what was looked up. These checks go by its words, so a wrong fact can pass.

use peacrab::base::{MONTHS, WEEKDAYS};

use super::progress::{self, Progress};
use super::schema::file_names;
use super::verbs::{self, CHAT};
use super::{language, rows, wishes, words};

/// How `memory_search` says so.
const NO_HITS: &str = "Nothing in memory matches.";

/// Answers that need no word of the findings.
const COUNTS: &str = "yes none two three four five six seven eight nine ten";

/// Whether `answer` has more than the model was shown. `setting` is what it is told of the user.
pub fn is_invented(answer: &str, progress: &Progress, setting: &str) -> bool {
    let findings = progress.findings();
    let shown = format!("{findings} {} {setting}", progress.said).to_lowercase();
    if has_new_number(answer, &shown, &findings)
        || has_wrong_row(answer, progress, setting)
        || lacks_the_row(answer, progress)
        || (listing(progress).is_some()
            && file_names(answer)
                .any(|name| !shown.contains(&name.to_lowercase()) && !name.contains('/')))
    {
        return true;
    }
    // A job, which starts with a note in brackets, may sum up what it has found, or stay silent. And a
    // model also searches for general knowledge, which it then has to give from its own.
    let is_in_vain = findings.trim() == NO_HITS || progress.plan() == Some(CHAT);
    let is_personal = progress.language().is_personal(progress.message());
    let is_general =
        is_in_vain && !(is_personal && (progress.is_question() || findings.trim() == NO_HITS));
    if progress.message().starts_with('[') || is_general {
        return false;
    }
    if is_of_a_stranger(answer, progress, setting) {
        return true;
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
        || ((is_english || is_personal || findings.trim() == NO_HITS)
            && has_no_source(answer, progress, setting))
}

/// Whether it gives the value of a row that it does not name, where another row was asked for, or someone's
/// who has none.
fn has_wrong_row(answer: &str, progress: &Progress, setting: &str) -> bool {
    let (findings, question) = (progress.findings(), progress.message());
    let (said, asked) = (words::stems(answer), words::stems(question));
    let is_cited = |row: &rows::Row| {
        let value = words::stems(row.value);
        value.is_subset(&said) && !value.is_subset(&asked)
    };
    let is_named = |row: &rows::Row| !words::stems(row.name).is_disjoint(&(&said | &asked));
    let cited: Vec<_> = rows::all(&findings).filter(is_cited).collect();
    let is_table = rows::all(&findings).count() > 2;
    // "Theo's shoe size" is not mine.
    let is_anothers = |row: &rows::Row| {
        words::contains(row.name, "s")
            && asked.is_subset(&words::stems(row.name))
            && asked != words::stems(row.name)
    };
    if !cited.is_empty()
        && cited.iter().all(is_anothers)
        && progress.language().is_personal(question)
    {
        return true;
    }
    !cited.is_empty()
        && !cited.iter().any(is_named)
        && (rows::named_in(&findings, question).is_some()
            || (is_table && has_other_owner(answer, progress, setting)))
}

/// Whether a question names a row, and the answer has no word of the file beyond the question's.
fn lacks_the_row(answer: &str, progress: &Progress) -> bool {
    let (findings, language) = (progress.findings(), progress.language());
    let parts = wishes::parts(progress.wish(), language);
    let question = parts
        .into_iter()
        .find(|part| language.asks(part) && !language.seeks_advice(part));
    let row = question.and_then(|question| rows::named_in(&findings, question));
    let news = &words::stems(answer) - &words::stems(progress.message());
    let is_read = progress.steps().iter().all(|step| step.call.name == "read");

    is_read
        && !words::has_negation(answer)
        && row.is_some()
        && news.is_disjoint(&words::stems(&findings))
}

/// Whether it has a number that the model was not shown.
pub fn has_reckoned(answer: &str, progress: &Progress) -> bool {
    let findings = progress.findings();
    has_new_number(answer, &format!("{findings} {}", progress.said), &findings)
}

/// The sum of what was read, if the message may be about all of it.
pub fn total(progress: &Progress) -> Option<String> {
    let (findings, message) = (progress.findings(), progress.message());
    let has_title = words::shared(message, &names_read(progress)) > 0;
    let has_no_row =
        rows::named_in(&findings, message).is_none() && words::shared(message, &findings) > 0;
    rows::total(&findings).filter(|_| has_title || has_no_row)
}

/// What is in the folder that was listed, if that is all that has been done.
pub fn listing(progress: &Progress) -> Option<&str> {
    let [step] = progress.steps() else {
        return None;
    };
    verbs::of_call(&step.call).filter(|(verb, _)| verb.name == "list" && !step.failed)?;
    Some(step.result.trim_end())
}

/// The names of the files that were read for the message.
fn names_read(progress: &Progress) -> String {
    let paths: Vec<_> = progress
        .steps()
        .iter()
        .map(|step| progress::path(&step.call))
        .collect();
    paths.join(" ")
}

/// Whether `reply` starts as `wish` does, and has little else. A greeting may be said back.
pub fn starts_to_echo(reply: &str, wish: &str) -> bool {
    let (own, given) = (words::stems(reply), words::stems(wish));
    let opening = |text: &str| {
        words::split(text)
            .into_iter()
            .next()
            .unwrap_or_default()
            .chars()
            .take(4)
            .collect::<String>()
    };
    given.len() > 3
        && opening(wish).starts_with(&opening(reply))
        && 4 * (&own - &given).len() <= own.len() + 3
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
        && (!recalls(reply, progress, setting)
            || is_of_a_stranger(reply, progress, setting)
            || has_other_owner(reply, progress, setting))
}

/// Whether it answers a question about a relative of whom the model was shown nothing. It would take another's fact.
fn is_of_a_stranger(reply: &str, progress: &Progress, setting: &str) -> bool {
    let shown = format!(
        "{} {} {}",
        known(progress, setting),
        progress.findings(),
        names_read(progress)
    );
    let (language, question) = (progress.language(), progress.wish());
    language.asks(question)
        && language.lacks_a_relative(question, &shown)
        && !words::has_negation(reply)
}

/// What the model was told of the user before this message.
fn known(progress: &Progress, setting: &str) -> String {
    let earlier = progress
        .said
        .trim_end()
        .strip_suffix(progress.message().trim_end());
    let (_, files) = setting.split_once("\n\n").unwrap_or_default();
    format!("{files}\n{}\n", earlier.unwrap_or(""))
}

/// Whether `reply` has a word of that, which the message has not.
fn recalls(reply: &str, progress: &Progress, setting: &str) -> bool {
    let news = &words::stems(reply) - &words::stems(progress.message());
    // A date or a code must be that of what was asked for.
    let is_source = |line: &str| {
        let taken = &words::stems(line) & &news;
        let has_number = taken.iter().any(|stem| words::is_number(stem));
        !taken.is_empty() && (!has_number || words::shared(line, progress.message()) > 0)
    };
    known(progress, setting).lines().any(is_source)
}

/// Whether it takes up the "mum's" of the message, where only someone else's birthday is known.
fn has_other_owner(reply: &str, progress: &Progress, setting: &str) -> bool {
    let (all, known) = (
        words::split(reply),
        known(progress, setting) + &progress.findings() + &names_read(progress),
    );
    let is_other = |pair: &[String]| {
        pair[1] == "s"
            && words::shared(&pair[0], progress.message()) > words::shared(&pair[0], &known)
    };
    !words::has_negation(reply) && all.windows(2).any(is_other)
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
    // A file's name is no answer, and nor are the words of a question for a fact of the user's.
    let (language, message) = (progress.language(), progress.message());
    let mut idle = &words::stems(&names_read(progress)) - &words::stems(message);
    if language.asks(message) && language.is_personal(message) && !message.contains(" or ") {
        idle.extend(words::stems(message));
        // From a file with no word of the question, only a number or a whole value or line will do.
        if words::shared(message, &format!("{findings} {}", names_read(progress))) == 0 {
            let said = words::stems(answer);
            let values = rows::all(&findings)
                .map(|row| row.value)
                .chain(findings.lines());
            let whole: Vec<_> = values
                .map(words::stems)
                .filter(|value| value.is_subset(&said))
                .collect();
            let is_partial = |stem: &String| {
                !words::is_number(stem) && !whole.iter().any(|value| value.contains(stem))
            };
            idle.extend(words::stems(&findings).into_iter().filter(is_partial));
        }
    }
    !words::split(answer).iter().any(needs_none)
        && (!words::stems(answer).is_empty() || findings.trim() == NO_HITS)
        && words::stems(answer).is_disjoint(&(&words::stems(&findings) - &idle))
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

/// Whether `sum` has a number that nobody gave, and leaves out one of the message's or has both
/// those and a look-up's to choose from.
pub fn swaps_a_number(sum: &str, progress: &Progress) -> bool {
    let numbers = |text: &str| {
        let all = words::split(text)
            .into_iter()
            .filter(|word| words::is_number(word));
        all.map(|number| number.trim_matches('0').to_owned())
            .collect::<Vec<_>>()
    };
    let (own, message) = (numbers(sum), numbers(progress.message()));
    let mut given = numbers(&(progress.findings() + &progress.said));
    // A percentage becomes a fraction, of what is left or of the whole.
    for percent in words::split(progress.message())
        .iter()
        .filter_map(|word| word.parse::<u8>().ok())
    {
        let percent = i32::from(percent);
        given.extend(numbers(&format!("1 {} {}", 100 - percent, 100 + percent)));
    }
    let lacks_one_of = |these: &[String], those: &[String]| {
        those
            .iter()
            .any(|number| !these.iter().any(|own| own.contains(number.as_str())))
    };
    let mixes_sources = !progress.findings().is_empty() && progress.said.contains(char::is_numeric);
    (lacks_one_of(&own, &message) || mixes_sources) && lacks_one_of(&given, &own)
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
    let mut given = words::split(&progress.findings());
    let may_be = !given.is_empty() && !progress.said.contains(char::is_numeric);
    // Each may be added once.
    let is_given = |term: &str| {
        let numbers = words::split(term);
        let at = given.iter().position(|word| numbers.contains(word));
        at.map(|at| given.remove(at)).is_some()
    };
    may_be && !sum.trim_start_matches('-').split(['+', '-']).all(is_given)
}
