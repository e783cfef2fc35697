//! The files that steer the agent are read as a person last agreed to them.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::skills;
use super::watch::Watch;
use crate::agent::hook::hooks;
use crate::base::Decoded;
use crate::config::Config;
use crate::sandbox::PathPolicy;

/// `path` lies in `workspace`, which for a member's skills is not that of `paths`.
pub fn read(
    config: &Config,
    workspace: &Path,
    paths: &PathPolicy,
    path: &Path,
    watch: &mut Watch,
) -> io::Result<Decoded> {
    let agreed = || hooks().find_map(|hook| hook.agreed_version(config, workspace, path));
    // Both before and after, since a change may be made, or taken back, while the file is read.
    let before = agreed();
    let present = paths
        .find(path)
        .and_then(|found| skills::read(found.open()?));
    let is_closed = present
        .as_ref()
        .is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied);
    let Some(agreed) = before.or_else(agreed) else {
        return present;
    };
    watch.unsettle();
    if is_closed {
        present
    } else {
        agreed.and_then(skills::read)
    }
}
