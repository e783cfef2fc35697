//! The seam for documents that are not text, wherever a tool meets one.

use std::io::Read;

use super::context::Context;
use super::outcome::{Outcome, ToolError};
use crate::config::Config;
use crate::extension::{self, Row};

/// Makes the result of a call from a document's text.
pub type Show<'a> = &'a dyn Fn(&str) -> Result<Outcome, ToolError>;

pub struct Converter {
    /// From a file's name and its first bytes. `None` if it cannot be converted.
    pub kind_of: fn(&Config, &str, &[u8]) -> Option<String>,
    pub convert: fn(&Context, String, &mut dyn Read, Show) -> Result<Outcome, ToolError>,
}

impl Row for Converter {}

/// The converter that takes such a file, and the kind that it takes it for.
pub fn find(config: &Config, name: &str, start: &[u8]) -> Option<(&'static Converter, String)> {
    extension::rows::<Converter>()
        .find_map(|converter| Some((converter, (converter.kind_of)(config, name, start)?)))
}
