//! OpenClaw's lists of allowed and denied tools, applied to ours. Pure.

use peacrab::sandbox::Right;

use crate::ext::import::source::setting::Setting;

/// Each of our tools, the right that it needs, and the names under which OpenClaw's lists cover it.
pub const TOOLS: [(&str, Right, &str); 12] = [
    ("read", Right::Read, "read group:fs"),
    ("send_file", Right::Send, "read group:fs"),
    ("write", Right::Write, "write group:fs"),
    ("edit", Right::Write, "edit group:fs"),
    ("exec", Right::Exec, "exec bash group:runtime"),
    ("process", Right::Exec, "process group:runtime"),
    (
        "web_fetch",
        Right::Web,
        "web_fetch group:web group:openclaw",
    ),
    (
        "web_search",
        Right::Web,
        "web_search group:web group:openclaw",
    ),
    (
        "memory_search",
        Right::Memory,
        "memory_search group:memory group:openclaw",
    ),
    (
        "cron",
        Right::Schedule,
        "cron automations group:automation group:openclaw",
    ),
    (
        "message",
        Right::Message,
        "message group:messaging group:openclaw",
    ),
    (
        "sessions_spawn",
        Right::Spawn,
        "sessions_spawn group:sessions group:openclaw",
    ),
];
const ALL_MCP: [&str; 2] = ["bundle-mcp", "group:plugins"];

/// One pair of lists. A tool must pass every layer.
#[derive(Clone, Default)]
pub struct Layer {
    /// `None` allows all.
    pub allow: Option<Vec<String>>,
    pub deny: Vec<String>,
}

#[derive(Clone, Default)]
pub struct ToolPolicy(pub Vec<Layer>);

pub fn words(list: &str) -> Vec<String> {
    list.split_whitespace().map(str::to_owned).collect()
}

impl Layer {
    /// From `allow` and `deny`. To OpenClaw, an empty `allow` is none.
    pub fn of(tools: &Setting) -> Layer {
        let mut allow = tools.get("allow").names();
        let is_limited = !allow.is_empty();
        allow.extend(tools.get("alsoAllow").names());
        Layer {
            allow: is_limited.then_some(allow),
            deny: tools.get("deny").names(),
        }
    }

    /// A profile that is not known here allows nothing.
    pub fn of_profile(profile: &Setting, also: &Setting) -> Layer {
        let mut allow = words(match profile.word().as_deref() {
            None if !profile.is_set() => "*",
            Some("full") => "*",
            Some("coding") => {
                "group:fs group:runtime group:web group:sessions group:memory cron bundle-mcp"
            }
            Some("messaging") => "message bundle-mcp",
            _ => "",
        });
        allow.extend(also.names());
        Layer::allowing(allow)
    }

    pub fn allowing(allow: Vec<String>) -> Layer {
        Layer {
            allow: Some(allow),
            deny: Vec::new(),
        }
    }

    pub fn denying(list: &str) -> Layer {
        Layer {
            allow: None,
            deny: words(list),
        }
    }

    fn lets(&self, names: &[&str]) -> bool {
        let covers = |patterns: &Vec<String>| {
            let is_named = |pattern: &String| names.iter().any(|name| fits(pattern, name));
            patterns.iter().any(is_named)
        };
        !covers(&self.deny) && self.allow.as_ref().is_none_or(covers)
    }

    /// For one of `TOOLS`.
    pub fn allows(&self, tool: &str) -> bool {
        let found = TOOLS.iter().find(|(own, ..)| *own == tool);
        found.is_some_and(|(.., names)| self.lets(&names.split(' ').collect::<Vec<_>>()))
    }
}

impl ToolPolicy {
    pub fn allows(&self, tool: &str) -> bool {
        self.0.iter().all(|layer| layer.allows(tool))
    }

    pub fn allows_mcp_tool(&self, name: &str) -> bool {
        self.0
            .iter()
            .all(|layer| layer.lets(&[name, ALL_MCP[0], ALL_MCP[1]]))
    }

    /// Whatever tools the server has, but for those that `denied_mcp_tools` names.
    pub fn allows_server(&self, server: &str) -> bool {
        let start = format!("{}__", server.to_lowercase());
        let may_fit = |pattern: &String| {
            let pattern = pattern.to_lowercase();
            let fixed = pattern.split_once('*').map(|(fixed, _)| fixed);
            fixed.is_some_and(|fixed| fixed.starts_with(&start) || start.starts_with(fixed))
        };
        // Only a pattern that takes any name fits this one.
        self.allows_mcp_tool(&format!("{start}\0"))
            && !self.0.iter().flat_map(|layer| &layer.deny).any(may_fit)
    }

    pub fn denied_mcp_tools(&self) -> Vec<String> {
        let denied = self.0.iter().flat_map(|layer| &layer.deny);
        let exact = denied.filter(|name| name.contains("__") && !name.contains('*'));
        exact.cloned().collect()
    }
}

/// In any letter case, with `*` for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.trim().to_lowercase(), name.to_lowercase());
    let Some((start, more)) = pattern.split_once('*') else {
        return pattern == name;
    };
    // `*` stands for tools. It would take `group:runtime` for `*time`.
    if name.contains(':') {
        return false;
    }
    let (middle, end) = more.rsplit_once('*').unwrap_or(("", more));
    let inner = name
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end));
    let mut rest = inner;
    for part in middle.split('*') {
        rest = rest.and_then(|rest| Some(rest.split_once(part)?.1));
    }
    rest.is_some()
}
