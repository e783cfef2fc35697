//! The config's `mcpServers`.

use std::collections::BTreeMap;

use peacrab::base::{env, is_identifier, masks};
use peacrab::config::{
    Checked, Config, Document, Section, Strings, check_headers, check_url, require,
};
use peacrab::limits::Seconds;
use serde::Deserialize;

pub const SECTION: Section = Section {
    keys: &["mcpServers"],
    read,
    check: |_| Ok(()),
};

pub type McpServers = BTreeMap<String, McpServer>;

fn read(document: &Document, config: &mut Config) -> Checked {
    let mut servers: McpServers = document.get("mcpServers")?;
    servers.retain(|_, server| !server.disabled);
    for (name, server) in &mut servers {
        server.allow.extend(
            server
                .always_allow
                .drain(..)
                .chain(server.auto_approve.drain(..)),
        );
        for (name, value) in server.env.iter().chain(&server.headers) {
            masks::register_if_named_so(name, value);
            masks::register_within(name, value);
        }
        let url = server.url.as_deref().unwrap_or("");
        masks::register_within(name, &format!("{url} {}", server.args.join(" ")));
        server.command.iter_mut().for_each(env::expand_program);

        let key = format!("mcpServers.{name}");
        require(
            is_identifier(name),
            &key,
            "a server's name has 1 to 64 letters, digits, - and _",
        )?;
        require(
            server.command.is_some() != server.url.is_some(),
            &key,
            "needs either `command` or `url`",
        )?;
        check_url(&server.url, format!("{key}.url"))?;
        check_headers(&server.headers, &key)?;
    }
    config.set_section(servers);
    Ok(())
}

#[derive(Clone, PartialEq, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct McpServer {
    /// Ignored, since `command` or `url` gives the transport. Other clients' configs have this key.
    pub r#type: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: Strings,
    pub url: Option<String>,
    pub headers: Strings,
    pub tools: Option<Vec<String>>,
    pub timeout_seconds: Option<Seconds>,
    /// The tools that never ask, or `*`.
    pub allow: Vec<String>,
    /// Other clients' names for that.
    always_allow: Vec<String>,
    auto_approve: Vec<String>,
    disabled: bool,
}
