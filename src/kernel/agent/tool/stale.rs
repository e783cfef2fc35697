//! Keeping a model from replacing a file that has changed since its conversation saw it.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use super::{Context, Effect, Outcome, ToolError, effect_of, tool_error};
use crate::base::message::{FileVersion, text_of};
use crate::base::{Digest, Message, Millis, ToolResult, clock, disk, mask, text};
use crate::limits::DOCUMENT_BYTES;
use crate::sandbox::Permit;
use crate::sandbox::workspace_scope::STEERING;

/// The lines that a refusal quotes, of each kind.
const QUOTED_LINES: usize = 10;

/// A file as it is now, and when it was last written.
fn present(context: &Context, permit: &Permit, path: &Path) -> Option<(FileVersion, Millis)> {
    let found = permit.find(path).ok()?;
    let digest = Digest::of_all(found.open().ok()?.take(DOCUMENT_BYTES as u64)).ok()?;
    let version = FileVersion {
        path: mask(
            &found
                .real
                .strip_prefix(&context.config.home)
                .unwrap_or(&found.real)
                .to_string_lossy(),
        ),
        digest: digest.and(found.stats.len().to_le_bytes()).hex(8),
    };
    Some((version, clock::modified(&found.stats)))
}

pub(super) fn version(context: &Context, permit: &Permit, path: &Path) -> Option<FileVersion> {
    present(context, permit, path).map(|(version, _)| version)
}

/// The results that have shown or changed a file, the newest first.
fn results_on<'a>(
    context: &'a Context,
    path: &'a str,
) -> impl Iterator<Item = (&'a ToolResult, &'a FileVersion)> {
    context
        .messages
        .iter()
        .rev()
        .filter_map(move |item| match &item.message {
            Message::ToolResult(result) => Some((
                result,
                result
                    .details
                    .file
                    .as_ref()
                    .filter(|file| file.path == path)?,
            )),
            _ => None,
        })
}

/// When the conversation may have seen a file by other means: in a command that names it, or in its prompt.
fn seen_at(context: &Context, name: &str) -> Option<Millis> {
    let (is_in_prompt, mut returned_at) = (
        STEERING.iter().any(|own| own.eq_ignore_ascii_case(name)),
        None,
    );
    context
        .messages
        .iter()
        .rev()
        .find_map(|item| match &item.message {
            Message::ToolResult(result) => {
                returned_at = returned_at.or(Some(result.timestamp));
                None
            }
            Message::Assistant(reply) => {
                let names_it = reply.calls().any(|call| {
                    effect_of(call) == Effect::Any && call.arguments.to_string().contains(name)
                });
                returned_at.take().filter(|_| names_it)
            }
            Message::User(user) => (is_in_prompt && !user.note).then_some(user.timestamp),
        })
}

/// Whether the file has changed since this conversation last saw it. One that it has never seen has not.
pub(super) fn is_stale(context: &Context, permit: &Permit, path: &Path) -> bool {
    let Some((now, written_at)) = present(context, permit, path) else {
        return false;
    };
    let known = results_on(context, &now.path)
        .next()
        .map(|(_, known)| *known != now);
    known.unwrap_or_else(|| {
        seen_at(context, disk::file_name(path))
            .is_some_and(|at| (at + 1..=clock::now()).contains(&written_at))
    })
}

/// After a change: the conversation knows the file as it is now only if it knew it before.
pub(super) fn noted(
    mut outcome: Outcome,
    was_stale: bool,
    context: &Context,
    permit: &Permit,
    path: &Path,
) -> Outcome {
    outcome.details.file = version(context, permit, path).filter(|_| !was_stale);
    outcome
}

/// Says what has changed, as far as the conversation's own copy tells.
pub(super) fn refusal(
    context: &Context,
    permit: &Permit,
    path: &Path,
    content: &str,
    written: &str,
) -> ToolError {
    let own = version(context, permit, path).unwrap_or_default();
    let read = results_on(context, &own.path).find(|(result, _)| result.tool_name == "read");
    let (read, content) = (
        read.map_or("".into(), |(result, _)| text_of(&result.content)),
        mask(content),
    );
    let only_in = |text: &str, others: &[&str], heading: &str| {
        let known: HashSet<_> = others
            .iter()
            .flat_map(|other| other.lines())
            .map(str::trim)
            .collect();
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !known.contains(line));
        let lines: String = lines
            .take(QUOTED_LINES)
            .map(|line| format!("\n> {}", text::preview(line, 200)))
            .collect();
        if lines.is_empty() {
            lines
        } else {
            format!("\n{heading}{lines}")
        }
    };
    let changes = only_in(&content, &[&read, written], "It now has:")
        + &only_in(&read, &[&content], "It no longer has:");
    let changes = if context.grant.allows(crate::sandbox::Right::Read) {
        changes
    } else {
        String::new()
    };
    tool_error(
        "the file has changed since it was read, so nothing was written",
        format!(
            "Read it again and then write, or use edit or append, which keep the rest.{changes}"
        ),
    )
}
