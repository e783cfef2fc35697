//! The gate that every tool call passes, and the `Permit` that it gives. A tool opens, writes,
//! spawns and connects only through its permit. `.clippy.toml` closes the other ways.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::child::{self, ChildExit, Stderr};
use super::command::CommandSpec;
use super::confinement::{self, Sandbox};
use super::grant::Grant;
use super::handle::SupervisorHandle;
use super::network::Network;
use super::path_policy::{Found, PathPolicy};
use super::policy::{Authority, ExecMode, Restrictions, Right};
use super::secrets;
use super::supervisor::SupervisorMode;
use super::web::WebAccess;
use crate::base::{Cancel, Error, Store, disk, mask};
use crate::limits::APPROVAL_BYTES;

/// All that a call is judged by: who asks, and their agent's settings.
pub struct Gate<'a> {
    pub authority: &'a dyn Authority,
    /// It may have been read from disk, so it counts only as far as `authority` agrees.
    pub grant: &'a Grant,
    pub paths: &'a PathPolicy,
    pub restrictions: Restrictions,
    pub network: &'a Network,
    pub allow_hosts: &'a [String],
    pub allow_commands: &'a [String],
    /// The skills' variables. Commands get them, and tools do not see them.
    pub environment: Vec<(&'a String, &'a String)>,
}

/// A command that a call wants to run. The gate chooses where.
pub struct Shell {
    pub command: String,
    pub elevated: bool,
}

/// Shows a command to the owner, and returns the reason if it is not allowed.
pub type Ask<'a> = &'a mut dyn FnMut(&str) -> Result<(), String>;

pub enum Denial {
    /// The policy no longer knows the caller.
    NotServed(Error),
    NoRight,
    Vetoed(String),
    MaskInCommand,
    TooLongToApprove,
    NotApproved(String),
}

/// Where a command runs.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Sandbox,
    /// Unconfined, as is `Home`.
    Workspace,
    /// For the owner's own commands, which must not pick up files that the model wrote.
    Home,
}

/// What one call may do. Its fields are private, so only this file can make or widen one.
pub struct Permit<'a> {
    gate: Gate<'a>,
    /// The one that the call's tool needs. The caller's other rights open nothing.
    right: Right,
    /// Whether a confined command may write the workspace.
    shell_may_write: bool,
    /// The very text that was judged.
    command: Option<(String, Place)>,
}

impl<'a> Gate<'a> {
    /// Judges a model's call. `veto` is asked before the owner is, and can only refuse.
    pub fn check(
        self,
        right: Right,
        shell: Option<Shell>,
        veto: impl FnOnce() -> Result<(), String>,
        ask: Ask,
    ) -> Result<Permit<'a>, Denial> {
        let renewed = self.grant.clone().renewed(self.authority);
        let grant = renewed
            .map_err(Denial::NotServed)?
            .within(self.restrictions, self.grant.scope());
        // `paths` was made for the grant as it was given.
        let has_same_files = grant.workspace_scope() == self.grant.workspace_scope();
        let lacks_exec = shell.is_some() && !grant.allows(Right::Exec);
        if !grant.allows(right) || lacks_exec || !has_same_files {
            return Err(Denial::NoRight);
        }
        veto().map_err(Denial::Vetoed)?;
        let place = shell.as_ref().map(|shell| self.place(shell, ask));
        let place = place.transpose()?;
        Ok(Permit {
            gate: self,
            right,
            shell_may_write: grant.allows(Right::Write),
            command: shell.map(|shell| shell.command).zip(place),
        })
    }

    /// The one way round `check`: for a command that the owner wrote and no model chose.
    /// It runs as the owner's hooks do.
    pub(crate) fn for_owners_command(self, command: String) -> Permit<'a> {
        Permit {
            gate: self,
            right: Right::Exec,
            shell_may_write: true,
            command: Some((command, Place::Home)),
        }
    }

    /// Outside the sandbox, a command needs `exec: "full"` or the owner's word.
    fn place(&self, Shell { command, elevated }: &Shell, ask: Ask) -> Result<Place, Denial> {
        if secrets::holds_mask(command) {
            return Err(Denial::MaskInCommand);
        }
        let is_listed = self.allow_commands.iter().any(|own| own.trim() == command);
        match confinement::effective(self.restrictions.exec) {
            ExecMode::Off => Err(Denial::NoRight),
            ExecMode::Full => Ok(Place::Workspace),
            ExecMode::Sandbox if !elevated => Ok(Place::Sandbox),
            _ if is_listed => Ok(Place::Workspace),
            _ if command.len() > APPROVAL_BYTES => Err(Denial::TooLongToApprove),
            _ => ask(&mask(command))
                .map(|()| Place::Workspace)
                .map_err(Denial::NotApproved),
        }
    }
}

fn not_permitted() -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, "this tool may not do that")
}

impl<'a> Permit<'a> {
    /// The name of the workspace's memory file, in the letter case that it has.
    pub fn memory_file(&self) -> PathBuf {
        let path = disk::in_any_case(&self.gate.paths.workspace, "MEMORY.md");
        disk::file_name(&path).into()
    }

    /// The path policy, if this permit is for one of `rights`. `Memory` opens only its one file.
    fn paths(&self, rights: &[Right], path: &Path) -> io::Result<&PathPolicy> {
        let is_memory = self.right == Right::Memory && path == self.memory_file();
        if !rights.contains(&self.right) && !is_memory {
            return Err(not_permitted());
        }
        Ok(self.gate.paths)
    }

    pub fn find(&self, path: &Path) -> io::Result<Found> {
        self.paths(&[Right::Read, Right::Write, Right::Send], path)?
            .find(path)
    }

    pub fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.paths(&[Right::Write], path)?.write(path, content)
    }

    pub fn append(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.paths(&[Right::Write], path)?.append(path, content)
    }

    /// `None` unless `path` is a file of the store. Its name cannot be guessed, so whoever has
    /// been told it may read it.
    pub(crate) fn open_stored(&self, store: &Store, path: &Path) -> Option<io::Result<File>> {
        let stored = store.find(disk::file_name(path))?;
        (self.right == Right::Read && stored == path).then(|| File::open(stored))
    }

    pub fn web(&self) -> Result<WebAccess, Denial> {
        if self.right != Right::Web {
            return Err(Denial::NoRight);
        }
        Ok(WebAccess::new(self.gate.network, self.gate.allow_hosts))
    }

    /// The command that was judged, ready to start, and its sandbox unless the gate has let it out.
    /// Keep the sandbox until the command has ended.
    pub fn command(
        &self,
        has_terminal: bool,
    ) -> io::Result<(PermittedCommand, Option<Sandbox<'a>>)> {
        let (text, place) = self.command.as_ref().ok_or_else(not_permitted)?;
        let paths = self.gate.paths;
        let mut command = child::shell(text);
        command.envs(self.gate.environment.iter().copied());
        command.current_dir(match place {
            Place::Home => &paths.home,
            Place::Sandbox | Place::Workspace => &paths.workspace,
        });
        if has_terminal {
            command.env("TERM", "vt100").jail.has_terminal = true;
        }
        command.jail.denies_network = match (self.gate.network, place) {
            (Network::Open, _) | (_, Place::Home) => false,
            (Network::Hosts(_), _) => *place == Place::Sandbox,
            (Network::Off, _) => true,
        };
        let needs_mounts = ["tmux", "screen", "pty.", "/tmp"];
        let wants_mounts = has_terminal || needs_mounts.iter().any(|word| text.contains(word));
        let sandbox = (*place == Place::Sandbox)
            .then(|| Sandbox::around(&mut command, paths, self.shell_may_write, wants_mounts))
            .transpose()?;
        Ok((PermittedCommand(command), sandbox))
    }
}

/// A command that can be started, and no longer changed.
pub struct PermittedCommand(CommandSpec);

impl PermittedCommand {
    pub(crate) fn is_offline(&self) -> bool {
        self.0.jail.denies_network
    }

    /// As `child::run`, with its errors in its output.
    pub fn run(
        self,
        timeout: Duration,
        cancel: &Cancel,
        sink: &mut dyn FnMut(&[u8]) -> bool,
    ) -> io::Result<ChildExit> {
        child::run(self.0, Stderr::WithStdout, timeout, cancel, sink)
    }

    /// As `SupervisorHandle::spawn`.
    pub fn spawn(self, mode: &SupervisorMode, stdio: [OwnedFd; 3]) -> io::Result<SupervisorHandle> {
        SupervisorHandle::spawn(mode, &self.0, stdio)
    }
}
