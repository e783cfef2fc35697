//! The skill `peacrab`: the manual of this version, which `read` gives from the binary.

use peacrab::agent::workspace::{BundledSkill, Files};
use peacrab::extension::Rows;

pub const ROWS: Rows = &[&BundledSkill {
    hint: "you, and your set-up",
    pages: PAGES,
    appendix: contents,
    ..BundledSkill::new("peacrab", include_str!("SKILL.md"))
}];

macro_rules! pages {
    ($($name:literal)*) => {
        &[
            ("README.md", include_str!("../../../README.md")),
            $(($name, include_str!(concat!("../../../docs/", $name)))),*
        ]
    };
}

// All of docs/ but the pages for developers. A test names any that is missing here.
const PAGES: Files = pages! {
    "approvals.md" "background.md" "bridges.md" "changelog.md" "channels.md" "commands.md" "config.md"
    "context.md" "daily-life.md" "discord.md" "feishu.md" "http-api.md" "install.md" "jobs.md"
    "local-models.md" "matrix.md" "mcp.md" "memory.md" "models.md" "network.md" "openclaw.md" "people.md"
    "recipes.md" "research.md" "security.md" "skills.md" "telegram.md" "tools.md" "traces.md" "undo.md"
    "web.md" "webhooks.md"
};

/// Each page's headings, with the lines at which they stand.
fn contents() -> String {
    let mut contents = format!(
        "\nThis is version {}. Its pages:\n",
        env!("CARGO_PKG_VERSION")
    );
    for (name, page) in PAGES {
        let mut is_code = false;
        let headings = (1..).zip(page.lines()).filter_map(|(number, line)| {
            is_code ^= line.trim_start().starts_with("```");
            let heading = line.strip_prefix("## ").filter(|_| !is_code)?;
            Some(format!(" {heading} ({number});"))
        });
        contents += &format!(
            "- {name}:{}\n",
            headings.collect::<String>().trim_end_matches(';')
        );
    }
    contents
}
