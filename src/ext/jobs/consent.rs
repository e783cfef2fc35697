//! Which of a model's changes to jobs a person must agree to: those that outside text may have asked for.

#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use peacrab::agent::outside_text::is_own_words;
use peacrab::agent::tool::Context;
use peacrab::base::mask;
use peacrab::sandbox::Question;

use super::job::Job;
use super::tool::describe;

/// A reminder to the speaker needs no question: a `text` can do nothing, and a message in their own words is theirs.
pub fn for_new(context: &Context, job: &mut Job) -> Option<Question> {
    let task = &mut job.task;
    let is_plain = task.to.as_ref() == context.chat && task.check.is_none() && task.model.is_none();
    let is_own = task
        .message
        .lines()
        .all(|line| is_own_words(&context.messages, line));
    if is_plain && (is_own || task.is_text) {
        task.is_outside_text = context.call.has_outside_text() && !is_own;
        return None;
    }
    for_change(context, "add", job)
}

pub fn for_change(context: &Context, verb: &str, job: &Job) -> Option<Question> {
    let task = &job.task;
    let mut shown = describe(context, job);
    // That line has only their starts.
    if !shown.ends_with(&task.message) {
        shown += &format!("\n\nIn full:\n{}", task.message);
    }
    shown.extend(
        task.check
            .as_ref()
            .map(|check| format!("\n\nIts check:\n{}", mask(check))),
    );
    shown.extend(
        task.model
            .as_ref()
            .map(|model| format!("\n\nIts model: {model}")),
    );
    context.call.has_outside_text().then(|| {
        Question::change(
            format!("{verb} this job, after reading text from outside"),
            shown,
        )
    })
}
