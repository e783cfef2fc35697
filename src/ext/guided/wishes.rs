//! A message with several wishes. A small model meets one and stops, or else never stops. So the message
//! is cut at its conjunctions, and the model is asked again only for a part that nothing has dealt with.

use super::language::{self, Language};
use super::limits::GUIDED_RESTATED_BYTES;
use super::progress::{Progress, Step};
use super::verbs::{self, ANSWER};
use super::words;

const QUESTION_MARKS: [char; 2] = ['?', '？'];

/// Without the lines in brackets that lead it, which are peacrab's own.
fn body(mut message: &str) -> &str {
    while message.starts_with('[') {
        message = message.split_once('\n').map_or("", |(_, rest)| rest);
    }
    message.trim_start()
}

fn joints(language: &Language) -> impl Iterator<Item = &str> {
    let own = language.joints.split('|');
    own.chain(language::english().joints.split('|'))
}

/// The parts of a message that have a word of weight. A long message is one part.
pub fn parts<'a>(message: &'a str, language: &Language) -> Vec<&'a str> {
    let message = body(message);
    if message.len() > GUIDED_RESTATED_BYTES {
        return vec![message];
    }
    let parts = clauses(message, language, &["?", "？", ";", "；"]).into_iter();
    let parts = parts.map(|(_, part)| part.trim());
    parts
        .filter(|part| !part.starts_with('[') && !words::stems(part).is_empty())
        .collect()
}

/// `message`, cut before each conjunction and after each of `marks`, with the offset of each piece.
pub fn clauses<'a>(message: &'a str, language: &Language, marks: &[&str]) -> Vec<(usize, &'a str)> {
    let lower = message.to_ascii_lowercase();
    let before_joints =
        joints(language).flat_map(|joint| lower.match_indices(joint).map(|(at, _)| at));
    let after_marks = marks.iter().flat_map(|mark| message.match_indices(mark));
    let after_marks = after_marks.map(|(at, mark)| at + mark.trim_end().len());
    let mut cuts: Vec<_> = before_joints
        .chain(after_marks)
        .chain([0, message.len()])
        .collect();
    cuts.sort_unstable();
    cuts.dedup();
    let pieces = cuts.windows(2);
    pieces
        .filter_map(|cut| Some((cut[0], message.get(cut[0]..cut[1])?)))
        .collect()
}

pub fn without_joints<'a>(clause: &'a str, language: &Language) -> &'a str {
    let (clause, lower) = (clause.trim(), clause.trim().to_ascii_lowercase());
    let joint = joints(language)
        .map(str::trim_start)
        .find(|joint| lower.starts_with(joint));
    joint
        .and_then(|joint| clause.get(joint.len()..))
        .unwrap_or(clause)
}

/// What is left of `requests` when each of `deeds` has dealt with the one whose turn it was. The first
/// `changes` of them are steps, and the others replies.
pub fn left_in_turn<'a>(
    requests: &[&'a str],
    language: &Language,
    deeds: &[String],
    changes: usize,
) -> Vec<&'a str> {
    let (mut waiting, mut begun) = (requests.iter().copied().peekable(), Vec::new());
    let mut last = "";
    for (at, deed) in deeds.iter().enumerate() {
        if begun.is_empty() {
            // Moving an item takes two steps.
            let is_for_last = |next: &&str| {
                at < changes && words::shared(deed, last) > 1 && words::shared(deed, next) == 0
            };
            let Some(request) = waiting.next_if(|next| !is_for_last(next)) else {
                continue;
            };
            // Only a list takes its items one at a time.
            (last, begun) = match language::speaks_of_a_file(request) {
                true => (request, parts(request, language)),
                false => (request, vec![request]),
            };
        }
        begun = left(begun, std::slice::from_ref(deed));
    }
    begun.into_iter().chain(waiting).collect()
}

/// The parts that are left when each of `deeds` has dealt with the one that is most like it, and with
/// any other of which it has more than half of the words.
pub fn left<'a>(mut parts: Vec<&'a str>, deeds: &[String]) -> Vec<&'a str> {
    for deed in deeds {
        // Of equals, this takes the first.
        let likest = (0..parts.len())
            .rev()
            .max_by_key(|&at| words::shared(parts[at], deed));
        likest.map(|at| parts.remove(at));
    }
    parts.retain(|part| {
        let is_in = |deed: &String| 2 * words::shared(part, deed) > words::stems(part).len();
        !deeds.iter().any(is_in)
    });
    parts
}

/// A wish that is left after `replies`. Words may meet several parts at once, so it must clearly stand apart.
pub fn after<'a>(progress: &'a Progress, replies: &[String]) -> Option<&'a str> {
    let (last, earlier) = replies.split_last()?;
    if progress.has_several_requests() {
        return progress.wishes_left(replies).first().copied();
    }
    // Of the files that were read for several questions, the first was for the first.
    let mut looks: Vec<_> = progress.steps().iter().map(Step::deed).collect();
    looks.truncate(progress.steps().len() - progress.looks().len().saturating_sub(1));
    let left_by = |deed: String| progress.wishes_left(&[earlier, &[deed]].concat());
    let unanswered = left_by(format!("{} {last}", looks.join(" ")));
    // Words can answer a question. An order is not met by being said back.
    let mut orders = left_by(looks.join(" "));
    orders.retain(|wish| names_a_change(wish) || wish.contains(char::is_numeric));
    orders.retain(|wish| !progress.language().asks(wish));
    let mut left = unanswered.into_iter().chain(orders);
    left.find(|wish| !is_first(progress, wish) && stands_apart(progress, wish, last))
}

fn stands_apart(progress: &Progress, wish: &str, reply: &str) -> bool {
    let language = progress.language();
    let (before, _) = progress.message().rsplit_once(wish).unwrap_or_default();
    let (has_mark, follows_mark) = (
        wish.contains(QUESTION_MARKS),
        before.contains(QUESTION_MARKS),
    );
    if reply.starts_with(&language.sum) {
        // The numbers often come first, and then the question that the sum has answered.
        let is_new = match has_mark || language.asks(wish) {
            true => follows_mark || language.asks(before),
            false => is_order(wish, language),
        };
        let is_in_sum = |stem: &String| words::is_number(stem) && reply.contains(stem.as_str());
        return is_new && !words::stems(wish).iter().any(is_in_sum);
    }
    let is_brief = progress.speech() == Some(ANSWER) || reply.ends_with(&language.cannot);
    language.asks(wish)
        || (has_mark && follows_mark)
        || (is_order(wish, language) && (follows_mark || is_brief))
}

/// Whether `part` asks for something. A sentence that follows a question mostly gives its reason.
fn is_order(part: &str, language: &Language) -> bool {
    let lower = part.to_lowercase();
    let is_joined = joints(language).any(|joint| lower.starts_with(joint.trim_start()));
    names_a_change(part)
        || (words::stems(part).len() > 2 && (is_joined || part.contains(char::is_numeric)))
}

/// Whether one of its first words is the name of an action that changes something.
fn names_a_change(part: &str) -> bool {
    words::split(part)
        .iter()
        .take(4)
        .any(|word| is_a_change(word))
}

pub fn is_a_change(word: &str) -> bool {
    verbs::named(word).is_some_and(|verb| matches!(verb.tool, "write" | "edit" | "cron"))
}

fn is_first(progress: &Progress, wish: &str) -> bool {
    body(progress.message()).starts_with(wish)
}

/// Whether the user must be told that nothing came of `wish`. They need not where it may only lead up to
/// the next, or go on with a list that was taken whole, or have been met by words.
pub fn is_missed(progress: &Progress, wish: &str, has_replied: bool) -> bool {
    let mut all = words::split(wish).into_iter();
    let lead = all
        .find(|word| !words::stems(word).is_empty())
        .unwrap_or_default();
    let is_taken = |step: &Step| words::contains(&step.deed(), &lead);
    let follows_change = !has_replied && progress.steps().last().is_some_and(Step::is_change);
    let is_untouched = follows_change && !progress.steps().iter().any(is_taken);
    let is_a_request = progress.requests().contains(&wish);
    !is_first(progress, wish) && (is_a_request || names_a_change(wish) || is_untouched)
}
