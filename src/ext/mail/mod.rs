//! The skill `mail`, and the service `http://mail.internal/` behind it.
//!
//! The password goes only to `account.py`, which runs outside the sandbox, speaks IMAP and SMTP, and
//! parses no mail. `mail.py` runs in the sandbox, and has neither the password nor a way to those servers.
//! The service can list, fetch and send, and sends only what a person has just been shown. So this file
//! and `outgoing.rs` are part of the trusted base.

mod account;
mod limits;
mod outgoing;
mod settings;

use peacrab::agent::workspace::BundledSkill;
use peacrab::agent::{ActiveCall, Health, Report, Service, Services};
use peacrab::base::{Cancel, disk, mask, text};
use peacrab::config::{Agent, Config};
use peacrab::extension::Rows;
use peacrab::limits::KIB;
use peacrab::sandbox::{WebAccess, WebError, WorkspaceKind, WorkspaceScope};
use serde_json::json;
use ureq::http::Uri;

use self::outgoing::Outgoing;
use self::settings::{Mail, mail_of};
use crate::ext::services::{self, BuiltIn, ServiceCall, ServiceRequest};

pub const ROWS: Rows = &[
    &settings::SECTION,
    &BundledSkill {
        obstacle,
        scripts: &[
            ("mail.py", include_str!("mail.py")),
            ("reading.py", include_str!("reading.py")),
        ],
        ..BundledSkill::new("mail", include_str!("SKILL.md"))
    },
    &BuiltIn {
        name: "mail",
        is_set_up: |config| mail_of(config).is_some(),
        authorize,
    },
    &(&Diagnostics as &dyn Service),
];

const NOT_THEIRS: &str =
    "the mail is open only in private, to an owner and to those in mail.people";

fn is_open_in(mail: &Mail, scope: &WorkspaceScope) -> bool {
    match &scope.kind {
        WorkspaceKind::Agents { .. } => scope.memory,
        WorkspaceKind::Own { person } => mail.people.contains(person),
        WorkspaceKind::Group { .. } => false,
    }
}

fn obstacle(config: &Config, agent: &Agent, scope: &WorkspaceScope) -> Option<String> {
    match mail_of(config) {
        None => Some("not set up; add `mail` to the config".into()),
        Some(mail) if !is_open_in(mail, scope) => Some(NOT_THEIRS.into()),
        Some(_) => services::out_of_reach(agent),
    }
}

fn authorize(
    request: ServiceRequest,
    web: &WebAccess,
    call: &ActiveCall,
    cancel: &Cancel,
) -> Result<ServiceCall, WebError> {
    let (config, scope) = (call.hub.config(), call.grant.workspace_scope());
    let mail = mail_of(&config).ok_or(WebError::NotHttp)?.clone();
    // Chat tokens and webhooks work in the owner's files too.
    if !is_open_in(&mail, &scope) || (scope.is_agents() && !call.grant.caller.is_owner()) {
        return Err(WebError::Refused(NOT_THEIRS.into()));
    }
    let uri: Uri = request.url.parse().map_err(|_| WebError::NotHttp)?;
    let task = match (request.method.as_str(), uri.path()) {
        ("GET", path @ ("/folders" | "/list" | "/message")) => {
            json!({"action": path.trim_start_matches('/'), "query": uri.query().unwrap_or("")})
        }
        ("POST", "/send") => {
            let not_sent = |why: String| WebError::Refused(format!("the mail was not sent: {why}"));
            let message = Outgoing::parse(&request.body).map_err(not_sent)?;
            // It may have megabytes, and the answer may take minutes.
            drop(request.body);
            let question = message.show(&mail, call).map_err(not_sent)?;
            web.ask(None, question, cancel).map_err(not_sent)?;
            json!({"action": "send", "message": message})
        }
        _ => {
            let problem = "the mail service has GET /folders, /list and /message, and POST /send";
            return Err(WebError::Refused(problem.into()));
        }
    };
    Ok(ServiceCall::new(move || {
        account::run(&config.home, &mail, task).map_err(WebError::Transport)
    }))
}

struct Diagnostics;

impl Service for Diagnostics {
    fn examine(&self, config: &Config, _: &Services, report: Report) {
        let Some(mail) = mail_of(config) else {
            return;
        };
        let finding = match account::run(&config.home, mail, json!({"action": "check"})) {
            Ok(response) => {
                let health = if response.status == 200 {
                    Health::Ok
                } else {
                    Health::Failed
                };
                let (said, _) = disk::read_up_to(response.body, KIB).unwrap_or_default();
                (
                    health,
                    text::preview(&mask(&String::from_utf8_lossy(&said)), KIB),
                )
            }
            Err(problem) => (Health::Failed, problem),
        };
        report("mail", finding);
    }
}
