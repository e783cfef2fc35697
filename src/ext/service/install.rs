//! Installing and removing the unit.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use peacrab::base::{Code, Result, disk, expand_tilde, invalid, storage, text, variable};
use peacrab::sys;

use super::account::{self, HOMES, USER};

const SYSTEM_UNIT: &str = include_str!("peacrab.service");
const USER_UNIT: &str = include_str!("peacrab-user.service");
/// What both units say. The system's cannot see `/home` or `/tmp`.
const INSTALLED: &str = "/usr/local/bin/peacrab";
const PACKAGED_UNIT: &str = "/usr/lib/systemd/system/peacrab.service";

pub enum Manager {
    System,
    /// This user's own, for that home.
    User(PathBuf),
}

enum Step {
    Write { path: PathBuf, content: String },
    CopyBinary(PathBuf),
    Remove(PathBuf),
    Run(Vec<String>),
}

fn command(words: &[&str]) -> Step {
    Step::Run(words.iter().map(|word| word.to_string()).collect())
}

pub fn has_systemd() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

impl Manager {
    fn unit_path(&self) -> Result<PathBuf> {
        let folder = match self {
            Manager::System => Some("/etc/systemd/system".into()),
            Manager::User(_) => expand_tilde(
                &(variable("XDG_CONFIG_HOME").unwrap_or("~/.config".into()) + "/systemd/user"),
            ),
        };
        Ok(folder
            .ok_or_else(|| invalid("HOME is not set."))?
            .join("peacrab.service"))
    }

    fn systemctl(&self, words: &[&'static str]) -> Step {
        let program: &[&str] = match self {
            Manager::System => &["systemctl"],
            Manager::User(_) => &["systemctl", "--user"],
        };
        command(&[program, words].concat())
    }
}

/// A path as a unit has it between double quotes.
fn escaped(path: &Path) -> Result<String> {
    let path = std::path::absolute(path).unwrap_or(path.to_owned());
    let is_plain = |path: &&str| !path.contains(|c: char| c.is_control() || "\"\\$".contains(c));
    let plain = path
        .to_str()
        .filter(is_plain)
        .map(|path| path.replace('%', "%%"));
    plain.ok_or_else(|| {
        invalid(format!(
            "A unit cannot name {}. Use a plainer path.",
            path.display()
        ))
    })
}

/// Returns what to tell the user.
pub fn install(manager: &Manager, is_dry: bool) -> Result<String> {
    let binary = std::env::current_exe()
        .map_err(|cause| invalid(format!("Cannot find this program: {cause}.")))?;
    let (path, mut steps) = (manager.unit_path()?, Vec::new());
    match manager {
        Manager::User(home) => {
            let content = USER_UNIT
                .replacen(INSTALLED, &escaped(&binary)?, 1)
                .replacen("%h/.peacrab", &escaped(home)?, 1);
            // Else it would stop when they log out. After `su` there is no session to tell loginctl who.
            let own =
                fs::metadata("/proc/self").map_err(|cause| storage(Path::new("/proc"), cause))?;
            steps.extend([
                Step::Write { path, content },
                command(&["loginctl", "enable-linger", &own.uid().to_string()]),
            ]);
        }
        Manager::System if Path::new(PACKAGED_UNIT).exists() => {}
        Manager::System => {
            if account::ids().is_none() {
                let shell = "/usr/sbin/nologin";
                steps.push(command(&[
                    "useradd",
                    "--system",
                    "--user-group",
                    "--home-dir",
                    HOMES[0],
                    "--shell",
                    shell,
                    USER,
                ]));
            }
            steps.extend((binary != Path::new(INSTALLED)).then_some(Step::CopyBinary(binary)));
            steps.push(Step::Write {
                path,
                content: SYSTEM_UNIT.into(),
            });
        }
    }
    let actions = [
        &["daemon-reload"][..],
        &["enable", "peacrab"],
        &["restart", "peacrab"],
    ];
    steps.extend(actions.map(|words| manager.systemctl(words)));
    carry_out(
        manager,
        &steps,
        is_dry,
        match manager {
            Manager::System => {
                "The service runs, and starts with the machine. `sudo peacrab` now works on its home, unless root has a ~/.peacrab. Its log: journalctl -u peacrab"
            }
            Manager::User(_) => {
                "The service runs, and starts with the machine. Its log: journalctl --user -u peacrab"
            }
        },
    )
}

pub fn remove(manager: &Manager, is_dry: bool) -> Result<String> {
    let unit = Some(manager.unit_path()?).filter(|path| path.exists());
    let mut steps = vec![manager.systemctl(&["disable", "--now", "peacrab"])];
    steps.extend(unit.map(Step::Remove));
    steps.push(manager.systemctl(&["daemon-reload"]));
    carry_out(
        manager,
        &steps,
        is_dry,
        "The service is stopped and removed. Its home stays.",
    )
}

fn carry_out(manager: &Manager, steps: &[Step], is_dry: bool, when_done: &str) -> Result<String> {
    if is_dry {
        return Ok(steps
            .iter()
            .map(|step| step.describe(true))
            .collect::<Vec<_>>()
            .join("\n"));
    }
    if !has_systemd() {
        return Err(invalid(
            "This system does not run systemd. Have its own service manager run `peacrab serve`; docs/install.md has OpenWrt and Docker.",
        ));
    }
    if matches!(manager, Manager::System) && !sys::is_root() {
        return Err(invalid(
            "Run this with sudo, or add --user for a service of your own.",
        ));
    }
    for step in steps {
        step.take().map_err(|cause| {
            Code::Internal.error(format!(
                "This failed: {}\n{cause}\nMend that, and run the command again.",
                step.describe(false)
            ))
        })?;
    }
    Ok(when_done.into())
}

impl Step {
    fn describe(&self, with_content: bool) -> String {
        match self {
            Step::Write { path, content } if with_content => {
                format!("write {}:\n{content}", path.display())
            }
            Step::Write { path, .. } => format!("write {}", path.display()),
            Step::CopyBinary(from) => format!("copy {} to {INSTALLED}", from.display()),
            Step::Remove(path) => format!("remove {}", path.display()),
            Step::Run(words) => words.join(" "),
        }
    }

    fn take(&self) -> std::io::Result<()> {
        let put = |path: &Path, content: &[u8], mode| {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            disk::replace(path, content, None)?;
            fs::set_permissions(path, Permissions::from_mode(mode))
        };
        match self {
            Step::Write { path, content } => put(path, content.as_bytes(), 0o644),
            Step::CopyBinary(from) => put(Path::new(INSTALLED), &fs::read(from)?, 0o755),
            Step::Remove(path) => fs::remove_file(path),
            Step::Run(words) => {
                let output = Command::new(&words[0]).args(&words[1..]).output()?;
                let said = text::decode(&output.stderr).text;
                output
                    .status
                    .success()
                    .then_some(())
                    .ok_or(std::io::Error::other(said.trim()))
            }
        }
    }
}
