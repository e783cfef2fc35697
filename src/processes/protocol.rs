//! What a server and a keeper tell each other: a line of JSON each way, and then files in one folder.

use std::ffi::CStr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::masks::Secret;

/// The first argument by which this program is a keeper.
pub const WORD: &CStr = c"keeper";

/// Holds the `Fate`, once there is one.
pub const ENDED: &str = "ended";
/// What is added to this is passed to the command, after a SIGUSR1.
pub const INPUT: &str = "input";
/// If it exists, the command's input ends with what `INPUT` holds.
pub const INPUT_ENDS: &str = "input-ends";

/// From the keeper, when the command's shell has ended.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Remains {
    pub code: i32,
    /// Of the first that it left and that has failed already, else 0.
    pub orphans_code: i32,
    /// Processes that are still in its session.
    pub in_session: usize,
    /// Those that have left it.
    pub daemons: usize,
}

/// From the server. If the line closes without them, the keeper kills everything.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    /// Without one, all is left alone and nothing is written down.
    pub folder: Option<PathBuf>,
    pub time_limit: Duration,
    pub spares_daemons: bool,
    pub has_terminal: bool,
    /// The shell's exit code has been told already, and is not that of what it left.
    pub is_leftover: bool,
    /// The end of what it wrote in the foreground.
    pub earlier_output: String,
    pub secrets: Vec<Secret>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Exited(i32),
    Killed,
    TimedOut,
    /// Its keeper is gone, and has left no word.
    Lost,
}

impl Fate {
    /// Its name in the API, and its exit code.
    pub fn status(self) -> (&'static str, Option<i32>) {
        match self {
            Fate::Exited(code) => ("exited", Some(code)),
            Fate::Killed => ("killed", None),
            Fate::TimedOut => ("timedOut", None),
            Fate::Lost => ("lost", None),
        }
    }
    pub fn describe(self) -> String {
        match self {
            Fate::Exited(code) => format!("ended with exit code {code}"),
            Fate::Killed => "was killed".into(),
            Fate::TimedOut => "was killed at its time limit".into(),
            Fate::Lost => "was lost, as by a reboot, so its outcome is unknown".into(),
        }
    }
}
