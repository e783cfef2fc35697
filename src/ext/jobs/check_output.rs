//! Reading the outcome of a job's check.

use peacrab::agent::tool::Outcome;
use peacrab::base::{text, text_of};
use peacrab::config::Config;

use super::CheckResult;
use super::limits::CHECK_BYTES;

pub fn result_bytes(config: &Config) -> usize {
    config.limits.tool_result_bytes.min(CHECK_BYTES)
}

/// What it printed, or how it failed. Empty if all is well.
pub fn output(outcome: &Outcome) -> String {
    text_of(&outcome.content).trim().to_owned()
}

/// For a first try. Other failures may be what the check is there to find.
pub fn judge(outcome: &Outcome) -> Result<CheckResult, String> {
    let output = output(outcome);
    let cannot_run = match outcome.exit_code {
        // The shell's codes for a program that cannot be run, or is not found.
        Some(126 | 127) => true,
        Some(2) => ["syntax error", "unexpected eof"]
            .iter()
            .any(|words| output.to_lowercase().contains(words)),
        // In a pipeline, or before `|| true`, the shell says it and goes on.
        _ => output
            .lines()
            .any(|line| line.starts_with("/bin/") && line.ends_with("not found")),
    };
    if cannot_run {
        return Err(format!(
            "the check cannot run: {}",
            text::preview(&output, 300)
        ));
    }
    Ok(CheckResult {
        run_id: String::new(),
        output,
        is_new: false,
    })
}
