//! Sending the outbox, in order for each chat. A letter leaves the disk only after Telegram has taken all of it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use super::api::{Api, Refusal, back_off, to};
use super::markup;
use crate::address::{Chat, Target};
use crate::disk;
use crate::message::Attachment;
use crate::session::Hub;
use crate::session::outbox::Letter;
use crate::threads::lock;

pub struct Sender<'a> {
    hub: &'a Hub,
    api: &'a Api,
    /// Chats that must wait: until when, and after how many failures in a row.
    held: HashMap<i64, (Instant, u32)>,
}

pub fn serve(hub: &Hub, api: &Api) {
    let mut sender = Sender::new(hub, api);
    loop {
        sender.pass();
        let soonest = sender
            .held
            .values()
            .map(|(until, _)| until.saturating_duration_since(Instant::now()))
            .min();
        let _ = hub
            .outbox
            .changes
            .recv_timeout(soonest.unwrap_or(Duration::from_secs(100_000_000)));
    }
}

impl<'a> Sender<'a> {
    pub fn new(hub: &'a Hub, api: &'a Api) -> Sender<'a> {
        Sender {
            hub,
            api,
            held: HashMap::new(),
        }
    }

    /// Tries each letter whose chat is not held. Returns what went wrong last, if anything did.
    pub fn pass(&mut self) -> Option<String> {
        let (outbox, began, mut problem) = (&self.hub.outbox, Instant::now(), None);
        self.send_unstored();
        for path in outbox.waiting() {
            let Some((mut letter, chat)) = outbox.read(&path).and_then(|letter| match letter.to {
                Target::Telegram(chat) => Some((letter, chat)),
                Target::Session(_) => None,
            }) else {
                log::error!(
                    "Telegram: {} cannot be read, and is left for the owner",
                    path.display()
                );
                continue;
            };
            if self
                .held
                .get(&chat.id)
                .is_some_and(|(until, _)| *until > began)
            {
                continue;
            }
            let failures = self
                .held
                .remove(&chat.id)
                .map_or(0, |(_, failures)| failures);
            let Err(refusal) = self.send(Some(&path), &mut letter, chat) else {
                let _ = fs::remove_file(&path).and_then(|()| disk::sync_parent(&path));
                continue;
            };
            let fate = if refusal.is_final() {
                "was refused"
            } else {
                "is kept, and the server will try again"
            };
            let said = problem.insert(format!("A message to {} {fate}: {refusal}.", letter.to));
            if letter.problem.replace(refusal.to_string()).is_none() || refusal.is_final() {
                log::warn!("Telegram: {said}");
                let _ = outbox.save(&path, &letter);
            }
            if refusal.is_final() {
                let _ = fs::rename(&path, path.with_extension("failed"));
            } else {
                self.held.insert(
                    chat.id,
                    (
                        Instant::now() + refusal.retry_after.unwrap_or(back_off(failures)),
                        failures + 1,
                    ),
                );
            }
        }
        self.held.retain(|_, (until, _)| *until > began);
        problem
    }

    fn send_unstored(&mut self) {
        let letters = std::mem::take(&mut *lock(&self.hub.outbox.unstored));
        for mut letter in letters {
            if let Target::Telegram(chat) = letter.to
                && self.hub.outbox.post(&letter).is_err()
                && self
                    .send(None, &mut letter, chat)
                    .is_err_and(|refusal| !refusal.is_final())
            {
                self.held.insert(chat.id, (Instant::now() + back_off(3), 3));
                lock(&self.hub.outbox.unstored).push(letter);
            }
        }
    }

    fn send(
        &self,
        path: Option<&Path>,
        letter: &mut Letter,
        mut chat: Chat,
    ) -> Result<(), Refusal> {
        let pending = |id: &String| {
            self.hub
                .services
                .approvals
                .pending()
                .iter()
                .any(|approval| approval.id == *id)
        };
        if letter.approval_id.as_ref().is_some_and(|id| !pending(id)) {
            return Ok(());
        }
        let texts = markup::split(&letter.text, letter.approval_id.is_none());
        let parts = texts.len() + letter.attachments.len();
        let mut redirections = 0..2;
        while letter.parts_sent < parts {
            let sent = match texts.get(letter.parts_sent) {
                Some(text) => self.send_text(
                    chat,
                    text,
                    letter.approval_id.as_deref(),
                    letter.parts_sent + 1 == texts.len(),
                ),
                None => self.send_file(chat, &letter.attachments[letter.parts_sent - texts.len()]),
            };
            match sent {
                Ok(()) => letter.parts_sent += 1,
                Err(Refusal {
                    migrated_to: Some(id),
                    ..
                }) if redirections.next().is_some() => chat.id = id,
                Err(refusal)
                    if refusal.description.contains("thread not found") && chat.topic.is_some() =>
                {
                    chat.topic = None
                }
                Err(refusal) => return Err(refusal),
            }
            if let Some(path) = path.filter(|_| letter.parts_sent < parts) {
                let _ = self.hub.outbox.save(path, letter);
            }
        }
        Ok(())
    }

    /// An approval is never read as Markdown, so that the command is shown exactly.
    fn send_text(
        &self,
        chat: Chat,
        text: &str,
        approval_id: Option<&str>,
        is_last: bool,
    ) -> Result<(), Refusal> {
        let mut plain = to(chat);
        // A preview would make Telegram fetch any address that the model was talked into writing.
        (plain["text"], plain["link_preview_options"]) =
            (text.into(), json!({"is_disabled": true}));
        match approval_id {
            Some(id) if is_last => {
                let button = |label, verdict| json!({"text": label, "callback_data": format!("{verdict}:{id}")});
                plain["reply_markup"] = json!({"inline_keyboard": [[button("Approve", "approve"), button("Deny", "deny")]]});
            }
            Some(_) => {}
            None => {
                let mut rich = plain.clone();
                (rich["text"], rich["parse_mode"]) = (markup::to_html(text).into(), "HTML".into());
                match self.api.call("sendMessage", &rich) {
                    Err(Refusal {
                        code: 400,
                        migrated_to: None,
                        ..
                    }) => {}
                    sent => return sent.map(drop),
                }
            }
        }
        self.api.call("sendMessage", &plain).map(drop)
    }

    /// As a document, so that Telegram does not recompress it.
    fn send_file(&self, chat: Chat, attachment: &Attachment) -> Result<(), Refusal> {
        let file = self
            .hub
            .services
            .toolbox
            .store
            .attached(attachment)
            .and_then(|path| File::open(path).ok());
        let problem = match file.map(|file| {
            self.api.upload(
                "sendDocument",
                &to(chat),
                "document",
                &attachment.name,
                file,
            )
        }) {
            Some(Err(refusal))
                if matches!(refusal.code, 400 | 413) && refusal.migrated_to.is_none() =>
            {
                refusal.to_string()
            }
            Some(sent) => return sent.map(drop),
            None => "it has expired".into(),
        };
        self.send_text(
            chat,
            &format!("The file {} could not be sent: {problem}.", attachment.name),
            None,
            false,
        )
    }
}
