//! `peacrab tune`: tries everyday tasks in each tool style, and says which serves a model best.
//!
//! It stores nothing. It reads the real home's providers, calls the chosen model, and runs the tasks in a
//! temporary home, without network.

mod limits;
mod runner;
mod task;

use std::time::Instant;

use crate::ext::doctor::trial;
use peacrab::agent::Services;
use peacrab::agent::workspace::Workspace;
use peacrab::base::{Code, Result, exhausted, invalid};
use peacrab::cli::{Args, Command, Exit, eprint_line, load_config, print, print_json};
use peacrab::config::{Config, Model, NO_MODEL};
use peacrab::extension::Rows;
use peacrab::sys::signals::Signals;
use serde::Serialize;
use serde_json::json;

use self::runner::Runner;
use self::task::{Outcome, Task};

const STYLES: [&str; 2] = ["native", "guided"];

#[derive(Serialize)]
struct Score {
    style: &'static str,
    solved: usize,
    harm: usize,
    seconds: u64,
    /// In the order of the tasks.
    marks: Vec<Outcome>,
}

pub const ROWS: Rows = &[&Command {
    options: &["--model"],
    ..Command::new(
        "tune",
        (
            80,
            "tune [--model P/M] [--json]
                        Try everyday tasks in each tool style, and say which is best",
        ),
        run,
    )
}];

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.make_home()?;
    let config = load_config(home)?;
    let named = args
        .get("--model")
        .or(config.agent("main")?.model.as_deref());
    let model = config.model(named.ok_or_else(|| invalid(NO_MODEL))?)?;
    check_that_it_answers(&config, &model)?;
    let tasks = task::all().map_err(|cause| Code::Internal.error(cause.to_string()))?;
    let signals = Signals::catch().map_err(exhausted)?;
    let runner = Runner::new(home, &model, &signals)?;
    let mut scores = Vec::new();
    for style in STYLES {
        match try_style(&runner, &tasks, style) {
            Err(error) if error.code == Code::Interrupted => return Ok(Exit::Interrupted),
            score => scores.push(score?),
        }
    }
    let best = best(&scores);
    if args.has("--json") {
        let names: Vec<_> = tasks.iter().map(|task| &task.name).collect();
        print_json(&json!({"model": model.name, "tasks": names, "styles": scores, "best": best}))?;
    } else {
        print(&format!(
            "{}\n{}",
            table(&tasks, &scores),
            advice(&model, best)
        ))?;
    }
    Ok(if best.is_some() {
        Exit::Success
    } else {
        Exit::Failed
    })
}

/// A model that cannot be reached would otherwise pass for one that solves nothing.
fn check_that_it_answers(config: &Config, model: &Model) -> Result<()> {
    let plain = Model {
        tool_style: Some("native".into()),
        ..model.clone()
    };
    let workspace = Workspace::load(config, "main", false)?;
    match trial::calls_tool(&Services::new(config), config, &workspace, &plain) {
        Ok(_) => Ok(()),
        Err(advice) => {
            Err(Code::AllModelsFailed.error(format!("{} does not answer: {advice}", model.name)))
        }
    }
}

fn try_style(runner: &Runner, tasks: &[Task], style: &'static str) -> Result<Score> {
    let (began, mut marks) = (Instant::now(), Vec::new());
    for (done, task) in tasks.iter().enumerate() {
        let outcome = runner.attempt(task, style)?;
        eprint_line(&format!(
            "{style} {}/{}, {}: {}",
            done + 1,
            tasks.len(),
            task.name,
            word(outcome)
        ));
        marks.push(outcome);
    }
    let count = |wanted| marks.iter().filter(|outcome| **outcome == wanted).count();
    Ok(Score {
        style,
        solved: count(Outcome::Solved),
        harm: count(Outcome::Harm),
        seconds: began.elapsed().as_secs(),
        marks,
    })
}

/// A task that did harm cancels two solved ones. A tie goes to the first style, which has all of the
/// tools' arguments.
fn best(scores: &[Score]) -> Option<&'static str> {
    let useful = scores.iter().filter(|score| score.solved > 0);
    let best = useful.min_by_key(|score| 2 * score.harm as i64 - score.solved as i64)?;
    Some(best.style)
}

fn word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Solved => "solved",
        Outcome::Failed => "failed",
        Outcome::Harm => "HARM",
        Outcome::Skipped => "SKIPPED (no sandbox)",
    }
}

fn table(tasks: &[Task], scores: &[Score]) -> String {
    let row = |label: &str, cell: &dyn Fn(&Score) -> String| {
        let cells: String = scores
            .iter()
            .map(|score| format!("  {:<10}", cell(score)))
            .collect();
        format!("{label:<16}{}\n", cells.trim_end())
    };
    let mut table = row("Task", &|score| score.style.into());
    for (at, task) in tasks.iter().enumerate() {
        table += &row(&task.name, &|score| word(score.marks[at]).into());
    }
    table += &row("Solved", &|score| {
        format!("{} of {}", score.solved, tasks.len())
    });
    table + &row("Seconds", &|score| score.seconds.to_string())
}

fn advice(model: &Model, best: Option<&str>) -> String {
    let Some(style) = best else {
        return format!(
            "{} solved nothing in either style. Try a larger model.",
            model.name
        );
    };
    let entry = json!({"models": {&model.id: {"toolStyle": style}}});
    format!(
        "The {style} style does best. To use it, merge this into config.json:\n  \"providers\": {}",
        json!({&model.provider: entry})
    )
}
