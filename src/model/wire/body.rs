//! A request body, written field by field: what never changes comes first, so that each request
//! starts with the one before it. Images are not held in memory, but read from their files while sending.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::config::{Model, Quirks};
use crate::message::ToolSpec;
use crate::model::failure::Sent;
use crate::sys;

pub struct Body {
    pub json: String,
    pub sent: Sent,
    /// Fields from `extraBody`, which replace ours.
    overridden: Vec<String>,
    /// Stands in `json` for each of `images`. It is random, so that no message can contain it.
    placeholder: String,
    images: Vec<PathBuf>,
    folder: PathBuf,
}

impl Body {
    pub(super) fn start(model: &Model, quirks: Quirks, folder: &Path) -> Body {
        let sent = Sent {
            quirks,
            has_images: false,
        };
        let mut body = Body {
            json: "{".into(),
            sent,
            overridden: Default::default(),
            placeholder: Default::default(),
            images: Default::default(),
            folder: folder.to_owned(),
        };
        body.field("model", model.id.as_str().into());
        body.field("stream", true.into());
        let ours = ["model", "stream", "messages", "input"];
        let extra = model
            .extra_body
            .iter()
            .filter(|(name, _)| !ours.contains(&name.as_str()));
        for (name, value) in extra {
            // Null removes a field that we would send.
            if !value.is_null() {
                body.field(name, value.clone());
            }
            body.overridden.push(name.clone());
        }
        body
    }

    pub(super) fn field(&mut self, name: &str, value: Value) {
        self.raw_field(name, &value.to_string());
    }

    fn raw_field(&mut self, name: &str, json: &str) {
        if !self.overridden.iter().any(|overridden| overridden == name) {
            self.item(&format!("{}:{json}", Value::from(name)));
        }
    }

    /// `shape` writes one tool from its name and description (as JSON fields) and its schema.
    pub(super) fn tools(&mut self, tools: &[ToolSpec], shape: fn(&str, &str) -> String) {
        let written = tools.iter().map(
            |ToolSpec {
                 name,
                 description,
                 parameters,
             }| {
                let (name, description) = (
                    Value::from(name.as_str()),
                    Value::from(description.as_str()),
                );
                shape(
                    &format!(r#""name":{name},"description":{description}"#),
                    parameters,
                )
            },
        );
        if !tools.is_empty() {
            self.raw_field(
                "tools",
                &format!("[{}]", written.collect::<Vec<_>>().join(",")),
            );
        }
    }

    /// A list whose items `write` adds with `push`, one at a time, so that the history is never copied whole.
    pub(super) fn list(&mut self, name: &str, write: impl FnOnce(&mut Body)) {
        self.item(&format!("\"{name}\":["));
        write(self);
        self.json.push(']');
    }

    pub(super) fn push(&mut self, item: Value) {
        self.item(&serde_json::to_string(&item).unwrap_or_default());
    }

    fn item(&mut self, json: &str) {
        if !self.json.ends_with(['{', '[']) {
            self.json.push(',');
        }
        self.json.push_str(json);
    }

    /// Text that becomes the stored image `name` in base64. Use these in the order in which they are made.
    pub(super) fn image(&mut self, name: &str) -> String {
        if self.images.is_empty() {
            self.placeholder = sys::random_hex(16);
        }
        self.sent.has_images = true;
        self.images.push(self.folder.join(name));
        self.placeholder.clone()
    }

    pub(super) fn image_url(&mut self, name: &str) -> String {
        format!(
            "data:{};base64,{}",
            crate::store::mime_type(name),
            self.image(name)
        )
    }

    pub(super) fn end(mut self) -> Body {
        self.json.push('}');
        self
    }

    /// The length, and the bytes.
    pub fn open(self) -> io::Result<(u64, Box<dyn Read>)> {
        if self.images.is_empty() {
            return Ok((self.json.len() as u64, Box::new(Cursor::new(self.json))));
        }
        let (mut length, mut content): (u64, Box<dyn Read>) = (0, Box::new(io::empty()));
        for (at, text) in self.json.split(&self.placeholder).enumerate() {
            length += text.len() as u64;
            content = Box::new(content.chain(Cursor::new(text.to_owned())));
            if let Some(path) = self.images.get(at) {
                let file = File::open(path)?;
                length += file.metadata()?.len().div_ceil(3) * 4;
                content = Box::new(content.chain(Base64 {
                    file,
                    encoded: Cursor::default(),
                }));
            }
        }
        Ok((length, content))
    }
}

/// The base64 crate encodes into a writer, and ureq wants a reader.
struct Base64 {
    file: File,
    encoded: Cursor<String>,
}

impl Read for Base64 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.encoded.position() == self.encoded.get_ref().len() as u64 {
            let mut block = Vec::new();
            (&self.file).take(3 * 8192).read_to_end(&mut block)?;
            self.encoded = Cursor::new(BASE64_STANDARD.encode(block));
        }
        self.encoded.read(buffer)
    }
}
