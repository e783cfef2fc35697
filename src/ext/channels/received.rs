//! What came with a message. It is fetched and transcribed in the message's own run, so that
//! nobody else waits for that.

use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;

use peacrab::agent::{Content, Run};
use peacrab::base::{Chat, Code, Error, Halt, Stored, invalid, lock, mask, storage, text};
use peacrab::queue::{Quote, RemoteFile, Request};
use peacrab::sandbox::child;

use super::connections::Connections;
use super::limits::TRANSCRIBE_WAIT;
use super::transcription;
use crate::ext::people::HasDirectory;

/// Adds the words of any voice note, and references to the files.
pub fn fetch_all(
    run: &Run,
    chat: &Chat,
    request: &Request,
    content: &mut Content,
) -> Result<(), Halt> {
    if let Some(voice) = &request.voice {
        content.text += &format!("\n{}", transcribe(run, chat, voice)?);
    }
    for file in &request.remote_files {
        let stored = fetch(run, chat, file)?;
        if !file.is_voice {
            content.files.push(stored.reference());
            continue;
        }
        let said = transcribe(run, chat, &stored.name)?;
        match file.source.clone() {
            Some(source) => content.quotes.push(Quote { source, text: said }),
            None => content.text += &format!("\n{said}"),
        }
    }
    Ok(())
}

fn fetch(run: &Run, chat: &Chat, file: &RemoteFile) -> Result<Stored, Halt> {
    let download = lock(&run.hub.state::<Connections>().downloads)
        .get(&chat.channel)
        .cloned();
    let download =
        download.ok_or_else(|| not_fetched(format!("{} is no longer set up", chat.channel)))?;
    let (store, file) = (Arc::clone(&run.services.toolbox.store), file.clone());
    run.events.awaiting("a file");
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
        .directory()
        .channels
        .get(&chat.channel)
        .map_or(&[][..], |channel| &channel.transcribe);
    run.events.awaiting("the transcription");
    let said = match (words.split_first(), transcription::model(config)) {
        (Some((program, arguments)), _) => {
            let mut command = child::configured(program, arguments, &config.home);
            command.arg(path);
            child::capture(command, b"", TRANSCRIBE_WAIT, run.cancel)
        }
        (None, Some(model)) => run
            .cancel
            .detach(move || transcription::of_file(&model, &path))?,
        (None, None) => Err("`transcription` is not set".into()),
    };
    run.cancel.check()?;
    let said = text::normalise(&said.map_err(|problem| failed(&text::preview(&problem, 200)))?);
    if said.is_empty() {
        return Err(failed("no words were heard").into());
    }
    Ok(mask(&text::excerpt(&said, config.limits.message_bytes)))
}
