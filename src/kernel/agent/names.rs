//! Checks the names of wire formats, tool styles and tools in a config, which only their own lists know.

use super::model::wire;
use super::style;
use super::tool::tool_set;
use crate::base::text;
use crate::config::{Checked, Config, ConfigError, Provider, Section, require, unknown};
use crate::extension::{self, Missing, Name};

pub const SECTION: Section = Section {
    keys: &[],
    read: |_, _| Ok(()),
    check,
};

fn check(config: &mut Config) -> Checked {
    for (name, provider) in &config.providers {
        check_provider(provider, &format!("providers.{name}"))?;
        for (id, model) in &provider.models {
            check_provider(model, &format!("providers.{name}.models.{id}"))?;
        }
    }
    check_denied_tools(config)
}

fn check_provider(provider: &Provider, key: &str) -> Checked {
    let wires: Vec<_> = wire::all().map(|wire| wire.name).collect();
    check_choice(&provider.api, &wires, format!("{key}.api"))?;
    let mut styles = vec!["auto", "native"];
    styles.extend(style::styles().map(|style| style.name()));
    check_choice(&provider.tool_style, &styles, format!("{key}.toolStyle"))
}

fn check_choice(given: &Option<String>, valid: &[&str], key: String) -> Checked {
    let Some(wrong) = given.as_deref().filter(|given| !valid.contains(given)) else {
        return Ok(());
    };
    let missing = extension::missing(Name::Value(wrong)).map(Missing::message);
    Err(ConfigError::Key(
        key,
        missing.unwrap_or_else(|| unknown("value", wrong, valid)),
    ))
}

/// One config should serve every build, so it may deny a tool that is not in this one.
fn check_denied_tools(config: &Config) -> Checked {
    let absent = extension::names().filter_map(|(name, missing)| match name {
        Name::Tool(tool) => missing.and(Some(tool)),
        _ => None,
    });
    let mut all: Vec<_> = tool_set::tools()
        .map(|tool| tool.name)
        .chain(absent)
        .collect();
    all.dedup();
    for (id, agent) in &config.agents {
        for (index, denied) in agent.deny_tools.iter().enumerate() {
            let exists = all.contains(&denied.as_str()) || tool_set::is_external_name(denied);
            let guess = text::suggestion(denied, all.iter().copied());
            let problem = format!("no such tool.{guess} There are: {}", all.join(", "));
            require(exists, format!("agents.{id}.denyTools[{index}]"), &problem)?;
        }
    }
    Ok(())
}
