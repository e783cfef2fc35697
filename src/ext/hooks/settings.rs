//! The config's `preprocess` and `hooks`.

use peacrab::base::{env, masks};
use peacrab::config::{Checked, Config, Document, Section, require};
use peacrab::limits::Seconds;
use serde::Deserialize;

pub const SECTION: Section = Section {
    keys: &["preprocess", "hooks"],
    read,
    check: |_| Ok(()),
};

pub struct HookSettings {
    pub rules: Vec<Rule>,
    pub commands: Vec<HookCommand>,
}

fn read(document: &Document, config: &mut Config) -> Checked {
    let mut settings = HookSettings {
        rules: document.get("preprocess")?,
        commands: document.get("hooks")?,
    };
    for (index, rule) in settings.rules.iter().enumerate() {
        let key = format!("preprocess[{index}]");
        let patterns: Vec<_> = [&rule.prefix, &rule.contains, &rule.equals]
            .into_iter()
            .flatten()
            .collect();
        let one_pattern = matches!(patterns[..], [pattern] if !pattern.is_empty());
        require(
            one_pattern,
            &key,
            "needs exactly one of prefix, contains and equals, not empty",
        )?;
        require(
            rule.action == RuleAction::Drop || rule.text.is_some(),
            &key,
            "reply and replace need a `text`",
        )?;
    }
    for (index, hook) in settings.commands.iter_mut().enumerate() {
        require(
            !hook.command.is_empty(),
            format!("hooks[{index}].command"),
            "needs a program to run",
        )?;
        env::expand_program(&mut hook.command[0]);
        masks::register_within("command", &hook.command.join(" "));
    }
    config.set_section(settings);
    Ok(())
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Rule {
    pub prefix: Option<String>,
    pub contains: Option<String>,
    pub equals: Option<String>,
    pub channel: Option<String>,
    pub action: RuleAction,
    pub text: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleAction {
    Drop,
    Reply,
    Replace,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct HookCommand {
    pub on: HookEvent,
    pub command: Vec<String>,
    pub timeout_seconds: Option<Seconds>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum HookEvent {
    Message,
    BeforeTool,
    AfterTool,
    RunEnd,
}
