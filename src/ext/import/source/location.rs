//! Where an OpenClaw home is, and where the paths in its config lead on this machine.

use std::path::{Path, PathBuf};

use peacrab::base::{Result, disk, expand_tilde, invalid, variable};

/// The program has had three names.
const NAMES: [&str; 3] = ["openclaw", "clawdbot", "moltbot"];

pub struct Location {
    /// With links resolved.
    pub folder: PathBuf,
    pub config: PathBuf,
    /// `OPENCLAW_WORKSPACE_DIR`, which like the other variables says nothing of a home named by `--from`.
    pub workspace: Option<String>,
}

impl Location {
    pub fn find(given: Option<&str>) -> Result<Location> {
        let Some(given) = given else {
            return Location::usual().ok_or_else(|| {
                invalid("No OpenClaw home was found in ~/.openclaw or OPENCLAW_STATE_DIR. Name it with --from DIR.")
            });
        };
        let folder = expand_tilde(given).unwrap_or(given.into());
        Location::at(&folder, None)
            .or_else(|| Location::at(&folder.join(".openclaw"), None))
            .ok_or_else(|| {
                invalid(format!(
                    "There is no openclaw.json that you may read in {}. Give --from the folder that holds it.",
                    folder.display()
                ))
            })
    }

    fn usual() -> Option<Location> {
        let mut folders = Vec::from(NAMES.map(|name| format!("~/.{name}")));
        if let Some(profile) = variable("OPENCLAW_PROFILE").filter(|name| name != "default") {
            folders = vec![format!("~/.openclaw-{profile}")];
        }
        if let Some(folder) = variable("OPENCLAW_STATE_DIR") {
            folders = vec![folder];
        }
        let config = variable("OPENCLAW_CONFIG_PATH").and_then(|path| expand_tilde(&path));
        let at = |folder: &String| Location::at(&expand_tilde(folder)?, config.clone());
        Some(Location {
            workspace: variable("OPENCLAW_WORKSPACE_DIR"),
            ..folders.iter().find_map(at)?
        })
    }

    fn at(folder: &Path, config: Option<PathBuf>) -> Option<Location> {
        let folder = folder.canonicalize().ok()?;
        let usual = NAMES.map(|name| disk::in_any_case(&folder, &format!("{name}.json")));
        Some(Location {
            config: config.or(usual.into_iter().find(|path| path.is_file()))?,
            folder,
            workspace: None,
        })
    }

    /// OpenClaw writes absolute paths. In a home that was copied or moved, they still name the old place.
    pub fn locate(&self, written: &str) -> PathBuf {
        let path = expand_tilde(written.trim()).unwrap_or(written.into());
        let path = self.folder.join(path);
        let is_a_home = |folder: &&Path| {
            let name = disk::file_name(folder).strip_prefix('.').unwrap_or("");
            NAMES.iter().any(|own| name.starts_with(own))
        };
        let old_home = path.ancestors().filter(is_a_home).last();
        let moved = old_home
            .filter(|_| !path.starts_with(&self.folder))
            .and_then(|old| Some(self.folder.join(path.strip_prefix(old).ok()?)));
        let real = moved.and_then(|moved| moved.canonicalize().ok());
        real.or(path.canonicalize().ok()).unwrap_or(path)
    }
}

/// For `init` and `doctor`: a line about an OpenClaw home that has not been imported into `home`.
pub fn hint(home: &Path) -> Option<String> {
    let found = Location::usual().filter(|_| !home.join(RECORD_FILE).exists())?;
    Some(format!(
        "There is an OpenClaw home in {}. `peacrab import openclaw` brings over its config, files, jobs and conversations.",
        found.folder.display()
    ))
}

/// In our home, what has come over so far.
pub const RECORD_FILE: &str = "imported.json";
