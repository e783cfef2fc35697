//! What becomes of a document, wherever it came from.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io::Read;

use peacrab::base::{Block, Cancel, Store, mask, store};
use peacrab::config::Config;
use peacrab::sys;

use super::scans::Scans;
use super::{convert, usual};

pub struct Document<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub cancel: &'a Cancel,
    /// The model that is to read it.
    pub takes_pdf: bool,
    pub kind: String,
}

/// It has at least one of the two.
pub struct Rendering {
    pub text: Option<String>,
    /// A reference by which the model is sent the file itself.
    pub whole: Option<Block>,
}

/// The extension under which it can be converted. A PDF is known by how it starts.
pub fn kind_of(config: &Config, name: &str, start: &[u8]) -> Option<String> {
    let kind = store::extension_of(name).to_ascii_lowercase();
    // Readers allow a kilobyte of anything before that mark.
    let mark = sys::find(&start[..start.len().min(1024)], b"%PDF-");
    if mark.is_some_and(|at| kind == "pdf" || start[..at].trim_ascii().is_empty()) {
        return Some("pdf".into());
    }
    (convert::configured(config, &kind).is_some() || usual::is_office_file(&kind, start))
        .then_some(kind)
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
    let whole = (document.takes_pdf && kind == "pdf").then(|| Block::Text {
        text: stored.reference().as_text().unwrap_or("").to_owned(),
        image: Some(stored.name.clone()),
    });
    match convert::to_text(config, kind, &stored.path, cancel) {
        Ok(text) => {
            let scans = Scans::among(if kind == "pdf" { &text } else { "" });
            let whole = whole.filter(|_| scans.are_many());
            let remark = scans.remark(whole.is_some()).unwrap_or_default();
            Ok(Rendering {
                text: Some(remark + &mask(&text).replace('\u{c}', "\n")),
                whole,
            })
        }
        Err(_) if whole.is_some() => Ok(Rendering { text: None, whole }),
        Err(cause) => Err(cannot(cause)),
    }
}
