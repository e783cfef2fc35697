//! One search: it reads the notes and the conversations that it is given, and then gives the best.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use peacrab::agent::transcript::{Custom, Entry, Settings, paths};
use peacrab::agent::workspace::Workspace;
use peacrab::base::{Cancel, Millis, Result, SessionKey, clock, disk, invalid, records, text};
use peacrab::sandbox::PathPolicy;

use super::hit::{Excerpter, Hit};
use super::limits::{SEARCH_RECORD_BYTES, SEARCH_WAIT};
use super::ranking::{Passage, Ranking, Source};
use super::scan::{self, LineKind};
use super::terms::Terms;
use super::{days, notes};

pub struct Recall<'a> {
    terms: Terms,
    period: Option<Range<Millis>>,
    zone: &'a TimeZone,
    cancel: &'a Cancel,
    began: Instant,
    ranking: Ranking,
    paths: Option<&'a PathPolicy>,
    misread: Option<String>,
    /// A transcript whose messages from this time on are passed over, since the model still sees them.
    pub in_view: Option<(&'a Path, Millis)>,
}

pub struct SearchResults {
    pub hits: Vec<Hit>,
    /// What could not be searched properly.
    pub warnings: Vec<String>,
}

/// Whether what was said in a session, under these settings, may be found.
pub type SessionFilter<'a> = &'a dyn Fn(&SessionKey, &Settings) -> bool;

fn start_of(day: Date, zone: &TimeZone) -> Millis {
    zone.to_timestamp(day.to_datetime(Time::midnight()))
        .map_or(0, |start| start.as_millisecond())
}

impl<'a> Recall<'a> {
    pub fn new(query: &str, zone: &'a TimeZone, cancel: &'a Cancel) -> Result<Recall<'a>> {
        let query = text::head(query, 1000).to_lowercase();
        let (days, mut words) = days::named_days(&query, clock::local(clock::now(), zone).date());
        let mut terms = Terms::of(&words, days.is_some());
        // If the query is only a date, that is searched as words too, since a note may mention it.
        if terms.count == 0 && query.contains(|c: char| c.is_ascii_digit()) {
            words = query;
            terms = Terms::of(&words, true);
        }
        if terms.count == 0 && days.is_none() {
            return Err(invalid(
                "The query has no words. Search for a name, a keyword or a day.",
            ));
        }
        Ok(Recall {
            ranking: Ranking::new(terms.count),
            terms,
            period: days.map(|(first, end)| start_of(first, zone)..start_of(end, zone)),
            zone,
            cancel,
            began: Instant::now(),
            paths: None,
            misread: None,
            in_view: None,
        })
    }

    /// Each session then gives one hit, with only the words of its best message.
    pub fn by_session(mut self) -> Self {
        self.ranking.is_by_session = true;
        self
    }

    fn is_in_period(&self, at: Millis) -> bool {
        self.period.as_ref().is_some_and(|days| days.contains(&at))
    }

    fn may_go_on(&self) -> bool {
        self.cancel.check().is_ok() && self.began.elapsed() < SEARCH_WAIT
    }

    pub fn read_notes(&mut self, workspace: &'a Workspace) {
        self.paths = Some(&workspace.paths);
        for folder in &workspace.memory_folders {
            notes::each_file(&workspace.paths, folder, &mut |path, file| {
                let _ = self.read_note(path, file);
                self.may_go_on()
            });
        }
    }

    fn read_note(&mut self, path: &Path, file: File) -> io::Result<()> {
        let dated = text::head(disk::file_name(path), 10)
            .parse()
            .map(|day| start_of(day, self.zone));
        let at = dated.or_else(|_| file.metadata().map(|stats| clock::modified(&stats)))?;
        let is_in_period = self.is_in_period(at);
        let source = Rc::new(Source {
            path: path.to_owned(),
            session: None,
            at,
        });
        notes::each_passage(&mut notes::reader(file)?, &mut |passage, offset, line| {
            if self.misread.is_none() && str::from_utf8(passage).is_err() {
                let name = self
                    .paths
                    .and_then(|paths| path.strip_prefix(&paths.workspace).ok());
                self.misread = text::decode(passage).warning(name.unwrap_or(path).display());
            }
            let mut own = Passage {
                offset,
                bytes: passage.len() as u32,
                line,
                is_in_period,
                ..Passage::default()
            };
            self.terms.add_up(passage, &mut own.counts);
            self.ranking.consider(&source, &own, [None, None]);
            offset < 1 << 20 || self.may_go_on()
        })
    }

    /// Those of one agent, the ones that `/new` has set aside included.
    pub fn read_conversations(&mut self, home: &Path, agent: &str, admits: SessionFilter) {
        for path in disk::entries(&home.join("agents").join(agent).join("sessions")) {
            if !self.may_go_on() {
                return;
            }
            if path
                .extension()
                .is_some_and(|extension| extension == "jsonl")
            {
                let _ = self.read_conversation(&path, admits);
            }
        }
    }

    fn read_conversation(&mut self, path: &Path, admits: SessionFilter) -> io::Result<()> {
        let Some(key) = paths::identity(path).map(|identity| identity.key) else {
            return Ok(());
        };
        let file = File::open(path)?;
        let mut is_open = admits(&key, &Settings::default());
        let seen_since = self
            .in_view
            .filter(|(own, _)| *own == path)
            .map(|(_, since)| since);
        let source = Rc::new(Source {
            path: path.to_owned(),
            session: Some(key.clone()),
            at: clock::modified(&file.metadata()?),
        });
        let (mut reader, mut line, mut offset) =
            (BufReader::with_capacity(64 << 10, file), Vec::new(), 0);
        // A message is scored once the one after it is known.
        let (mut before, mut pending): (Option<Passage>, Option<Passage>) = (None, None);
        for number in 1_u64.. {
            line.clear();
            let mut length = reader
                .by_ref()
                .take(SEARCH_RECORD_BYTES)
                .read_until(b'\n', &mut line)?;
            if length as u64 == SEARCH_RECORD_BYTES && !line.ends_with(b"\n") {
                length += reader.skip_until(b'\n')?;
            }
            let is_over = length == 0 || (number % 4096 == 0 && !self.may_go_on());
            let kind = scan::kind(&line);
            if matches!(kind, LineKind::Settings) {
                // Unreadable settings close the rest of the session, since they say who speaks in it.
                let settings = records::parse::<Entry>(&line)
                    .and_then(|entry| Settings::from_body(&entry.body));
                is_open = settings.is_some_and(|settings| admits(&key, &settings));
            }
            let next = if is_open && !is_over {
                self.measure(&line, &kind, offset, seen_since)
            } else {
                None
            };
            if next.is_some() || !is_open || is_over {
                pending.inspect(|own| {
                    self.ranking
                        .consider(&source, own, [before.as_ref(), next.as_ref()])
                });
                (before, pending) = (pending.filter(|_| is_open), next);
            }
            offset += length as u64;
            if is_over {
                break;
            }
        }
        Ok(())
    }

    /// `None` unless the line is a message with words.
    fn measure(
        &self,
        line: &[u8],
        kind: &LineKind,
        offset: u64,
        seen_since: Option<Millis>,
    ) -> Option<Passage> {
        let mut own = Passage {
            offset,
            ..Passage::default()
        };
        let mut add = |text: &[u8]| {
            own.bytes += text.len() as u32;
            self.terms.add_up(text, &mut own.counts);
        };
        match kind {
            LineKind::User => scan::each_text(line, &mut add),
            LineKind::Assistant => add(scan::reply(line)?),
            LineKind::Settings | LineKind::Other => return None,
        }
        if self.period.is_some() || seen_since.is_some() {
            let at = scan::time(line).unwrap_or(0);
            own.is_in_period = self.is_in_period(at);
            if seen_since.is_some_and(|since| at >= since) {
                return None;
            }
        }
        (own.bytes > 0).then_some(own)
    }

    /// Each hit has about `bytes` of text.
    pub fn finish(mut self, wanted: usize, bytes: usize) -> SearchResults {
        let is_whole = self.may_go_on();
        self.ranking.sort();
        let excerpter = Excerpter {
            terms: &self.terms,
            rarity: &self.ranking.rarity,
            bytes,
        };
        let hits = self
            .ranking
            .best(wanted, |found| match found.source.session {
                Some(_) if self.ranking.is_by_session => excerpter.message(found),
                Some(_) => excerpter.exchange(found),
                None => excerpter.note(self.paths?, found),
            });
        let unfinished = (!is_whole)
            .then(|| "The search took too long, and only a part was searched.".to_owned());
        SearchResults {
            hits,
            warnings: unfinished.into_iter().chain(self.misread.clone()).collect(),
        }
    }
}
