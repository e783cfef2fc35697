//! Decoding Anthropic's format.

#[path = "../../../tests/support/decoding.rs"]
mod decoding;

use peacrab::agent::model::failure::Sent;
use peacrab::agent::model::wire::{Decoder, Piece, WireFormat};

use super::WIRE;
use crate::support;

#[test]
fn recorded_replies_decode_however_they_are_split() {
    decoding::check_captures(&WIRE, "anthropic");
}
