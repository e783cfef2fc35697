//! The one sequence by which a process confines itself and becomes a command. It runs in a fork of
//! the supervisor, which has one thread, an empty environment and no config.

use std::convert::Infallible;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::{env, fs, io};

use super::command::{CommandSpec, Jail, Mount};
use crate::limits::TASKS_KEPT;
use crate::sys::landlock::{self, Access, Ruleset};
use crate::sys::{self, children, descriptors, mounts, pty, seccomp};

/// Returns only if a step fails, and the command has then not started.
/// A confined command cannot signal the processes in `protected`.
pub fn exec(
    command: &CommandSpec,
    stdio: [OwnedFd; 3],
    protected: &[u32],
) -> io::Result<Infallible> {
    let (jail, [stdin, stdout, stderr]) = (&command.jail, stdio);

    // 1. Descriptors: the command gets its three, and no other.
    descriptors::close_others_at_exec()?;

    // 2. A session, by which all that it starts is known, and which cuts it off from our terminal.
    // A process group would not do, since `timeout` and shells start groups of their own.
    children::new_session()?;
    if jail.has_terminal {
        pty::control(&stdin)?;
    }

    // 3. Limits. They come before the mounts, since a user namespace keeps the limit on tasks that
    // it was made under.
    sys::reserve_tasks(TASKS_KEPT)?;
    if jail.denies_file_growth {
        sys::deny_file_growth()?;
    }
    if jail.paths.is_some() {
        // Best effort: when memory runs out, the kernel ends the command before the server.
        let _ = fs::write("/proc/self/oom_score_adj", "1000");
    }

    // 4. Landlock's rules. They hold files, not names, so they are made before a mount hides any.
    let ruleset = jail.paths.as_deref().map(Ruleset::new).transpose()?;

    // 5. Mounts, and then the working folder, which may lie in one.
    mount_all(jail, ruleset.as_ref())?;
    if let Some(folder) = &command.folder {
        env::set_current_dir(folder)?;
    }

    // 6. Capabilities, Landlock and seccomp, none of which can be undone.
    if let Some(ruleset) = ruleset {
        landlock::drop_capabilities()?;
        ruleset.enforce()?;
        seccomp::protect(protected)?;
    }
    if jail.denies_network {
        seccomp::deny_sockets()?;
    }

    // 7. The program, with only the environment that it was given. It dies with its supervisor,
    // since the server that would end it may have been killed at the same time.
    children::die_with_parent()?;
    let mut program = command.to_std();
    Err(program.stdin(stdin).stdout(stdout).stderr(stderr).exec())
}

fn mount_all(jail: &Jail, ruleset: Option<&Ruleset>) -> io::Result<()> {
    if !jail.mounts.is_empty() {
        mounts::enter_namespace()?;
    } else if jail.optional_mounts.is_empty() || mounts::enter_namespace().is_err() {
        return Ok(());
    }
    for required in &jail.mounts {
        mount(required, ruleset)?;
    }
    for optional in &jail.optional_mounts {
        let _ = mount(optional, ruleset);
    }
    Ok(())
}

/// A new file system is allowed only once it is there, so that the system's own stays closed.
fn mount(mount: &Mount, ruleset: Option<&Ruleset>) -> io::Result<()> {
    let allow = |path: &str| match ruleset {
        Some(ruleset) => ruleset.allow(Path::new(path), Access::Write),
        None => Ok(()),
    };
    match mount {
        Mount::Bind { source, target } => mounts::bind(source, target),
        Mount::SharedMemory => {
            mounts::new_shared_memory()?;
            allow("/dev/shm")
        }
        Mount::Terminals => {
            mounts::new_terminals()?;
            allow("/dev/pts")?;
            allow("/dev/ptmx")
        }
    }
}
