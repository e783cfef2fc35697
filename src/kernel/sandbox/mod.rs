//! What a run may do, and what holds it to that. An auditor reads this first, beside
//! docs/security.md. Nothing here imports the config or the agent.

pub mod child;
mod command;
pub mod confinement;
mod filtered_workspace;
mod gate;
mod grant;
mod handle;
mod jail;
pub mod link;
mod network;
mod path_lock;
pub mod path_policy;
pub mod path_rules;
mod policy;
mod principal;
mod probe;
pub mod procfs;
mod question;
mod relay;
mod root;
pub mod secrets;
mod shown_files;
pub(crate) mod supervisor;
#[cfg(test)]
mod tests;
mod web;
pub mod workspace_scope;

pub(crate) use child::is_runnable;
pub use child::{ChildExit, Stderr};
pub use command::{CommandNetwork, CommandSpec};
pub use confinement::Sandbox;
pub(crate) use gate::{Ask, Denial, Gate};
pub use gate::{Permit, PermittedCommand, Shell, Surroundings};
pub use grant::{Grant, Scope};
pub use handle::SupervisorHandle;
pub use network::{Hosts, Network};
pub use path_lock::{PathLock, PathUse};
pub use path_policy::PathPolicy;
pub(crate) use path_policy::{FolderEntry, Found};
pub(crate) use policy::{Authority, Restrictions};
pub use policy::{ExecMode, GroupRights, Policy, Right};
pub(crate) use principal::person_of;
pub use principal::{AuthSource, Principal, Role, session_prefix};
pub use probe::{JailKind, Probe, probe};
pub use question::{Always, Approver, Question, QuestionKind};
pub use relay::{PROXY_PORT, RelayLink};
pub use secrets::Masker;
pub(crate) use secrets::mask_json;
pub use shown_files::words_of;
pub use supervisor::{ExitReport, KillScope, Supervisor, SupervisorMode};
pub use web::{Chooser, Route, WebAccess, WebError};
pub(crate) use workspace_scope::{Folders, INSTRUCTIONS};
pub use workspace_scope::{
    SHARED, SHARED_MEMORY, SKILL_HOMES, STEERING, WorkspaceKind, WorkspaceScope,
};
