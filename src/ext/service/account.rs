//! The service's user. Root's commands on its home run as that user and with its variables, so that
//! they see what the service sees, and leave no file that it cannot open.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use peacrab::base::{Code, Error, Result, text, variable};
use peacrab::cli::{Args, Command};
use peacrab::config::home;
use peacrab::sys;

pub const USER: &str = "peacrab";
/// Under systemd, and on OpenWrt.
pub const HOMES: [&str; 2] = ["/var/lib/peacrab", "/srv/peacrab"];
const VARIABLES: &str = "/etc/peacrab.env";

/// The user's id, and its group's.
pub fn ids() -> Option<(u32, u32)> {
    let users = fs::read_to_string("/etc/passwd").ok()?;
    let line = users
        .lines()
        .find_map(|line| line.strip_prefix(USER)?.strip_prefix(':'))?;
    let mut numbers = line.split(':').skip(1).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn is_services(home: &Path) -> bool {
    let owner = home.metadata().ok().map(|stats| stats.uid());
    ids().is_some_and(|(user, _)| user != 0 && owner == Some(user))
}

pub fn services_home() -> Option<PathBuf> {
    HOMES
        .map(PathBuf::from)
        .into_iter()
        .find(|home| is_services(home))
}

pub fn names_a_home(args: &Args) -> bool {
    args.has("--home") || variable("PEACRAB_HOME").is_some()
}

/// Returns only if the command is to go on in this process. A home of root's own comes before the service's.
pub fn enter(command: &Command, args: &Args) -> Result<()> {
    let Some(usual) = sys::is_root()
        .then(|| home::locate(args.get("--home")).ok())
        .flatten()
    else {
        return Ok(());
    };
    let is_chosen = names_a_home(args) || usual.exists();
    let home = match is_chosen {
        true => Some(usual).filter(|home| is_services(home) && !command.keeps_root),
        false => services_home(),
    };
    home.map_or(Ok(()), |home| Err(restart(&home, command.keeps_root)))
}

/// Starts this command line anew on the service's home. It returns only with an error.
pub fn restart(home: &Path, keeps_root: bool) -> Error {
    let mut own = std::process::Command::new(std::env::current_exe().unwrap_or("peacrab".into()));
    own.args(std::env::args_os().skip(1))
        .env("PEACRAB_HOME", home);
    if let Some((user, group)) = ids().filter(|_| !keeps_root) {
        own.uid(user).gid(group).envs(variables());
        own.env("HOME", home).env("USER", USER).env("LOGNAME", USER);
    }
    Code::Internal.error(format!(
        "Cannot go on as the user {USER}, whose home is {}: {}. Put the binary in /usr/local/bin.",
        home.display(),
        own.exec()
    ))
}

/// The file's `NAME=value` lines.
fn variables() -> Vec<(String, String)> {
    let file = text::decode(&fs::read(VARIABLES).unwrap_or_default()).text;
    let lines = file
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(['#', ';']));
    let pairs = lines.filter_map(|line| {
        let (name, value) = line.split_once('=')?;
        let inside = |quote| value.trim().strip_prefix(quote)?.strip_suffix(quote);
        let value = inside('"').or(inside('\'')).unwrap_or(value.trim());
        Some((name.trim().to_owned(), value.to_owned()))
    });
    pairs.collect()
}
