//! One tool call while it runs: whom its questions go to, and whether it has met outside text. A
//! command's connections share it, and keep it after the call if that command goes on.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use super::approvals::{Answer, Pending, Remembered};
use super::hook::hooks;
use super::hub::Hub;
use super::run::Run;
use super::source::messenger;
use super::tool::{Effect, effect_of};
use super::transcript::Decision;
use crate::base::{
    Call, Cancel, Event, Millis, SessionKey, Stop, ToolEvent, ToolLine, ToolStatus, clock, lock,
    mask, text,
};
use crate::extension;
use crate::limits::REMARKS;
use crate::sandbox::{Approver, Grant, Principal, Question, Scope};

pub struct ActiveCall {
    pub hub: Arc<Hub>,
    pub session: SessionKey,
    pub grant: Grant,
    pub began: Millis,
    run_id: String,
    /// The call's id, and its tool's name.
    call: (String, String),
    /// Someone follows the run's events, and can answer there.
    is_attended: bool,
    /// The model that made the call could see outside text.
    follows_outside_text: bool,
    brings_outside_text: AtomicBool,
    has_ended: AtomicBool,
    is_cut_off: AtomicBool,
    /// Once past the gate, it may have done something that running it again would repeat.
    has_effect: AtomicBool,
    record: Mutex<Record>,
}

pub struct Refusal {
    pub by: String,
    /// A person has said no. Otherwise no answer came.
    pub is_answer: bool,
}

#[derive(Default)]
struct Record {
    decisions: Vec<Decision>,
    remarks: Vec<String>,
    /// When each question was put, and how long its answer took.
    waits: Vec<(Instant, Option<Duration>)>,
}

impl ActiveCall {
    pub fn new(run: &Run, grant: &Grant, call: &Call) -> Arc<ActiveCall> {
        Arc::new(ActiveCall {
            run_id: run.id.to_owned(),
            has_ended: false.into(),
            has_effect: (effect_of(call) == Effect::Any).into(),
            call: (call.id.clone(), call.name.clone()),
            is_attended: run.request.options().attended,
            follows_outside_text: run.transcript.history.has_outside_text(),
            ..ActiveCall::blank(run.hub, &run.request.session, grant)
        })
    }

    /// For work whose run has ended, or that has none.
    pub fn without_run(hub: &Arc<Hub>, session: &SessionKey, grant: &Grant) -> ActiveCall {
        // A server lists every approval, with or without a run.
        ActiveCall {
            is_attended: hub.queue.is_serving(),
            ..ActiveCall::blank(hub, session, grant)
        }
    }

    fn blank(hub: &Arc<Hub>, session: &SessionKey, grant: &Grant) -> ActiveCall {
        ActiveCall {
            hub: Arc::clone(hub),
            session: session.clone(),
            grant: grant.clone(),
            began: clock::now(),
            has_ended: true.into(),
            is_cut_off: false.into(),
            has_effect: true.into(),
            run_id: String::new(),
            call: Default::default(),
            is_attended: false,
            follows_outside_text: false,
            brings_outside_text: false.into(),
            record: Mutex::default(),
        }
    }

    /// Whether outside text may be steering it.
    pub fn has_outside_text(&self) -> bool {
        self.follows_outside_text || self.brings_outside_text()
    }

    pub(super) fn brings_outside_text(&self) -> bool {
        self.brings_outside_text.load(SeqCst)
    }

    /// Its result is, or may quote, text that no person here has written.
    pub fn note_outside_text(&self) {
        self.brings_outside_text.store(true, SeqCst);
    }

    /// Call before it can change files, and again before a running command gets outside text.
    pub fn before_change(self: &Arc<Self>) -> io::Result<()> {
        hooks().try_for_each(|hook| hook.before_change(self))
    }

    /// Adds a line to its result, for what happens beside the tool's own work.
    pub fn remark(&self, remark: String) {
        let remarks = &mut lock(&self.record).remarks;
        if !remarks.contains(&remark) && remarks.len() < REMARKS {
            remarks.push(remark);
        }
    }

    /// Its command may still go on.
    pub fn has_ended(&self) -> bool {
        self.has_ended.load(SeqCst)
    }

    /// Whether the process began to leave while a question of this call had no answer.
    pub(super) fn is_cut_off(&self) -> bool {
        self.is_cut_off.load(SeqCst)
    }

    /// For a hook that asks about a file tool's work: some of that stays, whatever the answer.
    pub fn note_effect(&self) {
        self.has_effect.store(true, SeqCst);
    }

    /// Whether it has been cut off with nothing done, and so runs again after the restart.
    pub fn will_ask_again(&self) -> bool {
        self.is_cut_off() && !self.has_effect.load(SeqCst)
    }

    /// Returns its remarks.
    pub(super) fn end(&self) -> Vec<String> {
        self.has_ended.store(true, SeqCst);
        std::mem::take(&mut lock(&self.record).remarks)
    }

    pub(super) fn take_decisions(&self) -> Vec<Decision> {
        std::mem::take(&mut lock(&self.record).decisions)
    }

    /// How long it has waited for people.
    pub(super) fn waited(&self) -> Duration {
        let waits = &lock(&self.record).waits;
        waits
            .iter()
            .map(|(since, took)| took.unwrap_or(since.elapsed()))
            .sum()
    }

    /// Shows a question wherever its addressee may be. False if that is nowhere.
    fn announce(&self, pending: &Pending) -> bool {
        let (session, Pending { id, title, .. }) = (&self.session, pending);
        let requester = match self.grant.caller.person() {
            _ if pending.addressee().is_some() => "The assistant".to_owned(),
            Some(person) => format!("{}, in {session},", self.hub.config().profile(person).name),
            None => session.to_string(),
        };
        let always = pending
            .always
            .as_ref()
            .map_or(String::new(), |_| format!(", /approve {id} always"));
        let words = format!(
            "{requester} wants to {title}:\n{}\n/approve {id}{always} or /deny {id}",
            text::printable(&pending.command)
        );
        if pending.addressee().is_none() {
            log::warn!("{words}");
        }
        let is_sent =
            messenger().is_some_and(|messenger| messenger.ask(&self.hub, pending, &words));
        if let Some(run) = self
            .hub
            .queue
            .open_runs(session)
            .iter()
            .find(|run| run.id == self.run_id)
            && (is_sent || self.is_attended)
        {
            let line = ToolLine {
                name: self.call.1.clone(),
                status: ToolStatus::Approval,
                summary: pending.command.clone(),
                hint: None,
            };
            run.events.awaiting("an approval");
            run.events.push(Event::Tool(ToolEvent {
                line,
                call_id: self.call.0.clone(),
                approval_id: Some(id.clone()),
                approval: Some(json!(pending)),
            }));
        }
        is_sent || self.is_attended
    }

    fn await_answer(&self, question: &Question, cancel: &Cancel) -> Result<&'static str, Refusal> {
        let (approvals, wait) = (
            &self.hub.services().approvals,
            self.hub.config().limits.approval_seconds.0,
        );
        let answers = question.is_personal && self.grant.scope() == Scope::Private;
        let non_owner = self
            .grant
            .caller
            .non_owner()
            .map(|name| (name.to_owned(), answers));
        let (pending, answered) =
            approvals.open(&self.run_id, &self.session, question, non_owner, wait);
        let answer = self
            .announce(&pending)
            .then(|| cancel.recv(&answered, wait));
        approvals.take(&pending.id);
        let person = if pending.addressee().is_some() {
            "the user"
        } else {
            "the owner"
        };
        let by = match answer {
            Some(Ok(Some(Answer::No))) => {
                return Err(Refusal {
                    by: person.into(),
                    is_answer: true,
                });
            }
            Some(Ok(Some(_))) => return Ok(person),
            Some(Err(Stop::Shutdown)) => {
                self.is_cut_off.store(true, SeqCst);
                return Err(Refusal {
                    by: "a restart of peacrab, before anyone had answered".into(),
                    is_answer: false,
                });
            }
            Some(Err(_)) => {
                return Err(Refusal {
                    by: "stopping the run".into(),
                    is_answer: false,
                });
            }
            Some(Ok(None)) => "silence: no answer came in time",
            None => "default, since nobody can be asked (set `owner` in the config)",
        };
        let remedy = question.setting.as_ref().map_or(String::new(), |setting| {
            format!(". The owner can {setting}")
        });
        Err(Refusal {
            by: format!("{by}{remedy}"),
            is_answer: false,
        })
    }

    /// Waits for the answer to a question, unless it is remembered.
    pub fn decide(&self, mut question: Question, cancel: &Cancel) -> Result<(), Refusal> {
        let config = self.hub.config();
        if extension::rows::<Remembered>()
            .any(|own| (own.has)(&config, &question, self.grant.caller.non_owner()))
        {
            return Ok(());
        }
        (question.title, question.subject) = (
            text::preview(&mask(&question.title), 300),
            mask(&question.subject),
        );
        let since = Instant::now();
        lock(&self.record).waits.push((since, None));
        let answer = self.await_answer(&question, cancel);
        let mut record = lock(&self.record);
        for (_, took) in record.waits.iter_mut().filter(|(own, _)| *own == since) {
            *took = Some(since.elapsed());
        }
        if answer.is_err() && self.is_cut_off() {
            return answer.map(drop);
        }
        let by = answer
            .as_ref()
            .map_or_else(|refusal| refusal.by.clone(), |person| (*person).to_owned());
        record.decisions.push(Decision {
            call_id: self.call.0.clone(),
            kind: question.kind,
            command: question.subject,
            allowed: answer.is_ok(),
            by,
        });
        answer.map(drop)
    }
}

/// One line of the log for something that a run did. `subject` names a file, a host or a program, and never has content.
pub fn audit(run_id: &str, caller: &Principal, action: &str, subject: &str) {
    let person = match caller {
        Principal::Person { name, .. } => name,
        Principal::Owner => "owner",
        Principal::ChatToken(prefix) => prefix.trim_end_matches(':'),
        Principal::Allowed => "-",
    };
    let run_id = if run_id.is_empty() { "-" } else { run_id };
    log::info!(
        "audit run={run_id} person={person} {action}={:?}",
        text::preview(&mask(subject), 300)
    );
}

impl Approver for ActiveCall {
    fn audit(&self, action: &str, subject: &str) {
        audit(&self.run_id, &self.grant.caller, action, subject);
    }
    fn ask(&self, question: Question, cancel: &Cancel) -> Result<(), String> {
        self.decide(question, cancel)
            .map_err(|refusal| format!("denied by {}", refusal.by))
    }
}
