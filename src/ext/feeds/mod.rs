//! The skill `feeds`. `http://feeds.internal/<name>` gives the feed at exactly the address in the config,
//! so following one opens its host to nothing that a model writes.
//!
//! Its script runs in the sandbox, and keeps `.feeds-seen.json` in the workspace.

use std::collections::BTreeMap;
use std::time::Duration;

use peacrab::agent::workspace::BundledSkill;
use peacrab::agent::{ActiveCall, Report, Service, Services};
use peacrab::base::{Cancel, mask, masks, net};
use peacrab::config::{Agent, Checked, Config, Document, Section, check_url, require};
use peacrab::extension::Rows;
use peacrab::limits::REDIRECTS;
use peacrab::sandbox::{Chooser, WebAccess, WebError, WorkspaceScope};
use serde_json::json;
use ureq::http::{Request, Uri};

use crate::ext::fetch::{escape, is_same_server, join};
use crate::ext::services::{self, BuiltIn, ServiceCall, ServiceRequest, ServiceResponse};

/// For each address, with its body.
const FEED_WAIT: Duration = Duration::from_secs(30);

pub const ROWS: Rows = &[
    &Section {
        keys: &["feeds"],
        read,
        check: |config| services::check_free(config, "feeds", is_set_up(config)),
    },
    &BundledSkill {
        hint: "news",
        obstacle,
        scripts: &[("feeds.py", include_str!("feeds.py"))],
        ..BundledSkill::new("feeds", include_str!("SKILL.md"))
    },
    &BuiltIn {
        name: "feeds",
        is_set_up,
        authorize,
    },
    &(&Diagnostics as &dyn Service),
];

/// Addresses, by their names.
struct Feeds(BTreeMap<String, String>);

fn read(document: &Document, config: &mut Config) -> Checked {
    let mut feeds: BTreeMap<String, String> = document.object("feeds")?;
    for (name, url) in &mut feeds {
        let key = format!("feeds.{name}");
        require(!name.trim().is_empty(), &key, "a feed needs a name")?;
        *url = services::as_http(url);
        masks::register_within("feed", url);
        check_url(&Some(url.clone()), key)?;
    }
    config.set_section(Feeds(feeds));
    Ok(())
}

fn is_set_up(config: &Config) -> bool {
    !config.section::<Feeds>().0.is_empty()
}

fn obstacle(config: &Config, agent: &Agent, scope: &WorkspaceScope) -> Option<String> {
    if !is_set_up(config) {
        return Some("not set up; add `feeds` to the config".into());
    }
    if !scope.is_owners() {
        return Some("the feeds are the owner's".into());
    }
    services::out_of_reach(agent)
}

fn authorize(
    request: ServiceRequest,
    web: &WebAccess,
    call: &ActiveCall,
    cancel: &Cancel,
) -> Result<ServiceCall, WebError> {
    let refuse = |problem: &str| Err(WebError::Refused(problem.into()));
    if !call.grant.caller.is_owner() {
        return refuse("the feeds are the owner's");
    }
    let uri: Uri = request.url.parse().map_err(|_| WebError::NotHttp)?;
    if request.method != "GET" || uri.query().is_some() {
        return refuse("a feed can only be read, by its name alone");
    }
    let name = net::percent_decode(uri.path().trim_start_matches('/')).unwrap_or_default();
    let config = call.hub.config();
    let Feeds(feeds) = config.section();
    let response = match feeds.get(&name) {
        Some(url) => download(url, web, cancel)?,
        None if name.is_empty() => ServiceResponse::json(&json!(Vec::from_iter(feeds.keys()))),
        None => return refuse("no feed has that name"),
    };
    Ok(ServiceCall::new(|| Ok(response)))
}

fn download(address: &str, web: &WebAccess, cancel: &Cancel) -> Result<ServiceResponse, WebError> {
    let (mut url, mut chooser) = (address.to_owned(), Chooser::Owner);
    for _ in 0..=REDIRECTS {
        url = escape(url.split('#').next().unwrap_or(""));
        let route = web.route(&url, chooser, None, cancel)?;
        let response = cancel.detach(move || route.send(Request::new(()), FEED_WAIT));
        let response = response.map_err(|_| WebError::Transport("it was stopped".into()))??;
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let Some(location) = header("location").filter(|_| response.status().is_redirection())
        else {
            // Its charset, and what its relative links start from.
            let kind = header("content-type").map(|kind| ("content-type".to_owned(), mask(kind)));
            let place = url
                .split('?')
                .next()
                .map(|place| ("content-location".to_owned(), mask(place)));
            return Ok(ServiceResponse {
                status: response.status().as_u16(),
                headers: kind.into_iter().chain(place).collect(),
                body: Box::new(response.into_body().into_reader()),
            });
        };
        let next = join(&url, location);
        if !is_same_server(&url, &next) {
            chooser = Chooser::Other;
        }
        url = next;
    }
    Err(WebError::Transport(format!(
        "more than {REDIRECTS} redirects"
    )))
}

struct Diagnostics;

impl Service for Diagnostics {
    fn examine(&self, config: &Config, _: &Services, report: Report) {
        if is_set_up(config) {
            report(
                "feeds",
                services::check_modules(config, "feedparser", "python3-feedparser"),
            );
        }
    }
}
