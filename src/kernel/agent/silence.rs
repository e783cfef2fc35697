//! Silence that will not do. In a private chat it looks as if the bot were down.

use super::run::Run;

const QUESTION_MARKS: [char; 4] = ['?', '？', '؟', '¿'];
/// People who chat often leave the mark out.
const QUESTION_WORDS: &[&str] = &[
    "what", "when", "where", "which", "who", "why", "how", "is", "are", "does", "did", "can",
    "could", "would", "should",
];

/// Whether the run is about to end with nothing for someone who asked, and has not been told so.
pub(crate) fn is_owed_words(run: &Run) -> bool {
    let progress = &run.progress;
    let is_private_chat = run.request.options().in_chat && !run.transcript.history.settings.group;
    let gave_nothing = run.stream.reply.is_empty() && progress.attachments.is_empty();
    progress.answered
        && !progress.urged
        && is_private_chat
        && gave_nothing
        && is_question(&run.request.text)
}

fn is_question(text: &str) -> bool {
    let mut words = text.trim_start().split(|c: char| !c.is_alphabetic());
    let first = words.next().unwrap_or("").to_lowercase();
    text.contains(QUESTION_MARKS) || QUESTION_WORDS.contains(&first.as_str())
}
