//! The best passages so far. How rare a word is shows only at the end, so many more are kept than are wanted.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use peacrab::base::{Millis, SessionKey};

use super::limits::{SEARCH_CANDIDATES, SEARCH_TERMS};
use super::terms::{TermCounts, WHOLE};

/// How much a word counts for the messages before and after its own: an answer is often sought by the
/// words of its question.
const NEIGHBOUR_WEIGHT: f32 = 0.45;
/// How much more a passage counts if it is from the days that were asked for.
const PERIOD_BOOST: f32 = 2.5;

pub struct Source {
    pub path: PathBuf,
    /// `None` for a note.
    pub session: Option<SessionKey>,
    /// A note's date, or when the file last changed.
    pub at: Millis,
}

#[derive(Clone, Copy, Default)]
pub struct Passage {
    pub offset: u64,
    /// The length of its text.
    pub bytes: u32,
    /// In a note, the number of its first line.
    pub line: u32,
    pub counts: TermCounts,
    pub is_in_period: bool,
}

pub struct Candidate {
    pub source: Rc<Source>,
    pub own: Passage,
    /// Where the messages before and after it start.
    pub around: [Option<u64>; 2],
    nearby: TermCounts,
    score: f32,
}

#[derive(Default)]
pub struct Ranking {
    terms: usize,
    passages: u64,
    bytes: u64,
    /// The number of passages that hold each term.
    frequency: [u32; SEARCH_TERMS],
    pub rarity: [f32; SEARCH_TERMS],
    best: Vec<Candidate>,
    /// The score of the worst that has been kept, once any has been dropped.
    threshold: f32,
    /// Of each session, only the best message that itself matches is kept.
    pub is_by_session: bool,
}

/// Within 0.09, and without linking all of libm.
fn log2(number: f32) -> f32 {
    number.to_bits() as f32 / (1 << 23) as f32 - 127.0
}

impl Ranking {
    pub fn new(terms: usize) -> Ranking {
        Ranking {
            terms,
            ..Ranking::default()
        }
    }

    pub fn consider(&mut self, source: &Rc<Source>, own: &Passage, around: [Option<&Passage>; 2]) {
        (self.passages, self.bytes) = (self.passages + 1, self.bytes + u64::from(own.bytes));
        let mut nearby = around[0].map_or(TermCounts::default(), |before| before.counts);
        if own.counts == TermCounts::default()
            && nearby == TermCounts::default()
            && !own.is_in_period
        {
            return;
        }
        if self.is_by_session && own.counts == TermCounts::default() && !own.is_in_period {
            return;
        }
        for (term, near) in nearby.iter_mut().enumerate().take(self.terms) {
            self.frequency[term] += u32::from(own.counts[term] > 0);
            *near = near.saturating_add(around[1].map_or(0, |after| after.counts[term]));
        }
        // A word that has been rare so far may weigh more than was last reckoned.
        let is_rare =
            |term: usize| own.counts[term] > 0 && self.frequency[term] < SEARCH_CANDIDATES as u32;
        if self.score(own, &nearby) >= self.threshold || (0..self.terms).any(is_rare) {
            let around = around.map(|other| other.map(|other| other.offset));
            self.best.push(Candidate {
                source: Rc::clone(source),
                own: *own,
                around,
                nearby,
                score: 0.0,
            });
        }
        if self.best.len() >= 2 * SEARCH_CANDIDATES {
            self.sort();
            self.best.truncate(SEARCH_CANDIDATES);
            self.threshold = self
                .best
                .get(SEARCH_CANDIDATES - 1)
                .map_or(0.0, |worst| worst.score);
        }
    }

    fn score(&self, own: &Passage, nearby: &TermCounts) -> f32 {
        let length = own.bytes as f32 * self.passages as f32 / self.bytes.max(1) as f32;
        let damping = f32::from(WHOLE) * (0.6 + 0.2 * length);
        let mut score = 0.0;
        for (term, near) in nearby.iter().enumerate().take(self.terms) {
            let (here, near) = (f32::from(own.counts[term]), f32::from(*near));
            let here = here / (here + damping);
            score += self.rarity[term]
                * (here + (1.0 - here) * NEIGHBOUR_WEIGHT * near / (near + f32::from(WHOLE)));
        }
        if own.is_in_period {
            PERIOD_BOOST * (score + 0.1)
        } else {
            score
        }
    }

    /// The newer wins a tie.
    pub fn sort(&mut self) {
        for term in 0..self.terms {
            self.rarity[term] =
                log2((self.passages as f32 + 1.0) / (self.frequency[term] as f32 + 0.5));
        }
        let mut best = std::mem::take(&mut self.best);
        best.iter_mut()
            .for_each(|candidate| candidate.score = self.score(&candidate.own, &candidate.nearby));
        best.sort_unstable_by_key(|one| (!one.score.to_bits(), -one.source.at, one.own.offset));
        if self.is_by_session {
            let mut seen = HashSet::new();
            best.retain(|one| seen.insert(one.source.session.clone()));
        }
        self.best = best;
    }

    /// After `sort`: the best that `show` can read, without one that is shown beside a better one.
    pub fn best<T>(&self, wanted: usize, show: impl Fn(&Candidate) -> Option<T>) -> Vec<T> {
        let mut chosen: Vec<(&Candidate, T)> = Vec::new();
        for candidate in &self.best {
            let shows_it = |(better, _): &(&Candidate, T)| {
                Rc::ptr_eq(&better.source, &candidate.source)
                    && better.around.contains(&Some(candidate.own.offset))
            };
            if chosen.len() < wanted && !chosen.iter().any(shows_it) {
                chosen.extend(show(candidate).map(|shown| (candidate, shown)));
            }
        }
        chosen.into_iter().map(|(_, shown)| shown).collect()
    }
}
