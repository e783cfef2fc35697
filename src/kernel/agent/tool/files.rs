//! What the file tools share: reading a path as it was meant, and saying what went wrong.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;

use serde_json::{Value, json};

use super::context::Context;
use super::outcome::{RetryAdvice, ToolError, tool_error};
use crate::agent::hook::hooks;
use crate::base::{Lease, disk, env, lock, net, text};
use crate::config::Agent;
use crate::limits::DOCUMENT_BYTES;
use crate::sandbox::{ExecMode, Permit, Right, SHARED, confinement, secrets};

pub fn path_names() -> Value {
    json!({"aka": ["filePath", "file", "fileName"]})
}

/// A group works in `shared/`, and there `shared/list.md` is still the file that it is for everyone.
pub fn parse_path(context: &Context, written: &str) -> Result<PathBuf, ToolError> {
    let path = plain_path(context, written)?;
    #[expect(clippy::disallowed_fields, reason = "it opens nothing")]
    let is_in_shared = context.workspace.paths.is_in_shared();
    let relative = path.strip_prefix(".").unwrap_or(&path);
    Ok(match relative.strip_prefix(SHARED) {
        Ok(rest) if is_in_shared && rest.as_os_str().is_empty() => ".".into(),
        Ok(rest) if is_in_shared => rest.to_owned(),
        _ => path,
    })
}

/// A form that would otherwise become a file of a strange name is honoured or refused.
fn plain_path(context: &Context, written: &str) -> Result<PathBuf, ToolError> {
    #[expect(
        clippy::disallowed_methods,
        reason = "it learns only that the name exists"
    )]
    let exists = context.folder().join(written).symlink_metadata().is_ok();
    if !written.is_empty() && exists {
        return Ok(written.into());
    }
    let refuse = |problem: &str| {
        Err(tool_error(
            format!("the path {problem}"),
            "Give one plain path, relative to the workspace, such as notes/todo.md.",
        ))
    };
    let path = written.trim();
    if let Some(rest) = path.strip_prefix("file://") {
        return match net::percent_decode(rest).filter(|path| path.starts_with('/')) {
            Some(path) => Ok(path.into()),
            None => refuse("is a file: address that names no file here"),
        };
    }
    match path.as_bytes() {
        [] => refuse("is empty"),
        [b'~'] | [b'~', b'/', ..] => {
            env::expand_tilde(path).map_or_else(|| refuse("starts with ~, and HOME is not set"), Ok)
        }
        [b'~' | b'$' | b'%', ..] => {
            refuse("starts with a name or a variable that only a shell knows")
        }
        [b'"', .., b'"'] | [b'\'', .., b'\''] | [b'`', .., b'`'] => refuse("is in quotes"),
        _ if path.contains("://") => refuse("is a web address"),
        _ if path.contains("${") || path.contains("$(") => {
            refuse("holds a variable that only a shell knows")
        }
        _ if path.contains('\\') => refuse("has a backslash, and folders are parted by /"),
        _ if path.contains('*') => refuse(PATTERN),
        _ if path.contains(char::is_control) || secrets::holds_mask(path) => {
            refuse("holds a line break or a secret's mask")
        }
        _ => Ok(path.into()),
    }
}

pub fn failed(context: &Context, cause: io::Error) -> ToolError {
    let problem = cause.to_string();
    match cause.kind() {
        ErrorKind::NotFound => tool_error(
            "there is no such file",
            "Read the folder to see what is there, then retry with the right path.",
        ),
        ErrorKind::PermissionDenied => denied(context, problem),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::ReadOnlyFilesystem => {
            tool_error(problem, "Retry once there is room on the disk.").with(RetryAdvice::Later)
        }
        _ => tool_error(problem, "Retry only with other arguments."),
    }
}

/// For a path that the path policy denies: the way that works, if there is one.
fn denied(context: &Context, problem: String) -> ToolError {
    let has_shell = context.grant.allows(Right::Exec)
        && !context.agent.deny_tools.iter().any(|tool| tool == "exec");
    let reach = format!(
        "File tools write only in the workspace.{}",
        extra_folders(context.agent)
    );
    let way = match confinement::effective(context.agent.exec) {
        _ if !has_shell => {
            let hint = format!(
                "{reach} No tool here reaches further; the owner can add a folder to readDirs or writeDirs."
            );
            return tool_error(problem, hint).with(RetryAdvice::Forbidden);
        }
        ExecMode::Sandbox => {
            "exec can also read system folders such as /etc and /var/log. For anything else, use exec with elevated: true, which asks the owner."
        }
        _ => "Use exec for it.",
    };
    tool_error(problem, format!("{reach} {way}"))
}

pub fn extra_folders(agent: &Agent) -> String {
    let list = |title: &str, folders: &[PathBuf]| {
        let names: Vec<_> = folders
            .iter()
            .map(|folder| folder.to_string_lossy())
            .collect();
        if names.is_empty() {
            String::new()
        } else {
            format!(" Also {title}: {}.", names.join(", "))
        }
    };
    list("readable", &agent.read_dirs) + &list("writable", &agent.write_dirs)
}

/// A file's present content, counted against the budget for as long as it is held.
pub struct OldContent {
    pub bytes: Vec<u8>,
    /// Otherwise `bytes` is only its start.
    pub is_whole: bool,
    _room: Lease,
}

/// Holds off other sessions' changes, and reads the file if there is one.
pub(crate) fn begin_change<'a>(
    context: &Context<'a>,
    permit: &Permit,
    path: &Path,
) -> Result<(MutexGuard<'a, ()>, Option<OldContent>), ToolError> {
    let size = permit
        .find(path)
        .map_or(0, |found| found.stats.len().min(DOCUMENT_BYTES as u64));
    // The file, its text as it is compared, and what it becomes.
    let room = context.room(3 * size as usize)?;
    let changing = lock(&context.toolbox.changing);
    match permit
        .find(path)
        .and_then(|found| disk::read_up_to(found.open()?, DOCUMENT_BYTES))
    {
        Ok((bytes, more)) => Ok((
            changing,
            Some(OldContent {
                bytes,
                is_whole: !more,
                _room: room,
            }),
        )),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok((changing, None)),
        Err(cause) => Err(failed(context, cause)),
    }
}

/// Replaces a file, or adds to it.
pub fn change(
    context: &Context,
    permit: &Permit,
    path: &Path,
    content: &[u8],
    appends: bool,
) -> Result<(), ToolError> {
    hooks()
        .try_for_each(|hook| hook.before_write(context, path, content, appends))
        .map_err(|cause| failed(context, cause))?;
    #[expect(
        clippy::disallowed_fields,
        reason = "the hooks only learn where the path leads"
    )]
    let paths = &context.workspace.paths;
    let changed = crate::agent::hook::writing(context.hub, paths, path, || {
        if appends {
            permit.append(path, content)
        } else {
            permit.write(path, content)
        }
    });
    changed.map_err(|cause| failed(context, cause))
}

impl OldContent {
    /// `None` unless it is UTF-8 text.
    pub fn text(&self) -> Option<&str> {
        let cut = if self.is_whole {
            0
        } else {
            text::unfinished_end(&self.bytes)
        };
        str::from_utf8(&self.bytes[..self.bytes.len() - cut])
            .ok()
            .filter(|text| !text.contains('\0'))
    }
}

pub const PATTERN: &str = "is a pattern, and no one file";
