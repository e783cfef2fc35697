//! An agent's workspace files and skills, and the system prompt that is made of them.

mod agreed;
mod bundled;
mod claims;
mod files;
pub mod front_matter;
pub mod prompt;
mod skill_secrets;
pub mod skills;
mod watch;

pub use bundled::{BundledSkill, Files};
pub(crate) use files::Workspaces;
pub use files::{STARTER_USER, STARTERS, Workspace, read_file, stray_entries};
pub(crate) use prompt::SKILL_INDEX;
pub use prompt::SystemPrompt;
pub(crate) use skills::BASE_DIR;
pub use skills::Skill;
