//! Which jail holds, and how to get a better one.

use std::fs;
use std::path::Path;
use std::time::Duration;

use peacrab::agent::Health;
use peacrab::agent::workspace::Workspace;
use peacrab::base::Cancel;
use peacrab::config::Agent;
use peacrab::sandbox::{ChildExit, ExecMode, JailKind, Sandbox, Stderr, child, probe};
use peacrab::sys;

pub fn try_sandbox(agent: &Agent, workspace: &Workspace) -> (Health, String) {
    let found = match (agent.exec, probe()) {
        (ExecMode::Full, _) => return (Health::Warning, "exec is \"full\", so commands can read the config and the token. \"sandbox\" is safer.".into()),
        (ExecMode::Ask, _) => return (Health::Ok, "not used: each command needs the owner's approval".into()),
        (ExecMode::Off, _) => return (Health::Ok, "not needed: exec is off".into()),
        (ExecMode::Sandbox, Err(cause)) => return (Health::Failed, format!("no jail could be tried ({cause}). Free some memory or processes.")),
        (ExecMode::Sandbox, Ok(found)) => found,
    };
    let why = found.refusal.as_ref().map_or(String::new(), |refusal| {
        format!(" Namespaces are refused: {refusal}. {}", remedy())
    });
    let Some(kind) = found.kind else {
        return (
            Health::Warning,
            format!(
                "no jail, so each command needs approval and no document can be converted.{why}"
            ),
        );
    };
    if let Err(problem) = try_command(workspace) {
        return (
            Health::Failed,
            format!(
                "a test command gave {problem}. Set the agent's exec to \"ask\" until that is solved."
            ),
        );
    }
    match kind {
        JailKind {
            has_namespaces: true,
            landlock: Some(version),
        } => (
            Health::Ok,
            format!("namespaces, Landlock {version} and seccomp confine commands"),
        ),
        JailKind {
            has_namespaces: true,
            ..
        } => (
            Health::Ok,
            "namespaces and seccomp confine commands; this kernel has no Landlock, and needs none"
                .into(),
        ),
        JailKind { landlock, .. } => {
            let version = landlock.unwrap_or(0);
            let health = if sys::is_root() || version < 3 {
                Health::Warning
            } else {
                Health::Ok
            };
            (
                health,
                format!(
                    "Landlock {version} and seccomp confine commands, which can start no server and can change the modes of this user's files (docs/security.md).{why}"
                ),
            )
        }
    }
}

/// It must work, and must not see the home.
fn try_command(workspace: &Workspace) -> Result<(), String> {
    let paths = &workspace.paths;
    let mut command = child::shell("ls /usr && ! ls \"$0\"/agents && ! cat \"$0\"/config.json");
    command.arg(&paths.home);
    let exit = Sandbox::around(&mut command, paths, true, &[]).and_then(|_sandbox| {
        child::run(
            command,
            Stderr::WithStdout,
            Duration::from_secs(10),
            &Cancel::default(),
            &mut |_| true,
        )
    });
    match exit {
        Ok(ChildExit::Code(0)) => Ok(()),
        other => Err(format!("{other:?}")),
    }
}

/// For the likeliest reason why namespaces are refused here.
fn remedy() -> &'static str {
    let is =
        |path: &str, value: &str| fs::read_to_string(path).is_ok_and(|text| text.trim() == value);
    if !Path::new("/proc/self/ns/user").exists() || !Path::new("/proc/self/ns/pid").exists() {
        "This kernel is built without them. Use one that has CONFIG_USER_NS, CONFIG_PID_NS and CONFIG_NET_NS."
    } else if is("/proc/sys/user/max_user_namespaces", "0") {
        "As root, run `sysctl user.max_user_namespaces=1000`, and put that setting in /etc/sysctl.d."
    } else if is("/proc/sys/kernel/unprivileged_userns_clone", "0") {
        "As root, run `sysctl kernel.unprivileged_userns_clone=1`, and put that setting in /etc/sysctl.d."
    } else if is(
        "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
        "1",
    ) {
        "AppArmor restricts them. Give peacrab the profile in docs/install.md."
    } else if ["/.dockerenv", "/run/.containerenv"]
        .iter()
        .any(|mark| Path::new(mark).exists())
    {
        "A container's own filter refuses them. Run peacrab outside it, or see Docker in docs/install.md."
    } else {
        "If peacrab runs as a service, install this release's scripts/peacrab.service, which allows them."
    }
}
