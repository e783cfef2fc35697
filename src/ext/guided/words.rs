//! Comparing texts by their words, in any language.

use std::collections::BTreeSet;
use std::ops::Range;

use super::language;

/// The letters that two forms of a word are taken to share.
const STEM_LETTERS: usize = 4;

/// Chinese and Japanese have no spaces, so each of their characters counts as a word.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// In lower case. A number is a word of its own, so that `5pm` has `5`.
pub fn split(text: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for letter in text.to_lowercase().chars() {
        let continues = last.is_alphanumeric()
            && last.is_numeric() == letter.is_numeric()
            && !is_unspaced(last)
            && !is_unspaced(letter);
        match words.last_mut() {
            _ if !letter.is_alphanumeric() => {}
            Some(word) if continues => word.push(letter),
            _ => words.push(letter.into()),
        }
        last = letter;
    }
    words
}

pub fn is_number(word: &str) -> bool {
    word.starts_with(char::is_numeric)
}

/// The words that carry a text's meaning, without the `s` of a plural.
pub fn weighty(text: &str) -> BTreeSet<String> {
    let is_weighty = |word: &String| {
        is_number(word)
            || (word.starts_with(is_unspaced) || word.chars().count() > 1)
                && !language::is_common(word)
    };
    let words = split(text).into_iter().filter(is_weighty);
    words
        .map(|word| word.trim_end_matches('s').into())
        .collect()
}

/// The same words, each as the start that its other forms share.
pub fn stems(text: &str) -> BTreeSet<String> {
    let stem = |word: String| match is_number(&word) {
        true => word,
        false => word.chars().take(STEM_LETTERS).collect(),
    };
    weighty(text).into_iter().map(stem).collect()
}

/// Each run of up to `most` words of `text`, as it is written there, that starts and ends with one of weight.
pub fn runs(text: &str, most: usize) -> Vec<&str> {
    let mut bounds: Vec<Range<usize>> = Vec::new();
    let mut last = ' ';
    for (at, letter) in text.char_indices() {
        let end = at + letter.len_utf8();
        match bounds.last_mut() {
            _ if !letter.is_alphanumeric() => {}
            Some(word) if last.is_alphanumeric() && !is_unspaced(last) && !is_unspaced(letter) => {
                word.end = end
            }
            _ => bounds.push(at..end),
        }
        last = letter;
    }
    bounds.retain(|word| {
        text.get(word.clone())
            .is_some_and(|word| !weighty(word).is_empty())
    });
    let from = |at: usize| {
        let start = bounds[at].start;
        bounds[at..]
            .iter()
            .take(most)
            .filter_map(move |word| text.get(start..word.end))
    };
    (0..bounds.len()).flat_map(from).collect()
}

/// `text`, if it is a copy of words in `source` but for one, with the word that was meant: the only one
/// there that `text` lacks, starts alike and is about as long.
pub fn as_spelled(text: &str, source: &str) -> Option<String> {
    let (own, given) = (weighty(text), weighty(source));
    let is_among = |word: &str, all: &BTreeSet<String>| weighty(word).is_subset(all);
    let mut strange = runs(text, 1)
        .into_iter()
        .filter(|word| !is_among(word, &given));
    let wrong = strange
        .next()
        .filter(|word| strange.next().is_none() && !word.contains(char::is_numeric))?;
    let is_alike = |word: &&str| {
        let length = word.chars().count();
        length > 3
            && length.abs_diff(wrong.chars().count()) <= 1
            && word
                .to_lowercase()
                .chars()
                .take(2)
                .eq(wrong.to_lowercase().chars().take(2))
    };
    let meant = runs(source, 1)
        .into_iter()
        .filter(|word| !is_among(word, &own));
    let mut meant: BTreeSet<_> = meant.filter(is_alike).collect();
    let right = meant
        .pop_first()
        .filter(|_| meant.is_empty() && text.matches(wrong).count() == 1)?;
    Some(text.replace(wrong, right))
}

/// Whether `text` has `part` as whole words.
pub fn contains(text: &str, part: &str) -> bool {
    let part = split(part);
    part.is_empty() || split(text).windows(part.len()).any(|words| words == part)
}

pub fn has_negation(text: &str) -> bool {
    split(text).iter().any(|word| language::is_negation(word))
}

/// Whether `fact` has left out a negation that `message` has just before one of its words.
pub fn drops_negation(fact: &str, message: &str) -> bool {
    let mut words = split(message);
    // An article may stand between them.
    words.retain(|word| word.len() > 2 || language::is_negation(word));
    let negates = |pair: &[String]| language::is_negation(&pair[0]) && shared(&pair[1], fact) > 0;
    !has_negation(fact) && words.windows(2).any(negates)
}

/// How many stems of `text` are in `other` too.
pub fn shared(text: &str, other: &str) -> usize {
    stems(text).intersection(&stems(other)).count()
}

/// The item whose text is most like `wanted`, if it shares more than half of the stems of either. A tie
/// goes to the last.
pub fn nearest<'a, T>(wanted: &str, items: &'a [T], text: impl Fn(&T) -> &str) -> Option<&'a T> {
    let likeness = |item: &&T| {
        let is_same = split(text(item)) == split(wanted);
        (is_same, shared(wanted, text(item)))
    };
    let best = items.iter().max_by_key(likeness)?;
    let (is_same, shared) = likeness(&best);
    let fewest = stems(wanted).len().min(stems(text(best)).len());
    (is_same || 2 * shared > fewest).then_some(best)
}
