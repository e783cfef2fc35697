//! One entry of the config's `bridges`.

use std::path::Path;

use peacrab::base::{check_label, expand_tilde, masks, variable};
use peacrab::config::{Checked, Strings, require};
use peacrab::sandbox::{CommandSpec, child};
use serde::Deserialize;

use crate::ext::channels::section;
use crate::ext::people::{ChannelKind, Peer};

pub const KIND: ChannelKind = ChannelKind {
    name: "bridges",
    is_family: true,
    peer_form: "<peer>",
    user_form: "<sender>",
    parse_peer: |peer| is_id(peer).then(|| Peer::whole(peer, false)),
    parse_user: |user| is_id(user).then(|| user.to_owned()),
    check,
};

section::channel_section! {
    pub struct BridgeSection {
        command: Option<Launch>,
        env: Strings,
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a list of a program and its arguments, or a shell command"
)]
enum Launch {
    Words(Vec<String>),
    Script(String),
}

pub fn is_id(id: &str) -> bool {
    check_label("", id).is_ok()
}

impl BridgeSection {
    fn words(&self) -> Vec<String> {
        match &self.command {
            Some(Launch::Words(words)) => words.clone(),
            Some(Launch::Script(script)) => script.split_whitespace().map(str::to_owned).collect(),
            None => Vec::new(),
        }
    }

    fn program(&self) -> String {
        let first = self.words().into_iter().next().unwrap_or_default();
        expand_tilde(&first).map_or(first, |path| path.display().to_string())
    }

    pub fn command(&self, home: &Path) -> CommandSpec {
        let mut command = match &self.command {
            Some(Launch::Script(script)) => child::shell(script),
            _ => child::configured(&self.program(), self.words().get(1..).unwrap_or(&[]), home),
        };
        command.current_dir(home).envs(&self.env);
        command
    }

    /// The program's name, if it cannot be found. Only a shell could say that of a shell command.
    pub fn missing_program(&self, home: &Path) -> Option<String> {
        let program = self.program();
        let path = self
            .env
            .get("PATH")
            .cloned()
            .or_else(|| variable("PATH"))
            .unwrap_or_default();
        let is_there = match program.contains('/') {
            true => home.join(&program).is_file(),
            false => std::env::split_paths(&path).any(|folder| folder.join(&program).is_file()),
        };
        (!is_there && matches!(self.command, Some(Launch::Words(_)))).then_some(program)
    }
}

fn check(key: &str, json: &str) -> Checked {
    let own: BridgeSection = serde_json::from_str(json)?;
    require(
        !own.program().is_empty(),
        format!("{key}.command"),
        "give the bridge's program and its arguments",
    )?;
    masks::register_within(key, &own.words().join(" "));
    for (name, value) in &own.env {
        masks::register_if_named_so(name, value);
        masks::register_within(name, value);
    }
    Ok(())
}
