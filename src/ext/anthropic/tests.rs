//! Decoding Anthropic's format.

#[path = "../../../tests/support/decoding.rs"]
mod decoding;

use peacrab::agent::model::failure::Sent;
use peacrab::agent::model::wire::{self, Decoder, Piece, WireFormat};

use crate::support;

#[test]
fn recorded_replies_decode_however_they_are_split() {
    peacrab::cli::install(crate::EXTENSIONS);
    let format = wire::all().find(|format| format.name == "anthropic-messages");
    decoding::check_captures(format.unwrap(), "anthropic");
}
