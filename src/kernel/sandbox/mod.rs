//! What a run may do, and what holds it to that. An auditor reads this first, beside
//! docs/security.md.

pub mod child;
pub mod command;
pub mod filtered_workspace;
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
pub mod sandbox;
pub mod secrets;
pub mod supervisor;
pub mod workspace_scope;
