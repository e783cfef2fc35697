//! A passage that was found, read again and cut to size.

use std::fs::File;
use std::io::{self, Read};

use peacrab::agent::transcript::{Entry, EntryBody};
use peacrab::base::{Message, Millis, SessionKey, disk, mask, records, text, text_of};
use peacrab::sandbox::PathPolicy;
use serde::Serialize;

use super::ranking::Candidate;
use super::terms::Terms;
use super::{accents, notes};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    /// `None` for a note.
    pub session_key: Option<SessionKey>,
    /// A note's path and line.
    #[serde(skip)]
    pub place: String,
    pub at: Millis,
    /// Its conversation was ended by `/new`.
    pub set_aside: bool,
    /// For a conversation, a line for each message, after its role.
    pub text: String,
    /// It is outside text, or was written with that in view.
    #[serde(skip)]
    pub is_outside: bool,
}

/// Cuts a long text down to the part that matches best.
pub struct Excerpter<'a> {
    pub terms: &'a Terms,
    pub rarity: &'a [f32],
    pub bytes: usize,
}

impl Excerpter<'_> {
    /// About `bytes` around the rarest term.
    fn cut(&self, whole: &str, bytes: usize) -> String {
        let (whole, mut best) = (mask(whole.trim()), (0.0, 0));
        self.terms.each(whole.as_bytes(), &mut |term, at, _| {
            if self.rarity[term] > best.0 {
                best = (self.rarity[term], at);
            }
        });
        let skipped = accents::place_in(&whole, best.1)
            .saturating_sub(bytes / 3)
            .min(whole.len().saturating_sub(bytes));
        let rest = text::tail(&whole, whole.len() - skipped);
        let shown = text::head(rest, bytes);
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        format!(
            "{}{shown}{}",
            dots(skipped > 0),
            dots(shown.len() < rest.len())
        )
    }

    pub fn note(
        &self,
        paths: &PathPolicy,
        Candidate { source, own, .. }: &Candidate,
    ) -> Option<Hit> {
        let mut reader = notes::reader(paths.find(&source.path).ok()?.open().ok()?).ok()?;
        io::copy(&mut reader.by_ref().take(own.offset), &mut io::sink()).ok()?;
        let (passage, _) = disk::read_up_to(reader, own.bytes as usize).ok()?;
        let name = source
            .path
            .strip_prefix(&paths.workspace)
            .unwrap_or(&source.path)
            .to_string_lossy();
        Some(Hit {
            place: format!("{name}:{}", own.line),
            at: source.at,
            text: self.cut(&text::decode(&passage).text, self.bytes),
            ..Hit::default()
        })
    }

    pub fn message(&self, Candidate { source, own, .. }: &Candidate) -> Option<Hit> {
        let (message, at) = message_at(&File::open(&source.path).ok()?, own.offset)?;
        Some(Hit {
            session_key: source.session.clone(),
            at,
            text: text::preview(&self.cut(&retell(message)?.1, self.bytes), usize::MAX),
            ..Hit::default()
        })
    }

    pub fn exchange(
        &self,
        Candidate {
            source,
            own,
            around,
            ..
        }: &Candidate,
    ) -> Option<Hit> {
        let file = File::open(&source.path).ok()?;
        let mut is_outside = false;
        let mut read = |offset: u64| {
            let (message, at) = message_at(&file, offset)?;
            is_outside |= message.is_outside_text();
            retell(message).map(|(role, said)| (role, said, at))
        };
        let (role, said, at) = read(own.offset)?;
        let [before, after] = around.map(|offset| read(offset?));
        let length =
            |other: &Option<(_, String, _)>| other.as_ref().map_or(0, |(_, said, _)| said.len());
        let middle = self.cut(
            &said,
            self.bytes
                .saturating_sub(length(&before) + length(&after))
                .max(self.bytes / 2),
        );
        let share = self.bytes.saturating_sub(middle.len()) / 2;
        let beside = |other: Option<(&'static str, String, _)>| {
            other.map(|(role, said, _)| (role, self.cut(&said, share)))
        };
        let lines = beside(before)
            .into_iter()
            .chain([(role, middle)])
            .chain(beside(after));
        let lines: Vec<_> = lines
            .map(|(role, said)| format!("{role}: {}", text::preview(&said, usize::MAX)))
            .collect();
        Some(Hit {
            session_key: source.session.clone(),
            at,
            set_aside: disk::file_name(&source.path).matches('.').count() > 1,
            text: lines.join("\n"),
            is_outside,
            ..Hit::default()
        })
    }
}

fn message_at(file: &File, offset: u64) -> Option<(Message, Millis)> {
    let (_, line) = records::forwards(file, offset).ok()?.next()?.ok()?;
    let EntryBody::Message { message } = records::parse::<Entry>(&line)?.body else {
        return None;
    };
    Some((message, super::scan::time(&line).unwrap_or(0)))
}

/// Its role and its words.
fn retell(message: Message) -> Option<(&'static str, String)> {
    match message {
        Message::User(mut user) => {
            let has_more = user.content.len() > 1;
            let time = user.content.pop_if(|last| {
                has_more && last.as_text().is_some_and(|text| text.starts_with('['))
            });
            let sender = time
                .as_ref()
                .and_then(|time| time.as_text()?.split_once(", from "))
                .map(|(_, sender)| format!("[{sender} "));
            Some(("User", sender.unwrap_or_default() + &text_of(&user.content)))
        }
        Message::Assistant(reply) => Some(("Assistant", text_of(&reply.content).into_owned())),
        Message::ToolResult(_) => None,
    }
}
