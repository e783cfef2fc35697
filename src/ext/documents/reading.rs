//! What becomes of a document, wherever it came from.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io::Read;

use peacrab::base::{Block, Cancel, Store, mask, store};
use peacrab::config::Config;
use peacrab::sys;

use super::convert;

pub struct Document<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub cancel: &'a Cancel,
    /// The model that is to read it.
    pub takes_pdf: bool,
    pub kind: String,
}

pub enum Rendering {
    Text(String),
    /// A reference by which the model is sent the file itself.
    Whole(Block),
}

/// The extension under which it can be converted. A PDF is known by how it starts.
pub fn kind_of(config: &Config, name: &str, start: &[u8]) -> Option<String> {
    let kind = store::extension_of(name).to_ascii_lowercase();
    // Readers allow a kilobyte of anything before that mark.
    let mark = sys::find(&start[..start.len().min(1024)], b"%PDF-");
    if mark.is_some_and(|at| kind == "pdf" || start[..at].trim_ascii().is_empty()) {
        return Some("pdf".into());
    }
    convert::configured(config, &kind).map(|_| kind)
}

pub fn render(document: &Document, content: impl Read) -> Result<Rendering, String> {
    let Document {
        config,
        store,
        cancel,
        kind,
        ..
    } = document;
    let cannot =
        |cause: String| format!("this {} file cannot be read: {cause}", kind.to_uppercase());
    let stored = store
        .put(content, kind)
        .map_err(|cause| cannot(cause.to_string()))?;
    match convert::to_text(config, kind, &stored.path, cancel) {
        Ok(text) => Ok(Rendering::Text(mask(&text))),
        Err(_) if document.takes_pdf && kind == "pdf" => {
            let text = stored.reference().as_text().unwrap_or("").to_owned();
            Ok(Rendering::Whole(Block::Text {
                text,
                image: Some(stored.name),
            }))
        }
        Err(cause) => Err(cannot(cause)),
    }
}
