//! A message to send, and the question that shows it. The message is built from these fields alone,
//! and the question has every one of them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use peacrab::agent::ActiveCall;
use peacrab::base::{mask, text};
use peacrab::limits::APPROVAL_BYTES;
use peacrab::sandbox::Question;
use serde::{Deserialize, Serialize};

use super::limits::{ATTACHMENTS, HEADER_BYTES, RECIPIENTS};
use super::settings::{Mail, is_address};
use crate::ext::delivery::{Delivery, show_before_asking};

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Outgoing {
    to: Vec<String>,
    cc: Vec<String>,
    bcc: Vec<String>,
    subject: String,
    in_reply_to: String,
    body: String,
    attachments: Vec<Attachment>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Attachment {
    name: String,
    /// In base64.
    data: String,
}

impl Outgoing {
    pub fn parse(json: &[u8]) -> Result<Outgoing, String> {
        let message: Outgoing =
            serde_json::from_slice(json).map_err(|cause| text::preview(&cause.to_string(), 200))?;
        let recipients = || message.to.iter().chain(&message.cc).chain(&message.bcc);
        if !(1..=RECIPIENTS).contains(&recipients().count())
            || message.attachments.len() > ATTACHMENTS
        {
            return Err(format!(
                "it may have 1 to {RECIPIENTS} recipients, and {ATTACHMENTS} attachments"
            ));
        }
        if let Some(wrong) = recipients().find(|address| !is_address(address)) {
            return Err(format!(
                "`{}` is no plain address, such as ada@example.org",
                text::preview(wrong, 80)
            ));
        }
        let names = message.attachments.iter().map(|file| &file.name);
        let others = [&message.subject, &message.in_reply_to];
        // After `=?`, a mail program would show other words than the question does.
        let is_unfit = |line: &String| {
            line.len() > HEADER_BYTES || line.contains(char::is_control) || line.contains("=?")
        };
        if recipients().chain(names).chain(others).any(is_unfit) {
            return Err(format!(
                "each header and file name must be one line of up to {HEADER_BYTES} bytes, without `=?`"
            ));
        }
        Ok(message)
    }

    /// Stores the attachments for whoever is asked, and sends them to that person's chat.
    pub fn show(&self, mail: &Mail, call: &ActiveCall) -> Result<Question, String> {
        if mail.smtp.is_none() {
            return Err("mail.smtp is not set in the config".into());
        }
        let headers = [
            (
                "From",
                format!("{} <{}>", mail.name, mail.address)
                    .trim()
                    .to_owned(),
            ),
            ("To", self.to.join(", ")),
            ("Cc", self.cc.join(", ")),
            ("Bcc", self.bcc.join(", ")),
            ("Subject", self.subject.clone()),
            ("In-Reply-To", self.in_reply_to.clone()),
        ];
        let given = headers.iter().filter(|(_, value)| !value.is_empty());
        let mut head: String = given
            .map(|(name, value)| format!("{name}: {}\n", visible(value)))
            .collect();
        let (store, mut copies, mut texts) =
            (&call.hub.services().toolbox.store, Vec::new(), Vec::new());
        for Attachment { name, data } in &self.attachments {
            let failed = |cause: &dyn std::fmt::Display| format!("{name}: {cause}");
            let bytes = BASE64_STANDARD
                .decode(data)
                .map_err(|cause| failed(&cause))?;
            let content = str::from_utf8(&bytes).unwrap_or("");
            if mask(content) != content {
                return Err(failed(&"it holds one of peacrab's secrets"));
            }
            let copy = store
                .attach(&bytes[..], name)
                .map_err(|cause| failed(&cause))?;
            let (name, size) = (visible(name), text::size(bytes.len() as u64));
            let path = store.attached(&copy).unwrap_or_default();
            head += &format!("Attachment: {name}, {size}. Its copy: {}\n", path.display());
            if (1..APPROVAL_BYTES).contains(&content.len()) {
                texts.push(format!(
                    "\n\n{name} holds:\n{}",
                    quoted(&content.replace("\r\n", "\n"))
                ));
            }
            copies.push(copy);
        }
        let mut whole = format!("{head}\n{}", quoted(&self.body));
        if whole.len() > APPROVAL_BYTES {
            return Err(
                "it must be shown whole, and is over 16 KiB; shorten it, or attach the text".into(),
            );
        }
        // A question has its secrets masked, and would then differ from the message.
        if mask(&whole) != whole || mask(&self.body) != self.body {
            return Err("it holds one of peacrab's secrets".into());
        }
        for text in texts {
            if whole.len() + text.len() <= APPROVAL_BYTES {
                whole += &text;
            }
        }
        if !copies.is_empty() {
            let note = Delivery::text("The mail that follows would have these attachments.");
            show_before_asking(
                &call.hub,
                call.grant.caller.non_owner(),
                &note.with_files(copies),
            )
            .map_err(|error| error.message)?;
        }
        Ok(Question::change("send this mail", whole))
    }
}

/// With a mark before each line, so that none can pass for a header.
fn quoted(text: &str) -> String {
    let lines = text
        .trim_end_matches('\n')
        .split('\n')
        .map(|line| format!("| {}", visible(line)));
    lines.collect::<Vec<_>>().join("\n")
}

/// Characters of no width could carry data unseen, and are shown as escapes. Emoji and some
/// scripts need up to two after a character of their own.
fn visible(line: &str) -> String {
    let (mut shown, mut allowed) = (String::new(), 0);
    for c in text::printable(line).chars() {
        let joins = matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}');
        let is_unseen = matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{1d173}'..='\u{1d17a}');
        if joins && allowed > 0 {
            allowed -= 1;
            shown.push(c);
        } else if is_unseen {
            shown.extend(c.escape_unicode());
        } else {
            allowed = if c.is_ascii() { 0 } else { 2 };
            shown.push(c);
        }
    }
    shown
}
