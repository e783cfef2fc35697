//! A call as one JSON object: `{"name": "read", "arguments": {"path": "a"}}`.

use peacrab::agent::model::wire::DraftCall;

use super::cursor::Cursor;
use super::literal::{self, ObjectText};

const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "args", "input"];
/// What the APIs put beside a call, and models copy.
const LABEL_KEYS: [&str; 3] = ["id", "type", "tool_call_id"];

/// The fields of one call, as far as they could be read.
#[derive(Default)]
struct Envelope {
    name: Option<String>,
    arguments: Option<String>,
    others: ObjectText,
    is_nested: bool,
}

pub fn begins(mut cursor: Cursor) -> bool {
    cursor.eat("[");
    cursor.sees("{")
}

pub fn call(cursor: &mut Cursor) -> Option<DraftCall> {
    let mut envelope = Envelope::default();
    envelope.read(cursor)?;
    let arguments = match envelope.arguments {
        // A field beside the arguments would be dropped.
        Some(_) if !envelope.others.is_empty() => return None,
        Some(arguments) => arguments,
        None => envelope.others.finish(),
    };
    Some(DraftCall::new(&envelope.name?, arguments))
}

/// Whether JSON with no mark before it is meant as a call, whole or not.
pub fn names_a_tool(text: &str, tools: &[String]) -> bool {
    let (mut cursor, mut envelope) = (Cursor::new(text), Envelope::default());
    cursor.eat("[");
    let is_whole = envelope.read(&mut cursor).is_some();
    let Some(name) = &envelope.name else {
        return false;
    };
    // Data, or a tool's description, has other fields.
    if !envelope.others.is_empty() || (is_whole && envelope.arguments.is_none()) {
        return false;
    }
    // Small models invent tools, as `get_weather`. The gate tells them that there is none.
    let looks_invented = envelope.arguments.is_some() && name.contains('_');
    let name = name.trim_start_matches("functions.");
    looks_invented || tools.iter().any(|tool| tool == name)
}

impl Envelope {
    fn read(&mut self, cursor: &mut Cursor) -> Option<()> {
        cursor.expect("{")?;
        while !cursor.eat("}") {
            let key = literal::key(cursor)?;
            cursor.expect(":")?;
            self.read_field(&key, cursor)?;
            if cursor.sees("}") || cursor.eat(",") {
                continue;
            }
            // If the arguments are closed, only the call's own brace is missing, so no argument can have
            // been lost.
            let has_ended = cursor.is_at_close() || cursor.sees("]");
            return (has_ended && self.arguments.is_some()).then_some(());
        }
        Some(())
    }

    fn read_field(&mut self, key: &str, cursor: &mut Cursor) -> Option<()> {
        if key == "function" && cursor.sees("{") && !self.is_nested {
            self.is_nested = true;
            return self.read(cursor);
        }
        let json = if cursor.sees("{") {
            literal::object(cursor)?
        } else {
            literal::value(cursor)?
        };
        if NAME_KEYS.contains(&key) && self.name.is_none() {
            self.name = Some(serde_json::from_str(&json).ok()?);
        } else if ARGUMENT_KEYS.contains(&key) && self.arguments.is_none() {
            self.arguments = Some(json);
        } else if !LABEL_KEYS.contains(&key) {
            self.others.add(key, &json);
        }
        Some(())
    }
}
