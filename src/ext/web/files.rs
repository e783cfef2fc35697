//! An agent's Markdown files and skills, for its owner. Every file is reached through the agent's path policy.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path};
use std::sync::Arc;

use peacrab::agent::Hub;
use peacrab::agent::workspace::Workspace;
use peacrab::base::{Code, Digest, Error, Result, clock, disk, invalid, lock, storage, text};
use peacrab::http::{HttpRequest, Response};
use peacrab::limits::TEXT_FILE_BYTES;
use peacrab::sandbox::{PathPolicy, WorkspaceScope};
use serde::Deserialize;
use serde_json::json;

use super::limits::LISTED_FILES;

const BOM: &str = "\u{feff}";

fn workspace(hub: &Hub, agent: &str) -> Result<Arc<Workspace>> {
    hub.services()
        .workspaces
        .current(&hub.config(), agent, &WorkspaceScope::agents(true))
}

pub fn skills(hub: &Hub, agent: &str) -> Result<Response> {
    Ok(Response::json(
        &json!({"items": workspace(hub, agent)?.skills, "next": null}),
    ))
}

fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// Level by level, so that a list that is cut lacks only what lies deepest.
pub fn list_files(hub: &Hub, agent: &str) -> Result<Response> {
    let paths = &workspace(hub, agent)?.paths;
    let (mut folders, mut items, mut left) = (
        VecDeque::from([paths.workspace.clone()]),
        Vec::new(),
        LISTED_FILES,
    );
    while let Some(folder) = folders.pop_front() {
        for path in disk::entries(&folder).take(left) {
            left -= 1;
            let name = disk::file_name(&path);
            if name.is_empty() || name.starts_with('.') || name == "node_modules" {
                continue;
            }
            if fs::symlink_metadata(&path).is_ok_and(|stats| stats.is_dir()) {
                folders.push_back(path);
            } else if is_markdown(&path)
                && let (Ok(found), Ok(relative)) =
                    (paths.find(&path), path.strip_prefix(&paths.workspace))
            {
                items.push(json!({"path": relative, "bytes": found.stats.len(), "modifiedAt": clock::modified(&found.stats)}));
            }
        }
    }
    Ok(Response::json(
        &json!({"items": items, "isCut": left == 0, "next": null}),
    ))
}

fn refusal(path: &str, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::ReadOnlyFilesystem => storage(Path::new(path), cause),
        _ => invalid(format!(
            "{} cannot be used: {cause}.",
            text::preview(path, 200)
        )),
    }
}

/// `None` if there is no such file.
fn content(paths: &PathPolicy, path: &str) -> Result<Option<Vec<u8>>> {
    let relative = Path::new(path);
    if !is_markdown(relative)
        || !relative
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    {
        return Err(invalid(
            "Give the path of a file in the workspace that ends in .md, such as memory/garden.md.",
        ));
    }
    match paths
        .find(relative)
        .and_then(|found| disk::read_up_to(found.open()?, TEXT_FILE_BYTES))
    {
        Ok((_, true)) => {
            Err(Code::TooLarge.error("That file is over 1 MiB. Use an editor on the box."))
        }
        Ok((bytes, false)) => Ok(Some(bytes)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(refusal(path, cause)),
    }
}

fn version(bytes: &[u8]) -> String {
    Digest::of(bytes).hex(8)
}

pub fn read_file(hub: &Hub, agent: &str, path: &str) -> Result<Response> {
    let bytes = content(&workspace(hub, agent)?.paths, path)?;
    let bytes =
        bytes.ok_or_else(|| Code::NotFound.error("There is no such file in the workspace."))?;
    let decoded = text::decode(&bytes);
    let (version, warning) = (version(&bytes), decoded.warning(path));
    Ok(Response::json(
        &json!({"path": path, "text": decoded.text, "version": version, "warning": warning}),
    ))
}

/// The file keeps its byte order mark and its line ends.
pub fn write_file(hub: &Hub, agent: &str, path: &str, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Revision {
        text: String,
        /// Of the file that was edited. `None` for a new one.
        version: Option<String>,
    }
    let revision: Revision = request.json()?;
    let paths = &workspace(hub, agent)?.paths;
    let _changing = lock(&hub.services().toolbox.changing);
    let old = content(paths, path)?;
    if old.as_deref().map(version) != revision.version {
        return Err(Code::Conflict.error(
            "The file has changed since you opened it, so nothing was saved. Read it again.",
        ));
    }
    let old = old.unwrap_or_default();
    if let Some(warning) = text::decode(&old).warning(path) {
        return Err(invalid(format!("Saving would lose characters. {warning}")));
    }
    let mut new = revision.text.replace("\r\n", "\n");
    if old.contains(&b'\r') {
        new = new.replace('\n', "\r\n");
    }
    if old.starts_with(BOM.as_bytes()) {
        new.insert_str(0, BOM);
    }
    if new.len() > TEXT_FILE_BYTES {
        return Err(Code::TooLarge.error("The text is over 1 MiB. Divide it among several files."));
    }
    peacrab::agent::hook::writing(hub, paths, Path::new(path), || {
        paths.write(Path::new(path), new.as_bytes())
    })
    .map_err(|cause| refusal(path, cause))?;
    Ok(Response::json(
        &json!({"path": path, "version": version(new.as_bytes())}),
    ))
}
