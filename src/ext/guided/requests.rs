//! A message with several requests that each stand on their own, such as a question and a reminder. A small
//! model that sees them all meets one, or mixes them, so it is given one at a time.

use super::language::{self, Language};
use super::limits::GUIDED_RESTATED_BYTES;
use super::{schema, when, wishes, words};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Question,
    Reminder,
    Fact,
    /// An order that says which list it is for.
    ListChange,
    Change,
    /// It speaks of a list, and has no word that orders.
    AboutList,
}

/// The requests of `message`. It is one, unless at least two of its clauses clearly ask for something.
pub fn of<'a>(message: &'a str, language: &Language) -> Vec<&'a str> {
    // A line in brackets after it names the sender. One before it starts a job's prompt.
    let (whole, message) = (
        message,
        message.split_once("\n[").map_or(message, |(own, _)| own),
    );
    // What names a file is mostly one job in several steps, and a later clause may take back an earlier one.
    let is_plain = message.len() <= GUIDED_RESTATED_BYTES
        && !message.contains(['\n', '[', '"', '“', '`'])
        && whole.lines().count() <= 2
        && schema::file_names(message).next().is_none()
        && !language.retracts(message, "");
    if !is_plain {
        return vec![whole];
    }
    let marks = [". ", "! ", "? ", "; ", ", ", "。", "！", "？", "；", "，"];
    let mut starts = vec![0];
    // The last clause that asks for something, and where the sentence after it begins.
    let (mut last, mut next) = (None, None);
    let (mut follows_comma, mut has_reminder) = (false, false);
    for (at, clause) in wishes::clauses(message, language, &marks) {
        if last.is_some() && !follows_comma {
            next = next.or(Some(at));
        }
        // "My sister, who lives in Leeds".
        let is_relative = |kind: &Kind| {
            *kind == Kind::Question
                && follows_comma
                && !clause.contains(['?', '？'])
                && wishes::without_joints(clause, language) == clause.trim()
        };
        if let Some(kind) = kind_of(clause, language).filter(|kind| !is_relative(kind)) {
            has_reminder |= kind == Kind::Reminder;
            // "Who wrote it, and when?"
            let is_follow_up = (last, kind) == (Some(Kind::Question), Kind::Question)
                && words::stems(clause).len() < 2;
            if last.is_some_and(|last| stands_after(kind, last, follows_comma)) && !is_follow_up {
                starts.push(next.unwrap_or(at));
            }
            (last, next) = (Some(kind), None);
        }
        follows_comma = clause.trim_end().ends_with([',', '，']);
    }
    // The time of a reminder may be in another clause.
    if starts.len() == 1 || (when::has_clock_time(message) && !has_reminder) {
        return vec![whole];
    }
    starts.push(message.len());
    let requests = starts
        .windows(2)
        .filter_map(|cut| message.get(cut[0]..cut[1]));
    requests
        .map(|request| request.trim().trim_matches([',', '，']))
        .collect()
}

fn kind_of(clause: &str, language: &Language) -> Option<Kind> {
    let clause = wishes::without_joints(clause, language);
    let has_list = language::speaks_of_a_file(clause);
    Some(match () {
        _ if words::stems(clause).is_empty() => return None,
        _ if when::has_clock_time(clause) && language::is_for_the_speaker(clause) => Kind::Reminder,
        _ if language.opens_with_a_question(clause) => Kind::Question,
        _ if clause.contains(words::is_unspaced) && language.asks(clause) && !has_list => {
            Kind::Question
        }
        _ if language.asks_to_keep(clause) => Kind::Fact,
        _ if language.asks_to_change(clause) && has_list => Kind::ListChange,
        _ if language.asks_to_change(clause) => Kind::Change,
        _ => (has_list && words::stems(clause).len() > 2).then_some(Kind::AboutList)?,
    })
}

/// Whether a clause is a request of its own after one of the kind `last`.
fn stands_after(kind: Kind, last: Kind, follows_comma: bool) -> bool {
    match (last, kind) {
        // "Remind me at 5 to call and put the bins out", "remember to go and add it up".
        (Kind::Reminder | Kind::Fact, Kind::Change | Kind::AboutList) => false,
        // "Put milk and two eggs on the list", "milk is not on the list. Add it".
        (Kind::Change, Kind::AboutList) | (Kind::AboutList, Kind::Change | Kind::ListChange) => {
            false
        }
        // "When you have a moment, add milk".
        (Kind::Question | Kind::AboutList, _) => !follows_comma,
        _ => true,
    }
}
