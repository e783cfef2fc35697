//! The bounds of sub-agents.

use peacrab::config::{Checked, Config, Document, Section, require};

/// `limits.children`: child runs that have not ended. Then another is refused.
pub struct MostChildren(pub usize);

pub const SECTION: Section = Section {
    keys: &["limits.children"],
    read,
    check: |_| Ok(()),
};

fn read(document: &Document, config: &mut Config) -> Checked {
    let most = document.get_or("limits.children", 8)?;
    config.set_section(MostChildren(most));
    require(most <= 1000, "limits.children", "must be from 0 to 1000")
}
