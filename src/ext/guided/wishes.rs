//! A message with several wishes. A small model meets one and stops, or else never stops. So the message
//! is cut at its conjunctions, and the model is asked again only for a part that nothing has dealt with.

use super::language::{self, Language};
use super::limits::GUIDED_RESTATED_BYTES;
use super::progress::{self, Progress};
use super::verbs::{self, ANSWER};
use super::words;

/// The parts of a message that have a word of weight. A long message is one part.
pub fn parts<'a>(message: &'a str, language: &Language) -> Vec<&'a str> {
    if message.len() > GUIDED_RESTATED_BYTES {
        return vec![message];
    }
    let lower = message.to_ascii_lowercase();
    let joints = language
        .joints
        .split('|')
        .chain(language::english().joints.split('|'));
    let before_joints = joints.flat_map(|joint| lower.match_indices(joint).map(|(at, _)| at));
    let after_marks = message
        .match_indices(['?', '？', ';', '；'])
        .map(|(at, mark)| at + mark.len());
    let mut cuts: Vec<_> = before_joints
        .chain(after_marks)
        .chain([0, message.len()])
        .collect();
    cuts.sort_unstable();
    let parts = cuts
        .windows(2)
        .filter_map(|cut| message.get(cut[0]..cut[1]));
    // A line in brackets is peacrab's own.
    let parts = parts.map(str::trim).filter(|part| !part.starts_with('['));
    parts
        .filter(|part| !words::stems(part).is_empty())
        .collect()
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

/// Whether `wish` is not the start of the message.
pub fn is_later(progress: &Progress, wish: &str) -> bool {
    !progress.message().trim_start().starts_with(wish)
}

/// Whether `part` asks for something. A sentence that follows a question mostly gives its reason.
fn is_order(part: &str, language: &Language) -> bool {
    let lower = part.to_lowercase();
    let is_joined = language.joints.split('|').any(|joint| {
        lower
            .trim_start_matches([' ', '，'])
            .starts_with(joint.trim_start_matches([' ', '，']))
    });
    let all = words::split(part);
    let names_action = all.iter().take(3).any(|word| verbs::named(word).is_some());
    words::stems(part).len() > 2
        && (is_joined || names_action || all.iter().any(|word| words::is_number(word)))
}

/// A wish that is left after `replies`. Words may meet several parts at once, so it must clearly stand apart.
pub fn after<'a>(progress: &'a Progress, replies: &[String]) -> Option<&'a str> {
    let (language, (last, earlier)) = (progress.language(), replies.split_last()?);
    let looks = progress
        .steps()
        .iter()
        .map(|step| progress::values(&step.call));
    let looks = looks.collect::<Vec<_>>().join(" ");
    let stands_apart = |wish: &&str| {
        let (before, _) = progress.message().rsplit_once(*wish).unwrap_or_default();
        let follows_question = before.trim_end().ends_with(['?', '？']);

        if last.starts_with(&language.sum) {
            // The numbers often come first, and then the question that the sum has answered.
            let is_in_sum = |stem: &String| words::is_number(stem) && last.contains(stem.as_str());
            let has_asked = before.contains(['?', '？'])
                || parts(before, language)
                    .iter()
                    .any(|part| language.asks(part));
            let asks = language.asks(wish) || wish.contains(['?', '？']);
            let is_new = if asks {
                has_asked
            } else {
                is_order(wish, language)
            };
            return is_new && !words::stems(wish).iter().any(is_in_sum);
        }
        if language.asks(wish) {
            return true;
        }
        if wish.contains(['?', '？']) {
            return follows_question;
        }
        let is_brief = progress.speech() == Some(ANSWER) || last.ends_with(&language.cannot);
        is_order(wish, language) && (before.contains(['?', '？']) || is_brief)
    };
    // Words can answer a question. An order is not met by being said back.
    let unanswered = progress.wishes_left(&[earlier, &[format!("{looks} {last}")]].concat());
    let mut orders = progress.wishes_left(&[earlier, &[looks]].concat());
    orders.retain(|wish| {
        !language.asks(wish) && language.has_time(wish) && !last.starts_with(&language.sum)
    });
    let left = unanswered.into_iter().chain(orders);
    left.filter(|wish| is_later(progress, wish))
        .find(stands_apart)
}
