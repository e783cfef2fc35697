//! Typing, and a live preview in private chats. Nothing depends on either, so their failures are ignored.

use std::time::{Duration, Instant};

use peacrab::base::{fingerprint, text};
use peacrab::queue::RunHandle;

use super::api::BotApi;
use super::thread::Thread;

/// Telegram shows typing for five seconds and a draft for thirty, and takes about one call a second for a chat.
const TYPING_DURATION: Duration = Duration::from_secs(4);
const DRAFT_DURATION: Duration = Duration::from_secs(20);
const PACE: Duration = Duration::from_secs(1);

pub fn show(api: &BotApi, handle: &RunHandle, chat: Thread, previews: bool) {
    let mut previews = previews && chat.id > 0;
    let (mut typed, mut drafted) = (None::<Instant>, Instant::now());
    let (mut shown, mut wait) = (String::new(), Duration::from_millis(20));
    while !handle
        .events
        .wait_for_close(std::mem::replace(&mut wait, PACE))
    {
        let reply = handle.events.reply();
        let reply = text::tail(&reply, 4000);
        if previews && (reply != shown || (!reply.is_empty() && drafted.elapsed() > DRAFT_DURATION))
        {
            let mut draft = chat.address();
            draft["draft_id"] = (fingerprint(&handle.id) % 2_000_000_000 + 1).into();
            (draft["text"], draft["can_stop"]) = (reply.into(), true.into());
            (shown, drafted) = (reply.to_owned(), Instant::now());
            if let Err(error) = api.call("sendMessageDraft", &draft) {
                previews = !(error.is_final() || error.status == 401);
                wait = error.retry_after.unwrap_or(PACE);
            }
        } else if handle.is_claimed() && typed.is_none_or(|at| at.elapsed() >= TYPING_DURATION) {
            let mut typing = chat.address();
            typing["action"] = "typing".into();
            typed = Some(Instant::now());
            let _ = api.call("sendChatAction", &typing);
        }
    }
}
