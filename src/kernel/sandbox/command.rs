//! A program to start, and the jail that it starts in, as plain data. Paths are `OsString`s, since
//! serde refuses a `Path` that is not UTF-8.

use std::ffi::{OsStr, OsString};
use std::process;

use serde::{Deserialize, Serialize};

use super::probe::JailKind;
use crate::sys::landlock::Access;
use std::os::fd::OwnedFd;

/// Unlike std's `Command`, it inherits no variable, and starts only under a supervisor.
#[derive(Default, Serialize, Deserialize)]
pub struct CommandSpec {
    program: OsString,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    pub folder: Option<OsString>,
    pub jail: Jail,
    /// With `CommandNetwork::Proxy`, the supervisor's end of the relay's link.
    #[serde(skip)]
    pub(super) relay: Option<OwnedFd>,
}

/// What `jail::exec` does to a command. The default leaves it unconfined.
#[derive(Default, Serialize, Deserialize)]
pub struct Jail {
    /// Its standard input is a terminal, which it controls.
    pub has_terminal: bool,
    /// It can put no byte into any file.
    pub denies_file_growth: bool,
    pub confinement: Option<Confinement>,
    pub network: CommandNetwork,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum CommandNetwork {
    #[default]
    Direct,
    None,
    /// Each of its connections is handed to the server. Only for a confined command.
    Proxy,
}

/// A confined command also loses its capabilities, and can do nothing to the server.
#[derive(Serialize, Deserialize)]
pub struct Confinement {
    pub kind: JailKind,
    /// For Landlock: all that it may reach, by real paths as they are before any mount.
    pub paths: Vec<(OsString, Access)>,
    /// For namespaces: all that its root holds, beside `/proc` and `/dev`, each by its path there.
    pub mounts: Vec<(OsString, Mount)>,
    /// It can make no symbolic link, for want of a rule that says where it may.
    pub denies_links: bool,
    /// It can change no file's mode, for the same reason.
    pub denies_modes: bool,
}

impl Confinement {
    /// They go before the covers, which they would hide.
    pub(super) fn add_binds(&mut self, binds: impl IntoIterator<Item = (OsString, Mount)>) {
        let covers = self
            .mounts
            .iter()
            .position(|(_, mount)| matches!(mount, Mount::Cover));
        let at = covers.unwrap_or(self.mounts.len());
        self.mounts.splice(at..at, binds);
    }
}

#[derive(Serialize, Deserialize)]
pub enum Mount {
    /// A file or folder of the system, by its real path.
    Bind {
        source: OsString,
        is_writable: bool,
    },
    Folder,
    Link(OsString),
    /// Closes what a bind has brought along.
    Cover,
}

impl CommandSpec {
    pub fn new(program: impl AsRef<OsStr>) -> CommandSpec {
        CommandSpec {
            program: program.as_ref().into(),
            ..CommandSpec::default()
        }
    }

    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut CommandSpec {
        self.args([argument])
    }

    pub fn args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut CommandSpec {
        let owned = arguments.into_iter().map(|word| word.as_ref().into());
        self.arguments.extend(owned);
        self
    }

    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut CommandSpec {
        self.envs([(name, value)])
    }

    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut CommandSpec {
        for (name, value) in variables {
            let variable = (name.as_ref().into(), value.as_ref().into());
            self.environment.push(variable);
        }
        self
    }

    pub fn current_dir(&mut self, folder: impl AsRef<OsStr>) -> &mut CommandSpec {
        self.folder = Some(folder.as_ref().into());
        self
    }

    /// The program with its arguments and environment, but without its folder and its jail.
    pub(crate) fn to_std(&self) -> process::Command {
        let mut command = process::Command::new(&self.program);
        command.args(&self.arguments).env_clear();
        command.envs(self.environment.iter().cloned());
        command
    }
}
