//! The gate that every tool call passes, and the `Permit` that it gives. A tool opens, writes,
//! spawns and connects only through its permit. `.clippy.toml` closes the other ways.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::child::{self, ChildExit, Stderr};
use super::command::{CommandNetwork, CommandSpec};
use super::confinement::{self, Sandbox};
use super::grant::Grant;
use super::handle::SupervisorHandle;
use super::network::Hosts;
use super::network::Network;
use super::path_lock::{PathLock, script_is_running};
use super::path_policy::{Found, PathPolicy};
use super::path_rules;
use super::policy::{Authority, ExecMode, Restrictions, Right};
use super::question::{Always, Approver, Question};
use super::relay::RelayLink;
use super::secrets;
use super::shown_files::ShownFiles;
use super::supervisor::SupervisorMode;
use super::web::WebAccess;
use crate::base::{Cancel, Error, Store, disk, mask};
use crate::limits::APPROVAL_BYTES;
use std::sync::Arc;

/// All that a call is judged by: who asks, and their agent's settings.
pub struct Gate<'a> {
    pub authority: &'a dyn Authority,
    /// It may have been read from disk, so it counts only as far as `authority` agrees.
    pub grant: &'a Grant,
    pub paths: &'a PathPolicy,
    pub restrictions: Restrictions,
    pub network: &'a Network,
    /// The agent's, and those of the skills that it is offered.
    pub allow_hosts: Hosts,
    pub allow_commands: &'a [String],
    pub agent_id: &'a str,
    pub approver: Arc<dyn Approver>,
    /// Without a proxy, a confined command has all of the network or none.
    pub has_proxy: bool,
    /// The speaker's, for `TZ`.
    pub zone: Option<String>,

    /// The skills' variables. Commands get them, and tools do not see them.
    pub environment: Vec<(&'a String, &'a String)>,
}

/// A command that a call wants to run. The gate chooses where.
pub struct Shell {
    pub command: String,
    pub elevated: bool,
}

/// Puts a question to a person, and returns the reason if the answer is not yes.
pub type Ask<'a> = &'a mut dyn FnMut(Question) -> Result<(), String>;

pub enum Denial {
    /// The policy no longer knows the caller.
    NotServed(Error),
    NoRight,
    Vetoed(String),
    MaskInCommand,
    TooLongToApprove,
    /// The command names a script that could change before it runs.
    ScriptInReach,
    NotApproved(String),
}

/// Where a command runs.
#[derive(PartialEq)]
enum Place {
    Sandbox,
    /// Unconfined, as are the others.
    Workspace,
    /// Likewise, while the files that the owner was shown have this digest.
    Approved(String),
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
    /// Whether it may use the proxy.
    shell_may_connect: bool,
    /// The very text that was judged.
    command: Option<(String, Place)>,
}

impl<'a> Gate<'a> {
    /// Judges a model's call. `veto` is asked before the owner is, and can only refuse.
    pub fn check(
        self,
        right: Right,
        shell: Option<Shell>,
        question: Option<Question>,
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
        question.map_or(Ok(()), |question| put(question, ask))?;
        let place = shell.as_ref().map(|shell| self.place(shell, ask));
        let place = place.transpose()?;
        Ok(Permit {
            gate: self,
            right,
            shell_may_write: grant.allows(Right::Write),
            shell_may_connect: grant.allows(Right::Web),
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
            shell_may_connect: true,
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
            _ => self.approve(command, ask).map(Place::Approved),
        }
    }

    /// Returns the digest of the files that were shown with the command.
    fn approve(&self, command: &str, ask: Ask) -> Result<String, Denial> {
        let (files, workspace) = (ShownFiles::of(command, self.paths)?, &self.paths.workspace);
        PathLock::for_running(files.scripts()).ok_or(Denial::ScriptInReach)?;
        let digest = files.digest(workspace);
        let question = Question {
            title: "run this outside the sandbox".into(),
            subject: command.to_owned() + &files.text(workspace),
            always: Some(Always {
                what: mask(command),
                digest: Some(digest.clone()),
            }),
            setting: Some(format!(
                "add the command to agents.{}.allowCommands",
                self.agent_id
            )),
            ..Question::default()
        };
        put(question, ask).map(|()| digest)
    }

    fn web(&self) -> WebAccess {
        WebAccess {
            agent_id: self.agent_id.to_owned(),
            network: self.network.clone(),
            allow_hosts: self.allow_hosts.clone(),
            is_non_owner: self.grant.caller.non_owner().is_some(),
            approver: Arc::clone(&self.approver),
            answers: Default::default(),
        }
    }
}

/// Nobody can agree to what they cannot read whole.
fn put(question: Question, ask: Ask) -> Result<(), Denial> {
    if question.subject.len() > APPROVAL_BYTES {
        return Err(Denial::TooLongToApprove);
    }
    ask(question).map_err(Denial::NotApproved)
}

fn lock_file(paths: &PathPolicy, path: &Path) -> io::Result<PathLock> {
    match PathLock::for_writing(Vec::from_iter(paths.resolve_writable(path))) {
        (lock, running) if running.is_empty() => Ok(lock),
        _ => Err(script_is_running()),
    }
}

/// A command's first word, unless that could be more than a program's name.
fn program_of(command: &str) -> &str {
    let is_name = |word: &&str| {
        word.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
    };
    command
        .split_whitespace()
        .next()
        .filter(is_name)
        .unwrap_or("sh")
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
        let paths = self.paths(&[Right::Write], path)?;
        let _lock = lock_file(paths, path)?;
        paths.write(path, content).map(|()| self.audit_write(path))
    }

    pub fn append(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let paths = self.paths(&[Right::Write], path)?;
        let _lock = lock_file(paths, path)?;
        paths.append(path, content).map(|()| self.audit_write(path))
    }

    fn audit_write(&self, path: &Path) {
        let real = self
            .gate
            .paths
            .resolve_writable(path)
            .unwrap_or(path.to_owned());
        self.gate.approver.audit("file", &real.to_string_lossy());
    }

    /// `None` unless `path` is a file of the store. Its name cannot be guessed, so whoever has
    /// been told it may read it.
    pub(crate) fn open_stored(&self, store: &Store, path: &Path) -> Option<io::Result<File>> {
        let stored = store.find(disk::file_name(path))?;
        // The home may have been elsewhere when the path was given.
        let is_meant = path
            .parent()
            .is_some_and(|folder| folder.ends_with("files"))
            && !path.starts_with(&self.gate.paths.workspace);
        (self.right == Right::Read && (stored == path || is_meant)).then(|| File::open(stored))
    }

    /// The text of a stored page.
    pub fn read_stored(&self, store: &Store, name: &str) -> Option<String> {
        std::fs::read_to_string(store.find(name).filter(|_| self.web().is_ok())?).ok()
    }

    pub fn web(&self) -> Result<WebAccess, Denial> {
        // Another program's tool makes its own connections, whose addresses can still be judged.
        if ![Right::Web, Right::ExternalTools].contains(&self.right) {
            return Err(Denial::NoRight);
        }
        Ok(self.gate.web())
    }

    /// What a confined command of this caller may reach through the proxy. `None` if it gets no proxy.
    pub fn web_of_commands(&self) -> Option<WebAccess> {
        let is_proxied = matches!(self.gate.network, Network::Ask | Network::Hosts(_));
        let may_connect =
            self.right == Right::Exec && self.shell_may_connect && self.gate.has_proxy;
        (is_proxied && may_connect).then(|| self.gate.web())
    }

    /// The command that was judged, ready to start. Confined, it can also read the stored `files`.
    /// Keep its surroundings until it has ended.
    pub fn command(
        &self,
        has_terminal: bool,
        files: &[PathBuf],
    ) -> io::Result<(PermittedCommand, Surroundings<'a>)> {
        let (text, place) = self.command.as_ref().ok_or_else(not_permitted)?;
        let paths = self.gate.paths;
        let mut command = child::shell(text);
        command.envs(self.gate.zone.iter().map(|zone| ("TZ", zone)));
        command.envs(self.gate.environment.iter().copied());
        command.current_dir(if *place == Place::Home {
            &paths.home
        } else {
            &paths.workspace
        });
        if has_terminal {
            command.env("TERM", "vt100").jail.has_terminal = true;
        }
        let web = self.web_of_commands().filter(|_| *place == Place::Sandbox);
        command.jail.network = match (self.gate.network, place) {
            _ if web.is_some() => CommandNetwork::Proxy,
            (Network::Open, _) | (_, Place::Home) => CommandNetwork::Direct,
            (Network::Off, _) | (_, Place::Sandbox) => CommandNetwork::None,
            _ => CommandNetwork::Direct,
        };
        let (lock, running) = self.lock_files(text, place)?;
        let sandbox = (*place == Place::Sandbox)
            .then(|| Sandbox::around(&mut command, paths, self.shell_may_write, files))
            .transpose()?;
        command
            .jail
            .confinement
            .iter_mut()
            .try_for_each(|own| path_rules::protect(own, paths, &running))?;
        let surroundings = Surroundings {
            lock,
            sandbox,
            network: command.jail.network,
            proxy: web
                .map(|web| RelayLink::for_command(&mut command).map(|link| (link, web)))
                .transpose()?,
        };
        let action = if *place == Place::Sandbox {
            "command"
        } else {
            "unconfined-command"
        };
        self.gate.approver.audit(action, program_of(text));
        Ok((PermittedCommand(command), surroundings))
    }

    /// Sees to it that what runs is what was shown. Also returns the scripts that a confined command must not change.
    fn lock_files(&self, command: &str, place: &Place) -> io::Result<(PathLock, Vec<PathBuf>)> {
        let paths = self.gate.paths;
        let Place::Approved(digest) = place else {
            let writes = *place == Place::Sandbox && self.shell_may_write;
            return Ok(PathLock::for_writing(
                paths.writable().filter(|_| writes).cloned().collect(),
            ));
        };
        let lock =
            PathLock::for_running(ShownFiles::of(command, paths).unwrap_or_default().scripts());
        match (lock, ShownFiles::of(command, paths)) {
            (Some(lock), Ok(now)) if now.digest(&paths.workspace) == *digest => {
                Ok((lock, Vec::new()))
            }
            _ => Err(io::Error::other(
                "a file that it names may have changed since the owner was shown it",
            )),
        }
    }
}

/// What a command runs in.
pub struct Surroundings<'a> {
    /// `None` if the gate has let it out.
    pub sandbox: Option<Sandbox<'a>>,
    pub network: CommandNetwork,
    /// Where its connections arrive, and what they may reach.
    pub proxy: Option<(RelayLink, WebAccess)>,
    pub lock: PathLock,
}

/// A command that can be started, and no longer changed.
pub struct PermittedCommand(CommandSpec);

impl PermittedCommand {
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
