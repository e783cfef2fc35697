//! The command of a `run` job. Only the owner writes one, so it runs in the home, outside the sandbox.

use peacrab::agent::Run;
use peacrab::base::{Code, Halt, mask, text};
use peacrab::limits::FOREVER;
use peacrab::sandbox::{ChildExit, Stderr, child};

use super::book::Jobs;
use super::limits::{CHECK_BYTES, COMMAND_TIME};

/// It may hold a key, so it is looked up in `jobs.json` and is never journalled.
pub fn run(run: &mut Run, id: &str) -> Result<(), Halt> {
    let task = run.hub.state::<Jobs>().find(run.config, id)?.task;
    let is_owners = task.made_in.is_none() && task.grant.caller.is_owner();
    let script = task.run.filter(|_| is_owners);
    let script =
        script.ok_or_else(|| Code::Forbidden.error("This job has no command of the owner's."))?;
    let mut command = child::shell(&script);
    command.current_dir(&run.config.home);
    command.envs(run.config.zone_name(None).map(|zone| ("TZ", zone)));
    run.cancel.stop_after(FOREVER);
    // More is kept than is shown, so that a secret at the cut is still masked.
    let mut output = Vec::new();
    let mut keep_end = |bytes: &[u8]| {
        output.extend_from_slice(bytes);
        output.drain(..output.len().saturating_sub(8 * CHECK_BYTES));
        true
    };
    let exit = child::run(
        command,
        Stderr::WithStdout,
        COMMAND_TIME,
        run.cancel,
        &mut keep_end,
    );
    let problem = match exit {
        Ok(ChildExit::Code(0)) => {
            run.skip();
            return Ok(());
        }
        Ok(ChildExit::Code(code)) => format!("exited with {code}"),
        Ok(ChildExit::Stopped(stop)) => return Err(stop.into()),
        Ok(ChildExit::TimedOut | ChildExit::Refused) => {
            format!("was ended after {} hours", COMMAND_TIME.as_secs() / 3600)
        }
        Err(cause) => format!("could not start: {cause}"),
    };
    let output = mask(String::from_utf8_lossy(&output).trim());
    let said = format!(
        "The command {problem}.\n{}",
        text::tail(&output, CHECK_BYTES)
    );
    Err(Code::Internal.error(said.trim_end()).into())
}
