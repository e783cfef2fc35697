//! What a route is: one row, which says who may use it.

use std::sync::Arc;

use serde_json::Value;

use super::request::HttpRequest;
use super::response::Response;
use crate::agent::{Hub, entry};
use crate::base::{Error, Result, SessionKey};
use crate::config::Config;
use crate::extension::Row;
use crate::limits::PAGE_ITEMS;
use crate::sandbox::Principal;

pub struct Route {
    pub method: &'static str,
    /// `{name}` stands for one part, and `*` for all that are left. After `?` stands a parameter
    /// that the query must have.
    pub path: &'static str,
    pub access: Access,
    pub handle: fn(&RouteCall) -> Result<Response>,
}

impl Row for Route {}

/// The least token that a route takes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    /// A chat token too.
    Any,
    /// A member's or a guest's. The route shows them only what is theirs.
    Person,
    Owner,
}

/// A route whose callers have no token.
pub struct OpenRoute {
    pub matches: fn(&str) -> bool,
    /// From a request's head, whether its body is read.
    pub admit: fn(&Config, &HttpRequest) -> Result<Proof>,
    /// `None` for a method that it does not take.
    pub handle: fn(&Arc<Hub>, &HttpRequest) -> Option<Result<Response>>,
}

impl Row for OpenRoute {}

/// What a request's head shows of a sender who has no token.
pub enum Proof {
    /// No body is read.
    NotNeeded,
    /// Only the body can show who it is, so a small one is read.
    InBody,
    Given,
}

/// The shape of errors for the paths that begin with one of these.
pub struct ErrorShape {
    pub paths: &'static [&'static str],
    pub body: fn(&Error) -> Value,
}

impl Row for ErrorShape {}

impl Route {
    pub const fn new(
        method: &'static str,
        path: &'static str,
        access: Access,
        handle: fn(&RouteCall) -> Result<Response>,
    ) -> Route {
        Route {
            method,
            path,
            access,
            handle,
        }
    }
}

pub struct RouteCall<'a> {
    pub hub: &'a Arc<Hub>,
    pub caller: &'a Principal,
    pub request: &'a HttpRequest,
    /// What stood for each `{name}`, and for `*`.
    pub parts: Vec<String>,
}

impl RouteCall<'_> {
    /// The first of `parts`.
    pub fn id(&self) -> &str {
        &self.parts[0]
    }

    /// The session that the first of `parts` names, as this caller means it.
    pub fn session(&self) -> Result<SessionKey> {
        let agent = self.request.query("agentId");
        entry::session_for(&self.hub.config(), self.caller, self.id(), agent.as_deref())
    }

    pub fn cursor(&self) -> Option<String> {
        self.request.query("cursor")
    }

    /// The most items on a page.
    pub fn limit(&self) -> Result<usize> {
        let asked = self.request.number("limit")?.unwrap_or(100);
        Ok(asked.clamp(1, PAGE_ITEMS as u64) as usize)
    }
}
