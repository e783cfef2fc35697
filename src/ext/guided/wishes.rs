//! A message with several wishes. A small model meets one and stops, or else never stops. So the message
//! is cut at its conjunctions, and the model is asked again only for a part that nothing has dealt with.

use super::language::{self, Language};
use super::limits::GUIDED_RESTATED_BYTES;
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
