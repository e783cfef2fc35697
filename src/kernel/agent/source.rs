//! Where a request comes from decides how its run begins, and where its reply goes.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::approvals::Pending;
use super::complete::Ended;
use super::execute;
use super::hub::Hub;
use super::plan::Plan;
use super::run::Run;
use crate::base::{Block, Code, Halt, Result, SessionKey, Stop, Target, is_default, text};
use crate::config::Config;
use crate::extension::{self, Row};
use crate::migrate;
use crate::queue::{Origin, Quote, Request, RunOptions, damaged};

/// The data of one kind of origin. It is journalled with the request, and read again for its run.
#[expect(unused_variables, reason = "each method does nothing by default")]
pub trait Source {
    fn options(&self) -> RunOptions;

    /// Before a message or a slash command is taken up.
    fn prepare(&self, run: &mut Run) -> Result<(), Halt> {
        Ok(())
    }

    /// Stages 2 to 4 for a message. After a restart, the model may have answered already.
    fn answer(&self, run: &mut Run) -> Result<(), Halt> {
        execute::answer(run, &run.request.text)
    }

    /// Before the message is stored. It may add to `text`, and returns false if there is nothing to do.
    fn open(&self, run: &mut Run, plan: &Plan, text: &mut String) -> Result<bool, Halt> {
        Ok(true)
    }

    /// Adds what came with `request` and is not here yet. That request may be joining the run.
    fn fetch(&self, run: &Run, request: &Request, content: &mut Content) -> Result<(), Halt> {
        Ok(())
    }

    /// Called before the ending is journalled, so that a crash between the two repeats this and
    /// loses nothing. It must be idempotent. An error means that the process is leaving.
    fn deliver(&self, hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop> {
        match messenger() {
            Some(messenger) if request.options().to.is_some() => {
                messenger.deliver(hub, request, ended)
            }
            _ => Ok(()),
        }
    }
}

/// The parts of a message.
pub struct Content {
    pub quotes: Vec<Quote>,
    pub text: String,
    pub files: Vec<Block>,
}

/// Makes a `Source` known under the name by which it is stored.
pub struct SourceKind {
    name: &'static str,
    read: fn(&str) -> serde_json::Result<Box<dyn Source>>,
}

impl Row for SourceKind {}

impl SourceKind {
    pub const fn new<S: Source + DeserializeOwned + 'static>(name: &'static str) -> SourceKind {
        SourceKind {
            name,
            read: |json| Ok(Box::new(serde_json::from_str::<S>(json)?)),
        }
    }

    /// `None` for an origin of another kind.
    pub fn data<S: DeserializeOwned>(&self, origin: &Origin) -> Option<S> {
        let is_own = origin.kind == self.name;
        is_own.then(|| serde_json::from_str(origin.data.get()).ok())?
    }

    pub fn origin(&self, source: &(impl Source + Serialize)) -> Origin {
        Origin {
            kind: self.name.to_owned(),
            data: serde_json::value::to_raw_value(source).expect("a source is plain data"),
            options: source.options(),
        }
    }
}

pub fn of(origin: &Origin) -> Result<Box<dyn Source>> {
    let mut kinds = [&CLIENT, &SERVER].into_iter().chain(extension::rows());
    let Some(kind) = kinds.find(|kind| kind.name == origin.kind) else {
        let kind = text::preview(&origin.kind, 64);
        let problem =
            format!("It came from `{kind}`, and this build lacks the extension for that.");
        return Err(Code::AgentUnavailable.error(problem));
    };
    (kind.read)(origin.data.get()).map_err(|_| damaged())
}

/// Reads a journalled request of any format.
pub fn read_request(json: &str) -> Result<Request> {
    let earlier = || serde_json::from_str(&migrate::request(json)?).ok();
    let mut request: Request = serde_json::from_str(json)
        .ok()
        .or_else(earlier)
        .ok_or_else(damaged)?;
    request.origin.options = of(&request.origin)?.options();
    if request.options().to.is_some() && messenger().is_none() {
        let problem = "Its reply must be delivered, and this build lacks the extension for that.";
        return Err(Code::AgentUnavailable.error(problem));
    }
    Ok(request)
}

/// The one path that every result takes.
pub fn deliver(hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop> {
    // No request is accepted or read without its source.
    of(&request.origin).map_or(Ok(()), |source| source.deliver(hub, request, ended))
}

pub(crate) const CLIENT: SourceKind = SourceKind::new::<Client>("client");
const SERVER: SourceKind = SourceKind::new::<Server>("server");

/// A caller of `/v1/runs`, who takes the reply from there.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Client {
    /// A session whose client shows what is delivered to it later.
    #[serde(skip_serializing_if = "is_default")]
    pub page: Option<SessionKey>,
    #[serde(skip_serializing_if = "is_default")]
    pub one_shot: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub unattended: bool,
    /// The reply is delivered there too.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<Target>,
}

impl Source for Client {
    fn options(&self) -> RunOptions {
        RunOptions {
            label: "client",
            one_shot: self.one_shot,
            typed: true,
            always_stored: self.page.is_some(),
            attended: !self.unattended,
            returned_only: self.to.is_none(),
            chat: self.page.clone().map(Target::Session),
            to: self.to.clone(),
            ..RunOptions::default()
        }
    }
}

#[derive(Deserialize)]
struct Server;

impl Source for Server {
    fn options(&self) -> RunOptions {
        Origin::server().options
    }
}

/// Gets words to someone who is not waiting for them. Without one, notices go only to the log, and
/// a reply only to its client.
pub trait Messenger: Sync {
    /// Refuses a target that this grant may not write to. Gives its one true spelling. In `request`, it sets
    /// whom the reply must be marked as being from, and narrows the grant for who will read it.
    fn address(&self, config: &Config, request: &mut Request, to: &Target) -> Result<Target>;

    /// As `Source::deliver`, to the request's `to`.
    fn deliver(&self, hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop>;

    fn owners_chat(&self, config: &Config) -> Option<Target>;

    fn tell_owner(&self, hub: &Arc<Hub>, message: &str);

    /// Sends `words`, which put this question, to its addressee. Returns whether they have a chat for that.
    fn ask(&self, hub: &Arc<Hub>, pending: &Pending, words: &str) -> bool;
}

impl Row for &'static dyn Messenger {}

pub fn messenger() -> Option<&'static dyn Messenger> {
    extension::rows().copied().next()
}
