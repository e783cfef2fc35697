//! The heartbeat: a run that goes through HEARTBEAT.md every so often.

use std::sync::Arc;
use std::time::Duration;

use peacrab::agent::workspace::read_file;
use peacrab::agent::{Ended, Hub, Source, SourceKind};
use peacrab::base::{Code, Result, SessionKey, Stop, Target, clock, is_default, text};
use peacrab::config::{AgentId, Checked, Config, Document, Section, passes, require};
use peacrab::queue::{Request, RunOptions, Work};
use peacrab::sandbox::WorkspaceScope;
use serde::{Deserialize, Serialize};

use super::job::LastReply;
use super::limits::JOB_BYTES;
use super::results;
use super::scheduler::{previous_reply, report, start};
use crate::ext::delivery::deliver;
use crate::ext::people::{HasDirectory, for_readers};

pub const SECTION: Section = Section {
    keys: &["heartbeat"],
    read,
    check,
};

fn read(document: &Document, config: &mut Config) -> Checked {
    let heartbeat: Option<Heartbeat> = document.object("heartbeat")?;
    config.set_section(heartbeat);
    Ok(())
}

fn check(config: &mut Config) -> Checked {
    let Some(heartbeat) = config.section::<Option<Heartbeat>>() else {
        return Ok(());
    };
    let sane = |every: &String| {
        clock::duration(every).is_some_and(|every| every >= Duration::from_secs(1))
    };
    require(
        heartbeat.every.iter().all(sane),
        "heartbeat.every",
        "expected an interval such as 30m or 2h",
    )?;
    passes(config.agent(&heartbeat.agent.0), "heartbeat.agent")?;
    match &heartbeat.to {
        // A person may be named before they are paired.
        None | Some(Target::Person(_)) => Ok(()),
        Some(target) => passes(config.check_target(target), "heartbeat.to"),
    }
}

pub const KIND: SourceKind = SourceKind::new::<Beat>("heartbeat");

#[derive(Serialize, Deserialize)]
struct Beat {
    to: Option<Target>,
    /// As `RunOptions` has it.
    #[serde(default, skip_serializing_if = "is_default", rename = "hasCleanQuotes")]
    has_clean_quotes: bool,
}

impl Source for Beat {
    fn options(&self) -> RunOptions {
        RunOptions {
            has_clean_quotes: self.has_clean_quotes,
            ..RunOptions::background("heartbeat", self.to.clone())
        }
    }

    fn deliver(&self, hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop> {
        let delivery = results::reply(hub, None, request, ended);
        let posted = deliver(hub, request, &ended.result, delivery)?;
        results::last_reply(ended, &posted)
            .inspect(|told| told.keep_for_heartbeat(&hub.config().home));
        Ok(())
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Heartbeat {
    pub every: Option<String>,
    pub to: Option<Target>,
    pub agent: AgentId,
    pub active_hours: Option<Hours>,
}

/// `08:00-22:00`, as minutes after midnight. It may span midnight.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Hours {
    from: u16,
    to: u16,
}

impl Hours {
    pub fn contains(self, minute: u16) -> bool {
        if self.from < self.to {
            (self.from..self.to).contains(&minute)
        } else {
            !(self.to..self.from).contains(&minute)
        }
    }
}

impl TryFrom<String> for Hours {
    type Error = &'static str;

    fn try_from(hours: String) -> Result<Hours, Self::Error> {
        let minute = |time: &str| match time.trim() {
            "24:00" => Some(24 * 60),
            time => {
                let time = jiff::civil::Time::strptime("%H:%M", time).ok()?;
                Some(time.hour() as u16 * 60 + time.minute() as u16)
            }
        };
        let parsed = hours.split_once('-').and_then(|(from, to)| {
            Some(Hours {
                from: minute(from)?,
                to: minute(to)?,
            })
        });
        parsed.ok_or("expected hours such as 08:00-22:00")
    }
}

pub fn beat(hub: &Arc<Hub>, heartbeat: &Heartbeat) -> Result<()> {
    let (config, agent) = (hub.config(), &heartbeat.agent.0);

    let workspace =
        hub.services()
            .workspaces
            .current(&config, agent, &WorkspaceScope::agents(true))?;
    let tasks = read_file(&config, &workspace.paths, "HEARTBEAT.md")
        .map_err(|cause| Code::Internal.error(format!("HEARTBEAT.md: {cause}.")))?;
    let Some(tasks) = tasks.filter(|tasks| has_tasks(&tasks.text)) else {
        return Ok(());
    };
    tasks
        .warning(workspace.paths.workspace.join("HEARTBEAT.md").display())
        .inspect(|warning| report(hub, warning));
    let tasks = text::excerpt(&tasks.text, JOB_BYTES);
    let text = format!(
        "[Heartbeat. Go through this list. If nothing needs the user's attention, reply only HEARTBEAT_OK.]\n{tasks}"
    );
    let to = heartbeat.to.clone().or(config.directory().owners_chat());
    let grant = config
        .owners_grant(config.agent(agent)?)?
        .renewed(&*config)?;
    let grant = for_readers(grant.for_schedule(false), to.as_ref(), &config);
    let told = LastReply::by_heartbeat(&config.home);
    let origin = KIND.origin(&Beat {
        to,
        has_clean_quotes: told.as_ref().is_some_and(|told| told.is_clean),
    });
    let request = Request {
        quotes: previous_reply(told, &config),
        ..Request::new(
            SessionKey::new(agent, "heartbeat"),
            Work::Message,
            text,
            grant,
            origin,
        )
    };
    start(hub, &request, None).map(drop)
}

/// Front matter, comments, headings, fences, bare tags, and items that are empty or ticked are no work.
pub fn has_tasks(file: &str) -> bool {
    let front_matter = file
        .strip_prefix("---\n")
        .and_then(|rest| rest.split_once("\n---"));
    let is_field = |line: &str| {
        line.trim().is_empty()
            || line.starts_with(' ')
            || line.split(' ').next().is_some_and(|key| key.ends_with(':'))
    };
    let body = front_matter
        .filter(|(fields, _)| fields.lines().all(is_field))
        .map_or(file, |(_, body)| body);
    let mut parts = body.split("<!--");
    let first = parts.next().unwrap_or("");
    let uncommented: String = [first]
        .into_iter()
        .chain(parts.map(|part| part.split_once("-->").map_or("", |(_, rest)| rest)))
        .collect();
    let lines: Vec<&str> = uncommented.lines().map(str::trim).collect();
    let is_underline = |line: &&str| {
        line.len() >= 3 && (line.bytes().all(|b| b == b'=') || line.bytes().all(|b| b == b'-'))
    };
    lines.iter().enumerate().any(|(at, line)| {
        let item = line.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+>.) ".contains(c));
        let is_heading =
            line.starts_with('#') || (item == *line && lines.get(at + 1).is_some_and(is_underline));
        let is_tag = item.starts_with('<')
            && item.find('>') == Some(item.len() - 1)
            && !item.contains("://");
        let is_markup = is_tag
            || ["```", "~~~", "[x]", "[X]", "[//]:"]
                .iter()
                .any(|start| item.starts_with(start));
        !is_heading && !is_markup && item.contains(char::is_alphanumeric)
    })
}
