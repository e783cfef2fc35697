//! What one run holds, and what it needs from the session around it.

use std::sync::Arc;

use super::hub::Hub;
use super::model::{Account, CallOptions};
use super::outside_text;
use super::progress::Progress;
use super::services::Services;
use super::source::messenger;
use super::stream::Stream;
use super::transcript::{Custom, EntryBody, Settings, Steps, StoredNotice, Transcript};
use crate::base::{Cancel, Error, Message, Notice, Tokens, WindowUse, text};
use crate::config::{Agent, Config, Model};
use crate::limits::TASK_BYTES;
use crate::queue::{ReplyTo, Request, RunEvents};
use crate::sandbox::{Grant, Scope};

/// What a run needs from the session around it.
pub trait Host {
    /// The next waiting message that is to join this run, with its own run's id.
    fn joining(&mut self, at_start: bool) -> Option<(String, Request)>;
    /// A message that `joining` gave cannot be taken after all. It ends alone, with this error.
    fn reject(&mut self, id: &str, request: &Request, error: Error);
    /// The run's opening is stored; whatever is stored from now on is progress.
    fn mark_started(&mut self);
    /// What has been stored since the transcript had `length` bytes is no progress.
    fn note_no_progress(&mut self, length: u64);
    /// The size of the history and the reply now held in memory.
    fn holding(&mut self, bytes: usize);
}

pub struct RunInput<'a> {
    pub hub: &'a Arc<Hub>,
    /// The one snapshot that this run reads.
    pub config: &'a Arc<Config>,
    pub agent: &'a Agent,
    pub id: &'a str,
    pub request: &'a Request,
    pub events: &'a RunEvents,
    pub cancel: &'a Cancel,
    /// What was stored before a restart.
    pub steps: Steps,
    /// Why the run must not be resumed.
    pub set_aside: Option<Error>,
}

pub struct Run<'a> {
    pub services: &'a Services,
    pub config: &'a Arc<Config>,
    pub hub: &'a Arc<Hub>,
    pub host: &'a mut dyn Host,
    pub transcript: &'a mut Transcript,
    pub agent: &'a Agent,
    pub id: &'a str,
    pub request: &'a Request,
    pub events: &'a RunEvents,
    pub cancel: &'a Cancel,
    pub stream: Stream<'a>,
    pub progress: Progress,
    pub usage: Tokens,
    pub context: Option<WindowUse>,
}

impl<'a> Run<'a> {
    /// The request's grant, less what this session and today's config withhold. Reminders and
    /// files need a place to be delivered to.
    pub fn grant(&self) -> Grant {
        let settings = &self.transcript.history.settings;
        let mut grant = self
            .request
            .grant
            .clone()
            .within(self.agent.restrictions(), Scope::of(settings.group));
        if !self.hub.queue.is_serving() {
            grant = grant.without_server();
        }
        if settings.chat.is_some() {
            grant
        } else {
            grant.without_delivery()
        }
    }

    /// Where work that this run leaves behind reports. A child's reports where the child does.
    pub fn reply_to(&self, grant: &Grant) -> ReplyTo {
        let (request, settings) = (self.request, &self.transcript.history.settings);
        let options = request.options();
        if let Some((reply_to, _)) = &options.parent {
            return ReplyTo::clone(reply_to);
        }
        // Such a client does not come back to look.
        let owners_chat = || {
            messenger()?
                .owners_chat(self.config)
                .filter(|_| options.one_shot && grant.oversees())
        };
        let own_chat = options
            .to
            .as_ref()
            .or(options.chat.as_ref())
            .or(settings.chat.as_ref());
        let task = || text::preview(&request.text, TASK_BYTES);
        ReplyTo {
            session: request.session.clone(),
            grant: grant.clone(),
            to: own_chat.cloned().or_else(owners_chat),
            is_ephemeral: options.ephemeral,
            task: if options.is_report {
                options.task.clone()
            } else {
                options.ephemeral.then(task)
            },
            model: request.model.clone().or(settings.model.clone()),
            from: request.from.clone(),
        }
    }

    pub fn takes_pdf(&self, model: &Model) -> bool {
        model.takes_pdf && !self.services.models.cache.quirks(model).no_images
    }

    /// The terms on which this run asks a model.
    pub(crate) fn call_options(&self) -> CallOptions<'a> {
        let options = self.request.options();
        CallOptions {
            services: self.services,
            config: self.config,
            cancel: self.cancel,
            account: if options.is_background() {
                Account::Scheduled
            } else {
                Account::Conversation
            },
            person: self.request.grant.caller.person(),
            work: options.account.as_deref(),
            retries: if options.no_retries { 0 } else { u32::MAX },
        }
    }

    /// Ends the run without a model and without a reply.
    pub fn skip(&mut self) {
        self.progress.last_was_silent = true;
    }

    pub fn tell_owner_once(&self, topic: &str, message: &str) {
        if self.services.is_first_report(topic) {
            self.hub.tell_owner(message);
        }
    }
    /// Stores what only people read. If that fails, the next step will say why.
    pub(crate) fn store_for_people(&mut self, body: EntryBody) {
        let length = self.transcript.length();
        if self.progress.begun && self.transcript.append(body).is_ok() {
            self.host.note_no_progress(length);
        }
    }

    /// Stores the notices so far. Those from before the run's message wait for that.
    pub(crate) fn store_notices(&mut self) {
        if self.progress.begun {
            for (kind, message) in self.events.take_unstored() {
                self.store_for_people(StoredNotice { kind, message }.body());
            }
        }
    }

    /// Stores one step of this run.
    pub fn record(&mut self, mut message: Message) -> Result<(), Error> {
        let follows = self.progress.has_outside_text;
        match &mut message {
            Message::Assistant(reply) => {
                reply.outside |= follows || outside_text::is_echo(&self.transcript.history, reply)
            }
            Message::ToolResult(result) => result.details.outside |= follows,
            Message::User(_) => {}
        }
        self.store_notices();
        self.transcript.push(message.clone())?;
        self.progress.see(&message);
        super::stored_files::note(self.hub, self.request, &message);
        self.count_memory();
        Ok(())
    }

    /// Before it is announced, a reply is also copied into the run's events, a message and the result.
    pub(crate) fn count_memory(&mut self) {
        self.host
            .holding(self.transcript.bytes + 4 * self.stream.reply.len());
    }

    pub fn change_settings(&mut self, change: impl FnOnce(&mut Settings)) -> Result<(), Error> {
        let mut settings = self.transcript.history.settings.clone();
        change(&mut settings);
        if settings == self.transcript.history.settings {
            Ok(())
        } else {
            self.transcript.append(settings.body())
        }
    }

    /// The owner hears of a problem once. A session hears of it then, and when it begins.
    pub(crate) fn warn_of_setup(&self, warning: &str) {
        // The owner is not told of what such a run meets, so it does not count as reported to them.
        let is_one_shot = self.request.options().one_shot;
        let is_first_report = self
            .services
            .is_first_report(&format!("{is_one_shot} {warning}"));
        if is_first_report && !is_one_shot {
            self.hub.tell_owner(warning);
        }
        if is_first_report || self.transcript.history.items.len() <= 1 {
            self.events.notice(Notice::Warning, warning);
        }
    }
}
