//! `peacrab service allow UNIT`: lets an approved `systemctl` manage that unit.
//!
//! It writes one rule for each unit in polkit's folder. The rule trusts peacrab's user, and a confined
//! command cannot reach the system's bus, so only a command outside the sandbox can use it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use peacrab::base::{Code, Result, disk, invalid, text};
use peacrab::cli::{Exit, print};

const RULES: &str = "/etc/polkit-1/rules.d";
const UNIT_TYPES: [&str; 6] = ["service", "timer", "socket", "target", "mount", "path"];

pub fn set(allows: bool, unit: &str, user: &str, is_dry: bool) -> Result<Exit> {
    let (unit, user) = (plain(unit)?, plain(user)?);
    let has_type = unit
        .rsplit_once('.')
        .is_some_and(|(_, kind)| UNIT_TYPES.contains(&kind));
    let unit = if has_type {
        unit.to_owned()
    } else {
        format!("{unit}.service")
    };
    let (path, rule) = (
        Path::new(RULES).join(format!("50-peacrab-{unit}.rules")),
        rule(user, &unit),
    );
    if is_dry {
        return print(&if allows {
            format!("// {}\n{rule}", path.display())
        } else {
            format!("It would remove {}.", path.display())
        });
    }
    let changed = if allows {
        disk::replace(&path, rule.as_bytes(), None)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o644)))
    } else {
        fs::remove_file(&path)
    };
    changed.map_err(|cause| {
        let remedy = match cause.kind() {
            std::io::ErrorKind::NotFound if allows => {
                "Install polkit 0.106 or later; on Debian: apt install polkitd dbus"
            }
            std::io::ErrorKind::NotFound => "That unit was not allowed",
            _ => "Run this as root, and not through the service",
        };
        Code::Internal.error(format!(
            "Cannot change {}: {cause}. {remedy}.",
            path.display()
        ))
    })?;
    print(&if allows {
        format!(
            "The user {user} may now start, stop, restart and reload {unit}. The agent still needs your approval for each `systemctl`."
        )
    } else {
        format!("peacrab may no longer manage {unit}.")
    })
}

/// It goes into a script and a file's name.
fn plain(name: &str) -> Result<&str> {
    let is_plain = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.@:".contains(&byte));
    if !is_plain || !(1..=200).contains(&name.len()) {
        return Err(invalid(format!(
            "`{}` is no name of a unit or a user. Use letters, digits and - _ . @ :",
            text::preview(name, 60)
        )));
    }
    Ok(name)
}

fn rule(user: &str, unit: &str) -> String {
    format!(
        r#"polkit.addRule(function (action, subject) {{
    var verbs = ["start", "stop", "restart", "try-restart", "reload", "reload-or-restart", "reload-or-try-restart"];
    if (action.id == "org.freedesktop.systemd1.manage-units" && subject.user == "{user}" &&
        action.lookup("unit") == "{unit}" && verbs.indexOf(action.lookup("verb")) >= 0) {{
        return polkit.Result.YES;
    }}
}});
"#
    )
}
