//! Outside text is what no person here has written: a page, a mail, a document. A model may obey it.
//! This file says which messages owe something to it, and which words are a speaker's own.

use std::collections::HashSet;

use super::transcript::{History, Item};
use crate::base::{Assistant, Block, text_of, typed_words};
use crate::limits::{ECHO_WORDS, OWN_WORDS_MESSAGES};

/// Words by which a model turns what it was told into a note, and that say nothing by themselves.
const FILLERS: &str = "a an the s i m me my mine you your user he she his her they their them we our it its is are am was be \
    has have to of that and at on in about name named called remind reminder note fact prefer like \
    我 你 他 她 用 户 的 是 了 提 醒";
const NEGATIONS: &str =
    "no not never t nor dont without nicht kein keine nie ne pas jamais nunca non 不 别 没 勿";

/// In lower case, and without a plural's or a verb's last `s`. Scripts without spaces give a word for each character.
fn words_in(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.to_lowercase().chars() {
        match c {
            '\u{2e80}'.. if c.is_alphanumeric() => spaced.extend([' ', c, ' ']),
            _ if c.is_alphanumeric() => spaced.push(c),
            _ => spaced.push(' '),
        }
    }
    let stem = |word: &str| {
        word.strip_suffix('s')
            .filter(|stem| stem.len() > 2)
            .unwrap_or(word)
            .to_owned()
    };
    spaced.split_whitespace().map(stem).collect()
}

/// Whether `line` says nothing that one of the latest sentences of a person does not. Outside text can
/// then at most choose among that sentence's words.
pub fn is_own_words(messages: &[Item], line: &str) -> bool {
    let (fillers, negations) = (words_in(FILLERS), words_in(NEGATIONS));
    let is_date = |word: &&str| {
        word.trim_matches(['(', ')', '[', ']', ':', '.', ','])
            .parse::<jiff::civil::Date>()
            .is_ok()
    };
    let mut wanted = words_in(
        &line
            .split_whitespace()
            .filter(|word| !is_date(word))
            .collect::<Vec<_>>()
            .join(" "),
    );
    wanted.retain(|word| !fillers.contains(word));
    let typed = messages
        .iter()
        .rev()
        .filter_map(|item| typed_words(&item.message))
        .take(OWN_WORDS_MESSAGES);
    let mut sentences = typed
        .flat_map(|text| text.split(['\n', '。', '！', '？']))
        .flat_map(|line| line.split(". "));
    let is_negative = |words: &[String]| words.iter().any(|word| negations.contains(word));
    // What is no word could still spell something, seen or unseen.
    let marks = || line.chars().filter(|c| !c.is_alphanumeric() && *c != ' ');
    let is_usual = |c: char| c.is_ascii_punctuation() || "’‘“”–—…，。：、！？（）".contains(c);
    let is_plain = |sentence: &str| {
        marks().all(|c| is_usual(c) || sentence.contains(c))
            && marks().count() <= sentence.len() / 4 + 12
    };
    (wanted.is_empty() && is_plain(""))
        || sentences.any(|sentence| {
            // "Don't forget that…" negates nothing.
            let said = words_in(&sentence.to_lowercase().replace("t forget", " "));
            let is_said = |word: &String| {
                said.contains(word)
                    || negations.contains(word)
                    || ["do", "doe", "doesn"].contains(&word.as_str())
            };
            is_plain(sentence)
                && wanted.iter().all(is_said)
                && is_negative(&wanted) == is_negative(&said)
        })
}

/// Whether a reply repeats outside text that the model can see, and would so carry it on.
pub(super) fn is_echo(history: &History, reply: &Assistant) -> bool {
    if !history.has_outside_text() {
        return false;
    }
    let calls = reply.content.iter().filter_map(Block::as_call);
    let written = calls.fold(text_of(&reply.content).into_owned(), |all, call| {
        format!("{all} {}", call.arguments).replace("\\n", " ")
    });
    let own = words_in(&written);
    let runs: HashSet<&[String]> = own.windows(ECHO_WORDS).collect();
    let summary = history
        .compaction
        .as_ref()
        .and_then(|own| own.parts().1)
        .map(Into::into);
    let outside = history
        .items
        .iter()
        .rev()
        .filter(|item| item.is_outside)
        .map(|item| text_of(item.message.content()));
    !runs.is_empty()
        && outside.chain(summary).any(|text| {
            words_in(&text)
                .windows(ECHO_WORDS)
                .any(|run| runs.contains(run))
        })
}
