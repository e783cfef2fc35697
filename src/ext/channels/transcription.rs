//! Voice notes as text, from a server that has OpenAI's `/audio/transcriptions`.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use peacrab::agent::{Health, Report, Service, Services};
use peacrab::base::{disk, extension_of, mask, net, text};
use peacrab::config::{Checked, Config, Document, Model, Section, passes};
use peacrab::limits::TEXT_FILE_BYTES;
use peacrab::sys;
use serde::Deserialize;
use serde_json::Value;
use ureq::SendBody;
use ureq::http::{HeaderName, HeaderValue, Request};

use super::limits::TRANSCRIBE_WAIT;

pub const SECTION: Section = Section {
    keys: &["transcription"],
    read,
    check: |config| match config.section::<Option<Transcription>>() {
        Some(own) => passes(config.model(&own.model), "transcription.model"),
        None => Ok(()),
    },
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `model`")]
struct Transcription {
    model: String,
    /// Such as `de`. Otherwise the server decides.
    language: Option<String>,
}

fn read(document: &Document, config: &mut Config) -> Checked {
    config.set_section(document.object::<Option<Transcription>>("transcription")?);
    Ok(())
}

pub fn is_set(config: &Config) -> bool {
    config.section::<Option<Transcription>>().is_some()
}

pub struct SpeechModel {
    model: Model,
    language: Option<String>,
}

pub fn model(config: &Config) -> Option<SpeechModel> {
    let own = config.section::<Option<Transcription>>().as_ref()?;
    Some(SpeechModel {
        model: config.model(&own.model).ok()?,
        language: own.language.as_ref().map(|code| code.trim().to_lowercase()),
    })
}

pub fn of_file(speech: &SpeechModel, path: &Path) -> Result<String, String> {
    let open = || -> io::Result<_> {
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        file.by_ref().take(4).read_to_end(&mut start)?;
        file.rewind()?;
        Ok((file.metadata()?.len(), start, file))
    };
    let (length, start, file) = open().map_err(|cause| cause.to_string())?;
    // Servers go by the name, and chat services call the same format oga, opus, or nothing.
    let extension = match &start[..] {
        b"OggS" => "ogg",
        _ => extension_of(disk::file_name(path)),
    };
    post(speech, extension, file, length)
}

fn post(
    speech: &SpeechModel,
    extension: &str,
    audio: impl Read,
    length: u64,
) -> Result<String, String> {
    let SpeechModel { model, language } = speech;
    if model.needs_key && model.api_key.is_none() {
        return Err(format!("{} is not set", model.key_source));
    }
    let boundary = sys::random_hex(16);
    let part =
        |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
    let mut before = format!("{}\r\n\r\n{}\r\n", part("model"), model.id);
    if let Some(language) = language {
        before += &format!("{}\r\n\r\n{language}\r\n", part("language"));
    }
    before += &format!(
        "{}; filename=\"voice.{extension}\"\r\nContent-Type: application/octet-stream\r\n\r\n",
        part("file")
    );
    let after = format!("\r\n--{boundary}--\r\n");

    let url = format!("{}/audio/transcriptions", model.base_url);
    let mut request = Request::post(&url)
        .header(
            "content-type",
            format!("multipart/form-data; boundary={boundary}"),
        )
        .header(
            "content-length",
            length + (before.len() + after.len()) as u64,
        );
    if let Some(key) = &model.api_key {
        request = request.header("authorization", format!("Bearer {key}"));
    }
    let mut body = Cursor::new(before).chain(audio).chain(Cursor::new(after));
    let request = request.body(SendBody::from_reader(&mut body));
    let mut request = request.map_err(|cause| cause.to_string())?;
    for (name, value) in &model.headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            request.headers_mut().insert(name, value);
        }
    }
    let client = net::client(&url, model.ca_file.as_deref())?.timeout_global(Some(TRANSCRIBE_WAIT));
    let response = client.build().new_agent().run(request);
    let response =
        response.map_err(|error| format!("{}: {}", model.name, net::describe(&error)))?;
    let status = response.status();
    let (bytes, _) = disk::read_up_to(response.into_body().into_reader(), TEXT_FILE_BYTES)
        .map_err(|cause| format!("{}: {cause}", model.name))?;
    let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if let Some(words) = answer["text"].as_str().filter(|_| status.is_success()) {
        return Ok(without_silence(words));
    }
    let whole = String::from_utf8_lossy(&bytes);
    let message = answer["error"]["message"]
        .as_str()
        .or(answer["error"].as_str());
    Err(format!(
        "{} answered {} at /audio/transcriptions: {}",
        model.name,
        status.as_u16(),
        text::preview(&mask(message.unwrap_or(&whole)), 120)
    ))
}

/// whisper.cpp gives a line for each few seconds, and a mark where nothing was said.
fn without_silence(words: &str) -> String {
    let words = words
        .split_whitespace()
        .filter(|word| *word != "[BLANK_AUDIO]");
    words.collect::<Vec<_>>().join(" ")
}

pub struct Diagnostics;

impl Service for Diagnostics {
    fn examine(&self, config: &Config, _: &Services, report: Report) {
        /// The head of a WAV file with one second of 16-bit mono at 16 kHz.
        const HEAD: &[u8] =
            b"RIFF\x24\x7d\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\0\x7d\0\0";
        let Some(speech) = model(config) else {
            return;
        };
        let silence = HEAD.chain(io::repeat(0).take(32_000));
        let finding = match post(&speech, "wav", silence, HEAD.len() as u64 + 32_000) {
            Ok(_) => (Health::Ok, format!("{} answers", speech.model.name)),
            Err(problem) => (Health::Failed, problem),
        };
        report("transcription", finding);
    }
}
