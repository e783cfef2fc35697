//! Finds base64 in a stream of text, stores what it encodes, and leaves a short reference in its place.

use std::io::Write;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::base::{Block, Spool, Store, text};
use crate::limits::IMAGES_PER_MESSAGE;

/// A run this long is a payload if it also looks random. After `base64,` a short one is.
const LONG: usize = 1024;
const ANNOUNCED: usize = 64;
const ANNOUNCEMENT: &str = ";base64,";
const FORGIVING: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub struct Payloads<'a> {
    store: &'a Store,
    /// Characters that may be, or are, part of a payload.
    run: String,
    column: usize,
    /// The last characters passed on.
    before: String,
    in_payload: bool,
    spool: Option<Spool<'a>>,
    found: usize,
    pub images: Vec<Block>,
}

impl<'a> Payloads<'a> {
    pub fn new(store: &'a Store) -> Payloads<'a> {
        Payloads {
            store,
            run: Default::default(),
            column: 0,
            before: Default::default(),
            in_payload: false,
            spool: None,
            found: 0,
            images: Default::default(),
        }
    }

    pub fn held(&self) -> usize {
        if self.in_payload { 0 } else { self.run.len() }
    }

    pub fn push(&mut self, text: &str) -> String {
        let mut passed = std::mem::take(&mut self.before);
        let repeated = passed.len();
        for c in text.chars() {
            let padded = self.run.ends_with('=');
            let is_digit = (c.is_ascii_alphanumeric() || c == '+' || c == '/') && !padded;
            let wraps = c == '\n' && !padded && matches!(self.column, 60 | 64 | 72 | 76);
            if !(is_digit || wraps || (c == '=' && self.in_payload)) {
                self.end_run(&mut passed);
                passed.push(c);
                continue;
            }
            self.run.push(c);
            self.column = if wraps { 0 } else { self.column + 1 };
            match self.run.len() {
                4096.. if self.in_payload && c != '=' => self.decode(false),
                _ if self.in_payload && self.run.ends_with("==") => self.end_run(&mut passed),
                _ if self.in_payload => {}
                ANNOUNCED if passed.ends_with(ANNOUNCEMENT) => self.begin(),
                LONG if looks_encoded(&self.run) => self.begin(),
                LONG => self.end_run(&mut passed),
                _ => {}
            }
        }
        self.before = text::tail(&passed, ANNOUNCEMENT.len()).to_owned();
        passed.split_off(repeated)
    }

    pub fn finish(&mut self) -> String {
        let mut passed = String::new();
        self.end_run(&mut passed);
        passed
    }

    fn begin(&mut self) {
        self.in_payload = true;
        self.found += 1;
        self.spool = (self.found <= IMAGES_PER_MESSAGE)
            .then(|| self.store.spool().ok())
            .flatten();
    }

    /// Decodes whole groups of four, and at the end the rest too.
    fn decode(&mut self, at_end: bool) {
        self.run.retain(|c| c != '\n' && c != '=');
        let odd = self.run.len() % 4;
        let rest = self
            .run
            .split_off(self.run.len() - if at_end && odd > 1 { 0 } else { odd });
        let decoded = FORGIVING
            .decode(std::mem::replace(&mut self.run, rest))
            .unwrap_or_default();
        self.spool
            .take_if(|spool| spool.write_all(&decoded).is_err());
    }

    fn end_run(&mut self, passed: &mut String) {
        if std::mem::take(&mut self.in_payload) {
            self.decode(true);
            let reference = self
                .spool
                .take()
                .and_then(|spool| spool.keep("bin").ok())
                .map(|stored| stored.reference());
            match reference {
                Some(image) if image.as_image().is_some() => {
                    passed.push_str("[image, see below]");
                    self.images.push(image);
                }
                other => passed.push_str(
                    other
                        .as_ref()
                        .and_then(Block::as_text)
                        .unwrap_or("[base64 data left out]"),
                ),
            }
        } else {
            passed.push_str(&self.run);
        }
        self.run.clear();
        self.column = 0;
    }
}

/// Hex dumps and rulers use only a part of the alphabet. A blank image does too, but starts like an image.
fn looks_encoded(run: &str) -> bool {
    let kinds: [fn(&u8) -> bool; 3] = [
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
        u8::is_ascii_digit,
    ];
    kinds.iter().all(|kind| run.as_bytes().iter().any(kind)) || run.starts_with("/9j/")
}
