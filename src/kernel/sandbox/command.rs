//! A program to start, and the jail that it starts in, as plain data. Paths are `OsString`s, since
//! serde refuses a `Path` that is not UTF-8.

use std::ffi::{OsStr, OsString};
use std::process;

use serde::{Deserialize, Serialize};

use crate::sys::landlock::Access;

/// Unlike std's `Command`, it inherits no variable, and starts only under a supervisor.
#[derive(Default, Serialize, Deserialize)]
pub struct CommandSpec {
    program: OsString,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    pub folder: Option<OsString>,
    pub jail: Jail,
}

/// What `jail::exec` does to a command. The default leaves it unconfined.
#[derive(Default, Serialize, Deserialize)]
pub struct Jail {
    /// Its standard input is a terminal, which it controls.
    pub has_terminal: bool,
    /// It can put no byte into any file.
    pub denies_file_growth: bool,
    /// It does not start without these.
    pub mounts: Vec<Mount>,
    /// Each that the kernel refuses is left out.
    pub optional_mounts: Vec<Mount>,
    /// All that it may reach, by real paths as they are before the mounts. With these it also
    /// loses its capabilities, and can do nothing to the server.
    pub paths: Option<Vec<(OsString, Access)>>,
    pub denies_network: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Mount {
    Bind {
        source: OsString,
        target: OsString,
    },
    /// An empty `/dev/shm`, which it may write.
    SharedMemory,
    /// An empty `/dev/pts`, in which it may open terminals.
    Terminals,
}

impl Mount {
    pub fn bind(source: impl Into<OsString>, target: impl Into<OsString>) -> Mount {
        let (source, target) = (source.into(), target.into());
        Mount::Bind { source, target }
    }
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
