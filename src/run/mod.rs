//! The loop: one run, from an admitted message to its ending.

pub mod approvals;
mod ask;
mod attempt;
pub mod briefing;
mod budget;
mod calls;
pub mod commands;
mod compact;
mod complete;
mod execute;
pub mod feed;
mod prepare;
mod progress;
pub mod request;
pub mod services;
pub mod silent;
pub mod stream;

use std::sync::Arc;

use briefing::Briefing;
pub use complete::{timed_out, tool_line};
use feed::Feed;
use progress::Progress;
pub use progress::line as result_line;
use request::{Request, Work};
use services::Services;
use stream::Stream;

use crate::cancel::{Cancel, Stop};
use crate::config::{Agent, Model};
use crate::error::Error;
use crate::event::{Context, Notice, RunResult, Tokens};
use crate::message::{Message, ToolSpec};
use crate::transcript::entry::{Custom, Settings};
use crate::transcript::{Steps, Transcript};
use crate::workspace::Workspace;

/// What a run needs from the session around it.
pub trait Host {
    /// The next waiting message that is to join this run, with its own run's id.
    fn joining(&mut self, at_start: bool) -> Option<(String, Request)>;
    /// The run's opening is stored; whatever is stored from now on is progress.
    fn under_way(&mut self);
    /// Writes to the log and to the owner's chat. Returns whether there is such a chat.
    fn tell_owner(&self, text: &str, approval_id: Option<&str>) -> bool;
    /// The size of the history and the reply now held in memory.
    fn holding(&mut self, bytes: usize);
}

pub struct Admitted<'a> {
    pub id: &'a str,
    pub request: &'a Request,
    pub feed: &'a Feed,
    pub cancel: &'a Cancel,
    /// What was stored before a restart.
    pub steps: Steps,
    /// Why the run must not be resumed.
    pub set_aside: Option<Error>,
}

pub struct Ended {
    pub result: RunResult,
    /// The last model message was silent, whatever came before it.
    pub last_was_silent: bool,
}

/// `None` if the process is leaving, and the run is to go on at the next start.
pub fn run(
    services: &Services,
    host: &mut dyn Host,
    transcript: &mut Transcript,
    agent: &Agent,
    admitted: Admitted,
) -> Option<Ended> {
    let Admitted {
        id,
        request,
        feed,
        cancel,
        steps,
        set_aside,
    } = admitted;
    let (stream, progress, usage, context) = (
        Stream::new(feed),
        Progress::default(),
        Tokens::default(),
        None,
    );
    let mut run = Run {
        services,
        host,
        transcript,
        agent,
        id,
        request,
        feed,
        cancel,
        stream,
        progress,
        usage,
        context,
    };
    prepare::replay(&mut run, &steps);
    if let Some(ending) = steps.ending {
        let _ = run.transcript.sync();
        return Some(complete::shape(run, ending.status, ending.error));
    }
    let outcome = match (set_aside, request.work) {
        _ if run.progress.answered => Ok(()),
        (Some(error), _) => Err(error.into()),
        (None, Work::Command) => commands::run(&mut run),
        (None, Work::Delivery) => prepare::store_delivery(&mut run),
        (None, _) => answer(&mut run, &request.text),
    };
    complete::complete(run, outcome)
}

fn answer(run: &mut Run, text: &str) -> Result<(), Halt> {
    let mut plan = prepare::plan(run)?;
    if prepare::open(run, &plan, text)? {
        execute::execute(run, &mut plan)
    } else {
        Ok(())
    }
}

struct Run<'a> {
    services: &'a Services,
    host: &'a mut dyn Host,
    transcript: &'a mut Transcript,
    agent: &'a Agent,
    id: &'a str,
    request: &'a Request,
    feed: &'a Feed,
    cancel: &'a Cancel,
    stream: Stream<'a>,
    progress: Progress,
    usage: Tokens,
    context: Option<Context>,
}

/// What preparation settles for the whole run.
struct Plan {
    workspace: Arc<Workspace>,
    tools: Vec<ToolSpec>,
    /// In the order in which they are tried.
    models: Vec<Arc<Model>>,
    briefing: Option<Arc<Briefing>>,
    /// The tokens that a request to the current model may spend on history.
    room: usize,
}

/// Why a run ends early.
enum Halt {
    Failed(Error),
    Stopped(Stop),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Halt {
        Halt::Stopped(stop)
    }
}

impl Run<'_> {
    /// Stores one step of this run.
    fn record(&mut self, message: Message) -> Result<(), Error> {
        self.transcript.push(message.clone())?;
        self.progress.see(&message);
        self.count_memory();
        Ok(())
    }

    /// Before it is announced, a reply is also copied into the feed, a message and the result.
    fn count_memory(&mut self) {
        self.host
            .holding(self.transcript.bytes + 4 * self.stream.reply.len());
    }

    fn change_settings(&mut self, change: impl FnOnce(&mut Settings)) -> Result<(), Error> {
        let mut settings = self.transcript.history.settings.clone();
        change(&mut settings);
        if settings == self.transcript.history.settings {
            Ok(())
        } else {
            self.transcript.append(settings.body())
        }
    }

    /// The owner hears of a problem once. A session hears of it then, and when it begins.
    fn warn_of_setup(&self, warning: &str) {
        let is_news = self.services.is_news(warning);
        if is_news && !self.request.options.one_shot {
            self.host.tell_owner(warning, None);
        }
        if is_news || self.transcript.history.items.len() <= 1 {
            self.feed.notice(Notice::Warning, warning);
        }
    }
}
