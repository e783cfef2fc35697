//! Drives a wire format's decoder. The module that includes this file supplies the kernel's types.

use std::cell::RefCell;

use super::support::{capture, fixture};
use super::{Decoder, Piece, Sent, WireFormat};

/// A reply or a failure on one line, after feeding `body` in pieces of `size` bytes.
pub fn decode(api: &'static WireFormat, body: &str, size: usize) -> String {
    let (text, thought) = (RefCell::new(String::new()), RefCell::new(String::new()));
    let progress = |pieces: Vec<Piece>| {
        for piece in pieces {
            match piece {
                Piece::Text(more) => text.borrow_mut().push_str(&more),
                Piece::Reasoning(more) => thought.borrow_mut().push_str(&more),
            }
        }
    };
    let mut decoder = Decoder::new(api, Sent::default());
    let reply = body
        .as_bytes()
        .chunks(size)
        .try_for_each(|bytes| decoder.push(bytes, &progress))
        .and_then(|()| decoder.finish(&progress));
    reply.map_or_else(
        |failure| format!("{:?}", failure.class),
        |reply| {
            let calls: String = reply
                .calls
                .iter()
                .map(|call| format!(" {}{}", call.name, call.arguments))
                .collect();
            format!(
                "{:?}|{}|{}|{}",
                reply.finish,
                thought.borrow(),
                text.borrow(),
                calls.trim()
            )
        },
    )
}

/// Each recorded reply whose name has `kind` in it.
pub fn check_captures(api: &'static WireFormat, kind: &str) {
    let expected = std::fs::read_to_string(fixture("captures/expected.json")).unwrap();
    let mut expected: std::collections::BTreeMap<String, String> =
        serde_json::from_str(&expected).unwrap();
    expected.retain(|name, _| name.contains(kind));
    assert!(expected.len() > 12);
    for (name, reply) in expected {
        for size in [1, 7, usize::MAX] {
            assert_eq!(decode(api, &capture(&name), size), reply, "{name}");
        }
    }
}
