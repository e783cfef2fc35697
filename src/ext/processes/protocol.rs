//! What a server and an adopted command's supervisor tell each other: one message, and then files in one folder.

use std::path::PathBuf;
use std::time::Duration;

use peacrab::base::Secret;
use peacrab::sandbox::KillScope;
use serde::{Deserialize, Serialize};

/// Holds the `ProcessEnd`, once there is one.
pub const ENDED: &str = "ended";
/// What is added to this is passed to the command, after a SIGUSR1.
pub const INPUT: &str = "input";
/// If it exists, the command's input ends with what `INPUT` holds.
pub const INPUT_ENDS: &str = "input-ends";

/// From the server, with its ends of the command's output and input. If the link closes without
/// this, the supervisor kills everything.
#[derive(Serialize, Deserialize)]
pub struct DetachMessage {
    /// Without one, all is left alone and nothing is written down.
    pub folder: Option<PathBuf>,
    pub time_limit: Duration,
    /// What counts as part of the process.
    pub scope: KillScope,
    pub has_terminal: bool,
    /// The shell's exit code has been told already, and is not that of what it left.
    pub is_leftover: bool,
    /// The end of what it wrote in the foreground.
    pub earlier_output: String,
    pub secrets: Vec<Secret>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProcessEnd {
    Exited(i32),
    Killed,
    TimedOut,
    /// Its supervisor is gone, and has not written its end.
    Lost,
}

impl ProcessEnd {
    /// Its name in the API, and its exit code.
    pub fn status(self) -> (&'static str, Option<i32>) {
        match self {
            ProcessEnd::Exited(code) => ("exited", Some(code)),
            ProcessEnd::Killed => ("killed", None),
            ProcessEnd::TimedOut => ("timedOut", None),
            ProcessEnd::Lost => ("lost", None),
        }
    }
    pub fn describe(self) -> String {
        match self {
            ProcessEnd::Exited(code) => format!("ended with exit code {code}"),
            ProcessEnd::Killed => "was killed".into(),
            ProcessEnd::TimedOut => "was killed at its time limit".into(),
            ProcessEnd::Lost => "was lost, as by a reboot, so its outcome is unknown".into(),
        }
    }
}
