//! What a run may do, and what holds it to that. An auditor reads this first, beside
//! docs/security.md.

pub mod child;
pub mod command;
pub mod fence;
mod filtered_workspace;
pub mod grant;
pub mod handle;
mod jail;
pub mod link;
mod path_rules;
pub mod procfs;
pub mod quarters;
pub mod sandbox;
pub mod secrets;
pub mod supervisor;
pub mod way_back;
