//! A query's words, and finding them in text at nearly the speed of reading it.

use super::accents;
use super::limits::SEARCH_TERMS;
use super::stem::{stem, stems};

/// Words that say what kind of question it is, and not what it is about.
const STOP_WORDS: &str = "a about after again ago all am an and any are as at be been before being both but by can could did discuss \
    discussed do does doing for from had has have he her hers him his how i if in into is it its kind me mention mentioned my of on or our \
    s said say she should so some t talk talked tell than that the their them then there these they this those to told type us was we were \
    what when where which who whom whose why will with would you your";

/// A form of the word counts this much. A longer word that starts with it counts 1.
pub const WHOLE: u8 = 3;

/// How much of each term a passage has.
pub type TermCounts = [u8; SEARCH_TERMS];

const SIEVE_BITS: u32 = 16;

pub struct Terms {
    /// Each stem, with the number of its term.
    stems: Vec<(String, usize)>,
    pub count: usize,
    /// Text is sampled every so many bytes. No stem is too short to hold a whole sample.
    stride: usize,
    /// By the hash of three bytes: a bit for each place in a stem at which they may stand.
    sieve: Box<[u8; 1 << SIEVE_BITS]>,
}

/// Scripts that are written without spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

fn is_letter(c: char) -> bool {
    // A mark of accent is part of its word.
    (c.is_alphanumeric() || ('\u{300}'..='\u{36f}').contains(&c)) && !is_unspaced(c)
}

/// An accent shows that a word is not English, so its ending is also cut by length.
fn plain_stems(word: &str) -> Vec<String> {
    let mut all = stems(&accents::without(word));
    all.push(accents::without(stem(word)));
    all.retain(|stem| !stem.is_empty());
    all
}

/// Of the three lowest bytes, in either case of ASCII.
#[inline(always)]
fn hash(bytes: u32) -> usize {
    (((bytes << 8) | 0x2020_2000).wrapping_mul(0x9e37_79b1) >> (32 - SIEVE_BITS)) as usize
}

impl Terms {
    /// The words of a query in lower case; and for unspaced scripts, each pair of characters and each one.
    /// With `may_be_none`, a query of stop words has no terms.
    pub fn of(query: &str, may_be_none: bool) -> Terms {
        let words: Vec<_> = query
            .split(|c| !is_letter(c))
            .filter(|word| word.contains(char::is_alphanumeric))
            .collect();
        let keywords = words
            .iter()
            .filter(|word| !STOP_WORDS.split_whitespace().any(|stop| stop == **word));
        let mut groups: Vec<Vec<String>> = keywords.map(|word| plain_stems(word)).collect();
        let chars: Vec<char> = query.chars().collect();
        let runs = chars
            .windows(2)
            .chain(chars.windows(1))
            .filter(|run| run.iter().copied().all(is_unspaced));
        groups.extend(runs.map(|run| vec![String::from_iter(run)]));
        if groups.is_empty() && !may_be_none {
            groups = words.iter().map(|word| plain_stems(word)).collect();
        }
        let shortest = groups
            .iter()
            .flatten()
            .map(String::len)
            .min()
            .unwrap_or(usize::MAX);
        let stride = shortest.saturating_sub(2).clamp(1, 8);
        let mut terms = Terms {
            stems: Vec::new(),
            count: 0,
            stride,
            sieve: Box::new([0; 1 << SIEVE_BITS]),
        };
        for group in groups {
            if terms.count < SEARCH_TERMS
                && !terms.stems.iter().any(|(known, _)| *known == group[0])
            {
                group.into_iter().for_each(|stem| terms.add(stem));
                terms.count += 1;
            }
        }
        terms
    }

    fn add(&mut self, stem: String) {
        let mut letters = stem.chars();
        let capitalised = letters
            .next()
            .into_iter()
            .flat_map(char::to_uppercase)
            .chain(letters)
            .collect();
        for form in [&stem, &stem.to_uppercase(), &capitalised] {
            for place in 0..self.stride.min(form.len()) {
                let known = &form.as_bytes()[place..form.len().min(place + 3)];
                let start = known
                    .iter()
                    .rfold(0, |start, byte| start << 8 | u32::from(*byte));
                // Anything may follow a short one.
                for rest in 0..1 << (8 * (3 - known.len())) {
                    self.sieve[hash(start | rest << (8 * known.len()))] |= 1 << place;
                }
            }
        }
        if !self.stems.contains(&(stem.clone(), self.count)) {
            self.stems.push((stem, self.count));
        }
    }

    /// Calls `found` with the term, the place and the weight of each match. `text` may be a JSON string's inside.
    /// Places are counted in the text without its accents.
    pub fn each(&self, text: &[u8], found: &mut dyn FnMut(usize, usize, u8)) {
        let text = &*accents::without_in(text);
        let (sieve, stride, mut at) = (&*self.sieve, self.stride, 0);
        // All that is searched passes through here, in a build that is optimised for size: it calls nothing.
        while at + 3 <= text.len() {
            let places = sieve
                [hash(text[at] as u32 | (text[at + 1] as u32) << 8 | (text[at + 2] as u32) << 16)];
            if places != 0 {
                for place in (0..stride.min(at + 1)).filter(|place| places >> place & 1 == 1) {
                    self.examine(text, at - place, found);
                }
            }
            at += stride;
        }
        for start in (at + 1).saturating_sub(stride)..text.len() {
            self.examine(text, start, found);
        }
    }

    #[inline(never)]
    fn examine(&self, text: &[u8], at: usize, found: &mut dyn FnMut(usize, usize, u8)) {
        let (before, rest) = text.split_at(at);
        let is_mid_word = match before {
            [.., b'\\', b'n' | b't' | b'r'] | [] => false,
            [.., last] if last.is_ascii() => last.is_ascii_alphanumeric(),
            _ => String::from_utf8_lossy(&before[at.saturating_sub(4)..]).ends_with(is_letter),
        };
        if is_mid_word && rest[0].is_ascii() {
            return;
        }
        let mut word = None;
        for (own, term) in &self.stems {
            let Some(start) = rest.get(..own.len()) else {
                continue;
            };
            if own.is_ascii() && !start.eq_ignore_ascii_case(own.as_bytes()) {
                continue;
            }
            if own.starts_with(is_unspaced) {
                if start == own.as_bytes() {
                    found(*term, at, WHOLE);
                }
            } else if !is_mid_word {
                let word: &String = word.get_or_insert_with(|| word_at(rest));
                if word == own || stem(word) == own {
                    found(*term, at, WHOLE);
                } else if own.len() >= 4 && word.starts_with(own.as_str()) {
                    found(*term, at, 1);
                }
            }
        }
    }

    pub fn add_up(&self, text: &[u8], counts: &mut TermCounts) {
        self.each(text, &mut |term, _, weight| {
            counts[term] = counts[term].saturating_add(weight)
        });
    }
}

fn word_at(text: &[u8]) -> String {
    let text = &text[..text.len().min(64)];
    let plain = text
        .iter()
        .position(|byte| !byte.is_ascii_alphanumeric())
        .unwrap_or(text.len());
    if text.get(plain).is_none_or(u8::is_ascii) {
        return String::from_utf8_lossy(&text[..plain]).to_ascii_lowercase();
    }
    String::from_utf8_lossy(text)
        .split(|c| !is_letter(c))
        .next()
        .unwrap_or("")
        .to_lowercase()
}
