//! What a run may do, and what holds it to that. An auditor reads this first, beside
//! docs/security.md. Nothing here imports the config or the agent.

pub mod child;
pub mod command;
pub mod confinement;
pub mod filtered_workspace;
pub mod gate;
pub mod grant;
pub mod handle;
pub mod jail;
pub mod link;
pub mod network;
pub mod path_policy;
pub mod path_rules;
pub mod policy;
pub mod principal;
pub mod procfs;
pub mod secrets;
pub mod supervisor;
#[cfg(test)]
mod tests;
pub mod web;
pub mod workspace_scope;

pub use child::{ChildExit, Stderr, is_runnable};
pub use command::CommandSpec;
pub use confinement::Sandbox;
pub use gate::{Ask, Denial, Gate, Permit, PermittedCommand, Shell};
pub use grant::{Grant, Scope};
pub use handle::SupervisorHandle;
pub use network::Network;
pub use path_policy::{FolderEntry, Found, PathPolicy};
pub use policy::{Authority, ExecMode, GroupRights, Policy, Restrictions, Right};
pub use principal::{AuthSource, Principal, Role, session_prefix};
pub use secrets::{Masker, mask_json};
pub use supervisor::{ExitReport, KillScope, Supervisor, SupervisorMode};
pub use web::{WebAccess, WebError};
pub use workspace_scope::{
    Folders, INSTRUCTIONS, PRIVATE, SKILL_HOMES, STEERING, WorkspaceKind, WorkspaceScope,
};
