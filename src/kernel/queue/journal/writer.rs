//! Writing the journal. A record is written at once, under a short lock, and made safe by `commit`.
//! Whoever commits first syncs for all that have written by then, and holds no lock meanwhile.

use crate::base::retention;
use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::keys::Keys;
use super::record::{Kind, Open, Record, scoped};
use super::segments::{Acceptance, Replayed, Segments};
use super::tail::{Batch, EndLine, Receipt, Tail};
use crate::base::{
    Appender, Code, DAY, Error, FORMAT, Millis, Result, RunResult, SessionKey, clock, disk, lock,
    storage, text,
};
use crate::limits::{Limits, PAGE_ITEMS, RESULT_BYTES, SEGMENT_BYTES};
use crate::queue::request::Request;
use crate::sys;

/// Reads a stored request of any format. An error other than `Internal` may pass.
pub type Decode = fn(&str) -> Result<Request>;

pub struct Journal {
    files: Segments,
    decode: Decode,
    days: u32,
    bytes: u64,
    tail: Mutex<Tail>,
    /// `Tail::busy` has ended.
    free: Condvar,
    keys: Keys,
}

impl Journal {
    /// Also returns what could not be read. It writes nothing, so that a server can start on a full disk.
    pub fn open(home: &Path, limits: &Limits, decode: Decode) -> Result<(Journal, Vec<String>)> {
        let files = Segments {
            folder: home.join("journal"),
        };
        let (oldest, mut newest) = files.on_disk().into_inner();
        retention::begin(
            files
                .path(newest)
                .metadata()
                .ok()
                .map(|stats| clock::modified(&stats)),
        );
        let header = files.find(newest, Kind::Segment, "");
        let format = header.as_ref().and_then(Record::data::<u32>);
        if format > Some(FORMAT) {
            return Err(Code::Internal
                .error("This home was written by a newer peacrab. Upgrade, or restore a backup."));
        }
        let Replayed { open, damage, .. } =
            files.replay(header.map_or(oldest, |header| header.number.max(oldest))..=newest)?;
        // A killed process may have left these unsynced, and a repeated key is acknowledged on their strength.
        for path in [newest.saturating_sub(1), newest].map(|segment| files.path(segment)) {
            let _ = File::open(&path)
                .and_then(|file| file.sync_data())
                .and_then(|()| disk::sync_parent(&path));
        }
        // Our records go under a first line that makes an older release refuse the home.
        if format != Some(FORMAT)
            && files
                .path(newest)
                .metadata()
                .is_ok_and(|file| file.len() > 0)
        {
            newest += 1;
        }
        let tail = Tail {
            oldest,
            newest,
            file: None,
            open,
            batch: Batch::default(),
            busy: false,
            unwritten: Vec::new(),
        };
        let (days, bytes) = (limits.result_days, limits.journal_bytes);
        let journal = Journal {
            files,
            decode,
            days,
            bytes,
            tail: tail.into(),
            free: Condvar::new(),
            keys: Keys::default(),
        };
        Ok((journal, damage))
    }

    /// The unfinished runs, in order. Each is marked as resumed, so that its events get new numbers.
    pub fn resume(&self) -> Vec<(String, Open)> {
        let mut runs = Vec::new();
        for (id, open) in &mut lock(&self.tail).open {
            open.resumes += 1;
            runs.push((id.clone(), open.clone()));
        }
        runs.sort_unstable_by_key(|(_, open)| open.place);
        let line = |(id, _): &(String, Open)| Record::new(Kind::Resumed, id, 0).line();
        if !runs.is_empty() {
            let written = self.write(&runs.iter().flat_map(line).collect::<Vec<u8>>(), Vec::new());
            let _ = written.and_then(|receipt| self.commit(&receipt));
        }
        runs
    }

    /// Call before `accept`, and with no lock held: opening the next file takes syncs.
    pub fn make_room(&self) -> Result<()> {
        self.open_file(SEGMENT_BYTES)
    }

    /// Returns the new run's id. The message is safe once the receipt is committed.
    pub fn accept(&self, request: &Request, key: Option<&str>) -> Result<(String, Receipt)> {
        let key = key.map(|key| scoped(&request.session, key));
        let mut tail = lock(&self.tail);
        let (segment, id) = (
            tail.newest,
            format!("{:x}-{}", tail.newest, sys::random_hex(8)),
        );
        let line = Record {
            key: key.clone(),
            ..Record::new(Kind::Accepted, &id, 0)
        }
        .with(request)
        .line();
        let receipt = tail
            .accept(&id, key.clone(), &line)
            .map_err(|cause| self.failed(cause))?;
        drop(tail);
        key.inspect(|key| self.keys.add(key, segment));
        Ok((id, receipt))
    }

    pub fn started(
        &self,
        id: &str,
        fruitless_starts: u32,
        transcript_bytes: u64,
    ) -> Result<Receipt> {
        let record = Record {
            bytes: transcript_bytes,
            ..Record::new(Kind::Started, id, fruitless_starts.into())
        };
        self.write(&record.line(), Vec::new())
    }

    /// Makes each result safe, with the number of its last event.
    pub fn end(&self, endings: &[(u64, &RunResult)]) -> Result<()> {
        let lines = |&(seq, result): &(u64, &RunResult)| self.end_lines(seq, result, false);
        self.commit(&self.write(&[], endings.iter().map(lines).collect())?)
    }

    /// Writes a result that the run's transcript can give again, should a power cut take this one.
    pub(crate) fn end_unsynced(&self, seq: u64, result: &RunResult) -> Result<Receipt> {
        self.write(&[], vec![self.end_lines(seq, result, true)])
    }

    fn end_lines(&self, seq: u64, result: &RunResult, unsynced: bool) -> EndLine {
        let id = &result.run_id;
        let key = lock(&self.tail)
            .open
            .get(id)
            .and_then(|open| open.key.clone());
        let mut lines = Record::new(Kind::Ended, id, seq)
            .with(&within_bounds(result))
            .line();
        let closed = Record {
            key,
            bytes: unsynced.into(),
            ..Record::new(Kind::Closed, id, seq)
        };
        lines.extend(closed.line());
        (id.clone(), lines)
    }

    /// Tries again with the endings that a full disk refused.
    pub fn flush(&self) -> Result<()> {
        let is_all_written = lock(&self.tail).unwritten.is_empty();
        if is_all_written {
            Ok(())
        } else {
            self.end(&[])
        }
    }

    fn write(&self, lines: &[u8], endings: Vec<EndLine>) -> Result<Receipt> {
        let opened = self.open_file(u64::MAX);
        let mut tail = lock(&self.tail);
        tail.unwritten.extend(endings);
        opened?;
        let (_, receipt) = tail.write(lines).map_err(|cause| self.failed(cause))?;
        Ok(receipt)
    }

    /// Returns once the receipt's sync has ended, whoever made it.
    pub fn commit(&self, receipt: &Receipt) -> Result<()> {
        if let Some(mut tail) = self.take_turn(|_| receipt.outcome().is_some()) {
            let batch = std::mem::take(&mut tail.batch);
            let (file, covered) = tail
                .file
                .as_ref()
                .expect("a receipt follows a write")
                .begin_sync();
            drop(tail);
            let synced = file.sync_data();
            let mut tail = lock(&self.tail);
            let outcome = tail
                .file
                .as_mut()
                .expect("only we may replace it")
                .finish_sync(covered, synced);
            let outcome = outcome.map_err(|cause| self.failed(cause));
            if outcome.is_err() {
                let written_meanwhile = std::mem::take(&mut tail.batch);
                tail.settle(written_meanwhile, outcome.clone());
            }
            tail.settle(batch, outcome);
            self.end_turn(tail);
        }
        receipt
            .outcome()
            .expect("an unsettled receipt is the current batch's")
    }

    /// Opens the newest file, or the next one if the open one has `most` bytes or has been meddled with.
    fn open_file(&self, most: u64) -> Result<()> {
        let will_do = |tail: &Tail| {
            tail.file.as_ref().is_some_and(|file| {
                file.end() < most && file.is_still(&self.files.path(tail.newest))
            })
        };
        let Some(tail) = self.take_turn(will_do) else {
            return Ok(());
        };
        let segment = tail.newest + u64::from(tail.file.is_some());
        let header = Record::new(Kind::Segment, "", tail.oldest_needed())
            .with(&FORMAT)
            .line();
        drop(tail);
        let opened = disk::make_folder(&self.files.folder).and_then(|()| {
            let mut file = Appender::open(&self.files.path(segment))?;
            if file.end() == 0 {
                file.append(&header)?;
            }
            Ok(file)
        });
        let outcome = opened.map(|file| self.switch_to(segment, file));
        self.end_turn(lock(&self.tail));
        if outcome.is_ok() && (segment.is_multiple_of(8) || self.bytes < 64 * SEGMENT_BYTES) {
            self.sweep();
        }
        outcome.map_err(|cause| self.failed(cause))
    }

    /// The file before is synced within the same turn, so no later record is safe before its records are.
    fn switch_to(&self, segment: u64, file: Appender) {
        let mut tail = lock(&self.tail);
        let (before, batch) = (tail.file.replace(file), std::mem::take(&mut tail.batch));
        tail.newest = segment;
        drop(tail);
        let outcome = before.map_or(Ok(()), |mut before| before.sync());
        lock(&self.tail).settle(batch, outcome.map_err(|cause| self.failed(cause)));
    }

    /// Waits until `is_done`, or else until no other thread is busy, and then marks us as busy.
    fn take_turn(&self, is_done: impl Fn(&Tail) -> bool) -> Option<MutexGuard<'_, Tail>> {
        let waited = self
            .free
            .wait_while(lock(&self.tail), |tail| tail.busy && !is_done(tail));
        let mut tail = waited.unwrap_or_else(PoisonError::into_inner);
        if is_done(&tail) {
            return None;
        }
        tail.busy = true;
        Some(tail)
    }

    fn end_turn(&self, mut tail: MutexGuard<Tail>) {
        tail.busy = false;
        drop(tail);
        self.free.notify_all();
    }

    fn failed(&self, cause: io::Error) -> Error {
        storage(&self.files.folder, cause)
    }

    /// Deletes the oldest files, by age and by total size, but none that an unfinished run needs.
    pub fn sweep(&self) {
        let tail = lock(&self.tail);
        let (kept, needed) = (
            tail.oldest..=tail.newest,
            tail.oldest_needed().min(tail.newest.saturating_sub(1)),
        );
        drop(tail);
        let stats = |segment| {
            let file = self.files.path(segment).metadata();
            file.map_or((segment, 0, 0), |file| {
                (segment, file.len(), clock::modified(&file))
            })
        };
        let stats: Vec<_> = kept.map(stats).collect();
        let mut total: u64 = stats.iter().map(|(_, bytes, _)| bytes).sum();
        for (segment, bytes, modified) in stats {
            let expired = retention::age(modified) > i64::from(self.days) * DAY;
            if segment >= needed || !(expired || total > self.bytes) {
                break;
            }
            let _ = fs::remove_file(self.files.path(segment));
            total -= bytes;
            let mut tail = lock(&self.tail);
            tail.oldest = tail.oldest.max(segment + 1);
        }
    }

    /// Also true of a run that is in no queue, since this build cannot read its request.
    pub(crate) fn is_open(&self, id: &str) -> bool {
        lock(&self.tail).open.contains_key(id)
    }

    /// Queued messages stay on disk until their turn.
    pub fn request(&self, id: &str) -> Result<Request> {
        let place = lock(&self.tail)
            .open
            .get(id)
            .map_or((0, 0), |open| open.place);
        self.files.request(id, place, self.decode)
    }

    /// The request of any run that is still kept.
    pub fn accepted(&self, id: &str) -> Option<Request> {
        let record = self.files.find(segment_of(id)?, Kind::Accepted, id)?;
        (self.decode)(record.data?.get()).ok()
    }

    /// Takes the messages and results of finished runs out of the files. Their ids and keys stay, so that none runs again.
    pub(crate) fn erase(&self, ids: &std::collections::HashSet<String>) -> Result<()> {
        let Some(first) = ids.iter().filter_map(|id| segment_of(id)).min() else {
            return Ok(());
        };
        // Only a file that is no longer written can be replaced.
        self.end(&[]).and_then(|()| self.open_file(0))?;
        (first..*self.kept().end()).try_for_each(|segment| {
            super::erase::runs(&self.files.path(segment), ids).map_err(|cause| self.failed(cause))
        })
    }

    /// The files, and the numbers of those that there are.
    pub fn files(&self) -> (&Segments, RangeInclusive<u64>) {
        (&self.files, self.kept())
    }

    /// A finished run's last event number, time of acceptance and result.
    pub fn result(&self, id: &str) -> Option<(u64, Millis, RunResult)> {
        let first = segment_of(id)?;
        let tail = lock(&self.tail);
        let unwritten = tail
            .unwritten
            .iter()
            .find(|(ended, _)| ended == id)
            .cloned();
        let (is_open, kept) = (tail.open.contains_key(id), tail.oldest..=tail.newest);
        drop(tail);
        if !kept.contains(&first) {
            return None;
        }
        let find =
            |kind| (first..=*kept.end()).find_map(|segment| self.files.find(segment, kind, id));
        let accepted = self
            .files
            .find(first, Kind::Accepted, id)
            .and_then(|record| record.data::<Acceptance>());
        let ended = match unwritten {
            Some((_, lines)) => Record::all_in(&lines)
                .0
                .into_iter()
                .next()
                .map(|(_, record)| record),
            None => find(Kind::Ended),
        };
        let erased = ended.as_ref().and_then(Record::data::<Acceptance>);
        let is_erased = erased.is_some();
        if let Some((seq, result)) = ended.and_then(|record| Some((record.number, record.data()?)))
        {
            return Some((
                seq,
                accepted.map_or(0, |accepted| accepted.accepted_at),
                result,
            ));
        }
        let Acceptance {
            session,
            accepted_at,
        } = accepted.or(erased).filter(|_| !is_open)?;
        let lost = if is_erased {
            Code::NotFound.error("This run has ended, and its session has been deleted.")
        } else {
            Code::Interrupted.error("This run has ended, but its result was lost to damage on the disk. What it said is in its session.")
        };
        Some((
            find(Kind::Closed).map_or(0, |record| record.number),
            accepted_at,
            RunResult::failed(id, &session, lost),
        ))
    }

    fn kept(&self) -> RangeInclusive<u64> {
        let tail = lock(&self.tail);
        tail.oldest..=tail.newest
    }

    pub(crate) fn read_keys(&self) {
        self.keys.read(&self.files, self.kept());
    }

    /// The run that was accepted for this session under this idempotency key.
    pub(crate) fn run_with_key(&self, session: &SessionKey, key: &str) -> Option<String> {
        self.keys
            .run(&self.files, self.kept(), &scoped(session, key))
    }
}

fn segment_of(id: &str) -> Option<u64> {
    u64::from_str_radix(id.split_once('-')?.0, 16).ok()
}

/// However long a run was, its ending must fit in a record.
fn within_bounds(result: &RunResult) -> Cow<'_, RunResult> {
    let lines = result
        .tools
        .iter()
        .map(|tool| tool.summary.len() + 200)
        .sum::<usize>();
    // JSON writes some characters in six bytes.
    let written = |text: &str| text.len() + 5 * text.bytes().filter(|byte| *byte < b' ').count();
    if written(&result.reply) + written(&result.text) + lines + 400 * result.attachments.len()
        <= RESULT_BYTES
    {
        return Cow::Borrowed(result);
    }
    let cut = |text: &str| {
        text::excerpt(text, RESULT_BYTES / 16)
            + "\n[This result is stored cut. The session has all of it.]"
    };
    let RunResult {
        run_id,
        session_key,
        status,
        usage,
        context,
        ..
    } = result;
    Cow::Owned(RunResult {
        text: cut(&result.text),
        tools: result.tools.iter().take(PAGE_ITEMS).cloned().collect(),
        attachments: result
            .attachments
            .iter()
            .take(PAGE_ITEMS)
            .cloned()
            .collect(),
        model: result.model.clone(),
        error: result.error.clone(),
        usage: *usage,
        context: *context,
        ..RunResult::new(run_id, session_key, *status, &cut(&result.reply))
    })
}
