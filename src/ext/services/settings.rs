//! The config's `services`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use peacrab::base::{expand_tilde, masks, text};
use peacrab::config::{
    Checked, Config, Document, Section, Strings, check_headers, check_url, require,
};
use peacrab::sandbox::{Principal, WorkspaceKind, WorkspaceScope};
use serde::Deserialize;

pub const SECTION: Section = Section {
    keys: &["services"],
    read,
    check: |_| Ok(()),
};

/// A part of a path with so many characters is taken for a key.
const KEY_IN_PATH: usize = 20;

pub type Services = BTreeMap<String, Service>;

#[derive(Clone, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Service {
    /// Without a slash at its end.
    pub base_url: String,
    pub headers: Strings,
    /// For HTTP's basic authentication.
    user: Option<String>,
    password: Option<String>,
    pub about: String,
    /// Methods that change something need no approval.
    pub write: bool,
    /// Who may use it, beside the owners.
    pub people: Vec<String>,
    pub ca_file: Option<PathBuf>,
}

impl Service {
    pub fn is_open_to(&self, caller: &Principal) -> bool {
        let is_listed = |person: &str| self.people.iter().any(|own| own == person);
        caller.is_owner() || caller.person().is_some_and(is_listed)
    }

    /// Whether a prompt for this workspace speaks of it.
    pub fn is_known_in(&self, scope: &WorkspaceScope) -> bool {
        match &scope.kind {
            WorkspaceKind::Own { person } => self.people.contains(person),
            _ => scope.is_owners(),
        }
    }
}

/// Calendars and feeds are often linked with a scheme that only means "subscribe to this".
pub fn as_http(url: &str) -> String {
    let is_subscription =
        |scheme: &str| ["webcal", "webcals", "feed"].contains(&&*scheme.to_lowercase());
    match url.trim().split_once("://") {
        Some((scheme, rest)) if is_subscription(scheme) => format!("https://{rest}"),
        _ => url.trim().to_owned(),
    }
}

fn read(document: &Document, config: &mut Config) -> Checked {
    let mut services = Services::new();
    for (name, mut service) in document.get::<Services>("services")? {
        let key = format!("services.{name}");
        let is_label = (1..=63).contains(&name.len())
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        require(
            is_label,
            &key,
            "a service's name has 1 to 63 letters, digits, - and _",
        )?;
        service.base_url = as_http(&service.base_url).trim_end_matches('/').to_owned();
        check_url(&Some(service.base_url.clone()), format!("{key}.baseUrl"))?;
        require(
            !service.base_url.contains('#'),
            format!("{key}.baseUrl"),
            "cannot have a part after #",
        )?;
        masks::register_within(&name, &service.base_url);
        // Many services take their key in the address, under any name or as a part of the path.
        let (place, query) = service
            .base_url
            .split_once('?')
            .unwrap_or((&service.base_url, ""));
        let values = query
            .split('&')
            .filter_map(|pair| Some(pair.split_once('=')?.1));
        for key in place
            .split('/')
            .skip(3)
            .filter(|part| part.len() >= KEY_IN_PATH)
            // CalDAV's paths hold the user's mail address.
            .filter(|part| !part.contains('@') && !part.contains("%40"))
            .chain(values)
        {
            masks::register(&name, key);
        }
        require(
            service.user.is_some() == service.password.is_some(),
            &key,
            "give both `user` and `password`, or neither",
        )?;
        if let (Some(user), Some(password)) = (&service.user, &service.password) {
            masks::register(&format!("{name}.password"), password);
            let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
            let had = service
                .headers
                .insert("Authorization".into(), format!("Basic {login}"));
            require(
                had.is_none(),
                &key,
                "give either `user` and `password`, or the header Authorization",
            )?;
        }
        check_headers(&service.headers, &key)?;
        let is_plain = |header: &str| {
            ["accept", "content-type", "user-agent"]
                .iter()
                .any(|plain| header.to_lowercase().starts_with(plain))
        };
        for (header, value) in service
            .headers
            .iter()
            .filter(|(header, _)| !is_plain(header))
        {
            // After a scheme such as `Bearer` or `Basic`, the rest can be echoed alone.
            let credential = value
                .trim()
                .split_once(' ')
                .filter(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphabetic()));
            let credential = credential.map_or(value.as_str(), |(_, rest)| rest);
            masks::register(&format!("{name}.{header}"), credential);
            for (_, part) in credential
                .split([';', ','])
                .filter_map(|pair| pair.split_once('='))
            {
                masks::register(&format!("{name}.{header}"), part.trim_matches('"'));
            }
        }
        service.about = text::preview(&service.about, 300);
        service.ca_file = service.ca_file.map(|path| {
            config
                .home
                .join(expand_tilde(&path.to_string_lossy()).unwrap_or(path))
        });
        require(
            services.insert(name.to_lowercase(), service).is_none(),
            &key,
            "is given twice, in two letter cases",
        )?;
    }
    config.set_section(services);
    Ok(())
}

/// A config key that makes a built-in service of its name cannot stand beside a service of that name.
pub fn check_free(config: &Config, name: &str, is_set_up: bool) -> Checked {
    require(
        !is_set_up || !config.section::<Services>().contains_key(name),
        format!("services.{name}"),
        &format!("the key `{name}` takes this name; give the service another"),
    )
}
