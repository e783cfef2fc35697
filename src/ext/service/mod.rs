//! `peacrab service`: running under systemd. Also, root's commands on the service's home run as its user.
//!
//! As root it writes a unit, a user and polkit's rules, and runs `systemctl` and `useradd`.

pub mod account;
pub mod install;
mod polkit;

use peacrab::base::{Result, invalid};
use peacrab::cli::{Args, BeforeCommand, Command, Exit, print};
use peacrab::extension::Rows;

use install::Manager;

pub const ROWS: Rows = &[
    &BeforeCommand(account::enter),
    &Command {
        options: &["--for"],
        switches: &["--user", "--dry-run"],
        takes_words: true,
        keeps_root: true,
        ..Command::new(
            "service",
            (
                240,
                "service install | remove [--user] [--dry-run]
                        Run at every start of the machine. Without --user, as root
service allow UNIT | deny UNIT [--for USER] [--dry-run]
                        As root: let an approved systemctl start, stop and restart that unit",
            ),
            run,
        )
    },
];

fn run(args: &Args) -> Result<Exit> {
    let is_on = |switch| args.get(switch).is_some_and(|value| value != "false");
    let (is_dry, user) = (is_on("--dry-run"), args.get("--for"));
    let manager = || match (is_on("--user"), args.get("--home")) {
        (true, given) => peacrab::config::home::locate(given).map(Manager::User),
        (false, None) => Ok(Manager::System),
        (false, Some(_)) => Err(invalid(
            "The system's service has the home /var/lib/peacrab. For another, add --user.",
        )),
    };
    match (&args.rest()[..], user) {
        (["install"], None) => print(&install::install(&manager()?, is_dry)?),
        (["remove"], None) => print(&install::remove(&manager()?, is_dry)?),
        ([action @ ("allow" | "deny"), unit], _) if !is_on("--user") => polkit::set(
            *action == "allow",
            unit,
            user.unwrap_or(account::USER),
            is_dry,
        ),
        _ => Err(invalid(
            "Use: peacrab service install | remove [--user], or service allow UNIT | deny UNIT [--for USER].",
        )),
    }
}
