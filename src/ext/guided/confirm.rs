//! What the user is told of a change or a failure. It is built from the calls and their results, and
//! no model words it.

use peacrab::base::text;

use super::language::{Language, fill};
use super::limits::GUIDED_QUOTED_BYTES;
use super::progress::{Progress, Step};
use super::{verbs, words};
use crate::ext::jobs::{JobSummary, Repeat};

/// A line for each change since the user last wrote, and for a failure that still stands.
pub fn confirmation(progress: &Progress) -> String {
    let language = progress.language();
    let worked = progress.steps().iter().filter(|step| !step.failed);
    let mut lines: Vec<_> = worked.filter_map(|step| change(step, language)).collect();
    if let Some(step) = progress.listed_reminders() {
        lines.push(list(&step.jobs, language));
    }
    if let Some(step) = progress.failure() {
        lines.push(fill(&language.failed, &[&problem(step)]));
    }
    if ends_early(progress) {
        lines.extend(unreached(progress, &[]));
    }
    lines.join("\n")
}

/// Whether the open request has come to a failure, or to no such reminder, which end the run.
pub fn ends_early(progress: &Progress) -> bool {
    progress.failure().is_some()
        || progress
            .listed_reminders()
            .is_some_and(|step| !step.is_confirmed())
}

/// A line for each request that the model was never shown.
pub fn unreached(progress: &Progress, replies: &[String]) -> Vec<String> {
    let requests = progress.unreached(replies).into_iter();
    requests
        .map(|request| format!("{} {request}", progress.language().skipped))
        .collect()
}

/// In the place of a reply that claims a change, where no confirmation stands for one.
pub fn without_change(progress: &Progress) -> String {
    let language = progress.language();
    let ran = progress
        .steps()
        .iter()
        .filter(|step| step.is_opaque() && !step.failed);
    let lines: Vec<_> = ran.map(|step| ran_line(step, language)).collect();
    if lines.is_empty() {
        return language.unchanged.clone();
    }
    lines.join("\n")
}

fn ran_line(step: &Step, language: &Language) -> String {
    let what = step.call.arguments["command"]
        .as_str()
        .unwrap_or(&step.call.name);
    fill(
        &language.ran,
        &[&format!("`{}`", quoted(what)), &quoted(&step.result)],
    )
}

fn quoted(text: &str) -> String {
    text::preview(text, GUIDED_QUOTED_BYTES)
}

fn change(step: &Step, language: &Language) -> Option<String> {
    let (verb, fields) = verbs::of_call(&step.call)?;
    let field = |name: &str| quoted(fields[name].as_str().unwrap_or(""));
    let (path, text) = (field("path"), field("text"));
    let reminder = |phrase: &str| {
        let job = step.jobs.first()?;
        Some(fill(phrase, &[&when(job, language), &job.text]))
    };
    Some(match verb.name {
        "create" | "overwrite" => fill(&language.created, &[&path, &text]),
        "add" => fill(&language.added, &[&path, &text]),
        "remove" => fill(&language.removed, &[&path, &text]),
        "replace" => fill(&language.replaced, &[&path, &field("old"), &field("new")]),
        // The new wording says less than the old.
        "correct" if words::stems(&field("old")).len() > words::stems(&text).len() + 1 => {
            let forgotten = fill(&language.forgotten, &[&field("old")]);
            format!("{forgotten}\n{}", fill(&language.noted, &[&text]))
        }
        "note" | "correct" => fill(&language.noted, &[&text]),
        "forget" => fill(&language.forgotten, &[&text]),
        "alarm" | verbs::REWORD => reminder(&language.set)?,
        "reschedule" => reminder(&language.moved)?,
        "cancel" => fill(&language.cancelled, &[&step.jobs.first()?.text]),
        "send" => fill(&language.sent, &[&path]),
        // Not every system fails where it spares a file, but each prints this only where it acts.
        "rename" | "copy" if !step.result.contains(" -> ") => ran_line(step, language),
        "rename" => fill(&language.renamed, &[&path, &field("to")]),
        "copy" => fill(&language.copied, &[&path, &field("to")]),
        "mkdir" => ran_line(step, language),
        _ => return None,
    })
}

fn problem(step: &Step) -> String {
    let first = step.result.lines().next().unwrap_or("");
    // What follows a command's exit code is advice for the model.
    let end = step
        .result
        .find("[exit code")
        .and_then(|at| Some(at + step.result.get(at..)?.find(']')? + 1));
    let output = step
        .result
        .get(..end.unwrap_or(step.result.len()))
        .unwrap_or("");
    let said = quoted(first.strip_prefix("Error: ").unwrap_or(output));
    match step.call.arguments["path"].as_str() {
        Some(path) => format!("{}: {said}", quoted(path)),
        None => said,
    }
}

pub fn list(jobs: &[JobSummary], language: &Language) -> String {
    if jobs.is_empty() {
        return language.none_listed.clone();
    }
    let line = |job: &JobSummary| format!("\n- {}: {}", when(job, language), job.text);
    language.listed.clone() + &jobs.iter().map(line).collect::<String>()
}

fn when(job: &JobSummary, language: &Language) -> String {
    let weekday = |day: usize| language.weekdays[day % 7].as_str();
    let Some(next) = &job.next else {
        return "⏸".into();
    };
    let day = match next.days_ahead {
        0 => language.today.clone(),
        1 => language.tomorrow.clone(),
        _ => format!("{} {}", weekday(next.weekday), next.date),
    };
    let first = format!("{day}, {}", next.time);
    let words = match &job.repeat {
        Repeat::Never if (1..=180).contains(&next.minutes_ahead) => {
            let delay = fill(&language.in_minutes, &[&next.minutes_ahead.to_string()]);
            format!("{delay} ({})", next.time)
        }
        Repeat::Never => first,
        Repeat::Daily(time) => fill(&language.daily, &[time]),
        Repeat::Weekdays(time) => fill(&language.on_weekdays, &[time]),
        Repeat::Weekly(day, time) => fill(&language.weekly, &[weekday(*day), time]),
        Repeat::Every(interval) => fill(&language.every, &[interval]),
        Repeat::Cron(expression) => format!("{first} (cron {expression})"),
    };
    match &next.zone {
        Some(zone) => format!("{words} ({zone})"),
        None => words,
    }
}
