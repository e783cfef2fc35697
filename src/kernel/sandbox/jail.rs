//! The one sequence by which a process confines itself and becomes a command. It runs in the
//! supervisor and its fork, which have one thread, an empty environment and no config.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::{env, fs};

use super::command::{CommandNetwork, CommandSpec, Confinement, Jail};
use super::root;
use super::supervisor::code_of;
use crate::limits::TASKS_KEPT;
use crate::sys::landlock::{self, Access, Ruleset};
use crate::sys::seccomp::{Rules, Sockets};
use crate::sys::{self, children, descriptors, namespaces, pty};

impl Jail {
    pub fn has_namespaces(&self) -> bool {
        self.confinement
            .as_ref()
            .is_some_and(|own| own.kind.has_namespaces)
    }
}

/// The supervisor's part, before it forks. It shares the command's network, in which it listens for the proxy.
pub fn prepare(jail: &Jail) -> io::Result<()> {
    // A user namespace keeps the limit on tasks that it was made under.
    sys::reserve_tasks(TASKS_KEPT)?;
    if jail.has_namespaces() {
        namespaces::enter(jail.network != CommandNetwork::Direct)?;
    }
    Ok(())
}

/// The fork's way to its supervisor.
pub struct Parent<'a> {
    /// The server and the supervisor.
    pub protected: [u32; 2],
    /// Takes the descriptor on which the command will ask for sockets.
    pub supply_sockets: &'a dyn Fn(OwnedFd) -> io::Result<()>,
    /// For `run_as_init`.
    pub exit_code: PipeWriter,
}

/// Returns only if a step fails, and the command has then not started.
pub fn exec(command: &CommandSpec, stdio: [OwnedFd; 3], parent: Parent) -> io::Result<Infallible> {
    let (jail, [stdin, stdout, stderr]) = (&command.jail, stdio);
    let mut stdin = File::from(stdin);

    // 1. Descriptors: the command gets its three, and no other.
    descriptors::close_others_at_exec()?;

    // 2. A session, by which all that it starts is known, and which cuts it off from our terminal.
    // A process group would not do, since `timeout` and shells start groups of their own.
    children::new_session()?;
    if jail.has_terminal {
        pty::control(&stdin)?;
    }

    // 3. Files and capabilities.
    if let Some(confinement) = &jail.confinement {
        confine(confinement)?;
        // Root could change the mode of the system's `/dev/null` through a descriptor from outside.
        if !jail.has_terminal && stdin.metadata()?.file_type().is_char_device() {
            stdin = File::open("/dev/null")?;
        }
    }
    if let Some(folder) = &command.folder {
        env::set_current_dir(folder)?;
    }
    if jail.denies_file_growth {
        sys::deny_file_growth()?;
    }

    // 4. System calls.
    if jail.confinement.is_some() || jail.network != CommandNetwork::Direct {
        let rules = seccomp_rules(jail, parent.protected);
        match rules.enforce() {
            Ok(listener) => listener.into_iter().try_for_each(parent.supply_sockets)?,
            // A process can have only one such listener, and some systems use that themselves.
            Err(_) if rules.sockets == Sockets::Supplied => drop(
                Rules {
                    sockets: Sockets::None,
                    ..rules
                }
                .enforce()?,
            ),
            Err(cause) => return Err(cause),
        }
    }

    // 5. The program, with only the environment that it was given. It dies with its supervisor,
    // since the server that would end it may have been killed at the same time.
    children::die_with_parent()?;
    if jail.has_namespaces() {
        namespaces::deny_inspection()?;
        if let Some(first) = children::split()? {
            run_as_init(first, parent.exit_code);
        }
    }
    let mut program = command.to_std();
    Err(program.stdin(stdin).stdout(stdout).stderr(stderr).exec())
}

/// None of this can be undone.
fn confine(confinement: &Confinement) -> io::Result<()> {
    // Best effort: when memory runs out, the kernel ends the command before the server.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let has_namespaces = confinement.kind.has_namespaces;
    // Landlock's rules hold files, not names, so they are made before a mount hides any.
    let needs_landlock = !has_namespaces || confinement.kind.landlock.is_some();
    let ruleset = needs_landlock
        .then(|| Ruleset::new(&confinement.paths))
        .transpose()?;
    if has_namespaces {
        root::enter(&confinement.mounts)?;
    }
    landlock::drop_capabilities()?;
    let Some(ruleset) = ruleset else {
        return Ok(());
    };
    if has_namespaces {
        ruleset.allow(Path::new("/proc"), Access::Read)?;
        // This takes in `/dev/pts` and `/dev/shm`, and the few devices that the root has.
        ruleset.allow(Path::new("/dev"), Access::Write)?;
    }
    ruleset.enforce()
}

fn seccomp_rules(jail: &Jail, protected: [u32; 2]) -> Rules {
    let confinement = jail.confinement.as_ref();
    let landlock = confinement.and_then(|own| own.kind.landlock);
    let sockets = match jail.network {
        CommandNetwork::Direct => Sockets::Direct {
            unix: jail.has_namespaces() || landlock >= Some(landlock::COVERS_SOCKETS),
        },
        network if jail.has_namespaces() => Sockets::Own {
            tcp: network == CommandNetwork::Proxy,
        },
        CommandNetwork::None => Sockets::None,
        CommandNetwork::Proxy => Sockets::Supplied,
    };
    Rules {
        sockets,
        protected: (confinement.is_some() && !jail.has_namespaces()).then_some(protected),
        is_confined: confinement.is_some(),
        denies_links: confinement.is_some_and(|own| own.denies_links),
        denies_modes: confinement.is_some_and(|own| own.denies_modes),
    }
}

/// The first process of a PID namespace inherits its orphans, and its end kills them all. It ends with
/// the code of the command's `first` process. If that leaves others, it writes the code instead, and
/// ends after them with the code of the first that failed.
fn run_as_init(first: u32, mut exit_code: PipeWriter) -> ! {
    descriptors::close_all_but(exit_code.as_fd());
    let mut ended = std::iter::from_fn(|| children::wait().ok());
    let code = ended
        .find(|(id, _)| *id == first)
        .map_or(1, |(_, status)| code_of(status));
    while let Ok(Some(_)) = children::reap() {}
    if children::reap().is_err() {
        children::exit(code);
    }
    let _ = exit_code.write_all(&[code as u8]);
    let failures = ended
        .map(|(_, status)| code_of(status))
        .filter(|code| *code != 0);
    children::exit(failures.reduce(|first, _| first).unwrap_or(0))
}
