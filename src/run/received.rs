//! What came with a message. It is fetched and transcribed in the message's own run, so that
//! nobody else waits for that.

use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;

use super::origin::Origin;
use super::plan::Plan;
use super::request::{Quote, RemoteFile, Request};
use super::state::Run;
use crate::base::address::Chat;
use crate::base::cancel::Halt;
use crate::base::error::{Code, Error, invalid, storage};
use crate::base::masks::mask;
use crate::base::message::Block;
use crate::base::text;
use crate::base::threads::lock;
use crate::confine::child;
use crate::limits::TRANSCRIBE_WAIT;
use crate::storage::store::Stored;

/// `text`, the words of any voice note, and references to the files, which are fetched now.
#[cfg_attr(not(feature = "documents"), expect(unused_variables))]
pub fn content_of(
    run: &Run,
    plan: &Plan,
    request: &Request,
    mut text: String,
) -> Result<Vec<Block>, Halt> {
    let (mut files, mut quotes) = (request.files.clone(), request.quotes.clone());
    if let Origin::Chat { chat, .. } = &request.origin {
        if let Some(voice) = &request.voice {
            text = format!("{text}\n{}", transcribe(run, chat, voice)?);
        }
        for file in &request.remote_files {
            let stored = fetch(run, chat, file)?;
            if !file.is_voice {
                files.push(stored.reference());
                continue;
            }
            let said = transcribe(run, chat, &stored.name)?;
            match file.source.clone() {
                Some(source) => quotes.push(Quote { source, text: said }),
                None => text = format!("{text}\n{said}"),
            }
        }
    }
    #[cfg(feature = "documents")]
    let files = super::enclosures::open_all(run, plan, files)?;
    let quotes = quotes.iter().map(Quote::as_data);
    Ok(quotes.chain([Block::text(text)]).chain(files).collect())
}

fn fetch(run: &Run, chat: &Chat, file: &RemoteFile) -> Result<Stored, Halt> {
    let download = lock(&run.services.downloads).get(&chat.channel).cloned();
    let download =
        download.ok_or_else(|| not_fetched(format!("{} is no longer set up", chat.channel)))?;
    let (store, file) = (Arc::clone(&run.services.toolbox.store), file.clone());
    run.feed.awaiting("a file");
    let fetched = run.cancel.detach(move || {
        store
            .put(download(&file.id).map_err(not_fetched)?, &file.extension)
            .map_err(|cause| match cause.kind() {
                ErrorKind::StorageFull | ErrorKind::ReadOnlyFilesystem => {
                    storage(&store.folder, cause)
                }
                _ => not_fetched(cause),
            })
    });
    Ok(fetched??)
}

pub fn not_fetched(problem: impl fmt::Display) -> Error {
    invalid(format!(
        "I could not fetch that file: {problem}. Please send it again, or a smaller one."
    ))
}

fn transcribe(run: &Run, chat: &Chat, voice: &str) -> Result<String, Halt> {
    let config = run.config;
    let failed = |problem: &str| {
        Code::InvalidRequest.error(format!(
            "The voice note could not be transcribed: {problem}. Please type it."
        ))
    };
    let path = run
        .services
        .toolbox
        .store
        .find(voice)
        .ok_or_else(|| failed("it has expired"))?;
    let words = config
        .channels
        .get(&chat.channel)
        .map_or(&[][..], |channel| &channel.transcribe);
    let (program, arguments) = words
        .split_first()
        .ok_or_else(|| failed(&format!("{}.transcribe is not set", chat.channel)))?;
    let mut command = child::configured(program, arguments, &config.home);
    command.arg(path);
    run.feed.awaiting("the transcription");
    let said = child::capture(command, b"", TRANSCRIBE_WAIT, run.cancel);
    run.cancel.check()?;
    let said = text::normalise(&said.map_err(|problem| failed(&text::preview(&problem, 200)))?);
    if said.is_empty() {
        return Err(failed("no words were heard").into());
    }
    Ok(mask(&text::excerpt(&said, config.limits.message_bytes)))
}
