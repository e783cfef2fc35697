//! An agent's workspace files and skills, and the system prompt that is made of them.

pub mod claims;
pub mod files;
pub mod front_matter;
pub mod prompt;
pub mod skills;
pub mod watch;

pub use files::{STARTER_USER, STARTERS, Workspace, Workspaces, read_file, stray_entries};
pub use prompt::{SKILL_INDEX, SystemPrompt};
pub use skills::{BASE_DIR, Skill};
