//! Reads a guided reply as it streams: words for the user pass at once, and any other action becomes
//! a call. It takes a character at a time, so every split of the stream gives the same result.

use peacrab::agent::model::wire::{DraftCall, finish_calls};
use peacrab::base::Call;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::limits::GUIDED_HELD_BYTES;
use super::verbs::{self, ANSWER, CALC, CHAT, DONE, LANGUAGE, SPEECH};

/// How an action starts, without its spaces. A model that no schema binds may put it in a code fence.
const STARTS: [&str; 3] = ["{\"action\"", "```{\"action\"", "```json{\"action\""];

#[derive(Default)]
pub struct ActionReader {
    state: State,
    /// What may be the start of an action; then the action so far; in speech, an unfinished escape.
    held: String,
    /// What was between `<think>` tags. The caller takes it as it grows.
    pub thought: String,
}

#[derive(Default)]
enum State {
    /// Text outside any action, which passes as it is.
    #[default]
    Prose,
    /// Between `<think>` tags, where an action is only being considered.
    Thought,
    Action,
    Speech,
    /// What follows the speech was written in the user's name, and is dropped.
    End,
}

#[derive(Deserialize)]
struct WrittenAction {
    action: String,
    #[serde(default)]
    then: Value,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

impl ActionReader {
    /// Returns the text that can be shown so far.
    pub fn push(&mut self, text: &str) -> String {
        let mut shown = String::new();
        for next in text.chars() {
            match self.state {
                State::Prose => self.prose(next, &mut shown),
                State::Thought => self.think(next),
                State::Action => self.action(next),
                State::Speech => self.speech(next, &mut shown),
                State::End => break,
            }
        }
        shown
    }

    fn prose(&mut self, next: char, shown: &mut String) {
        self.held.push(next);
        if self.held == "<think>" {
            self.state = State::Thought;
            return self.held.clear();
        }
        while !self.held.is_empty() && !self.may_start_something() {
            shown.push(self.held.remove(0));
        }
        if STARTS.contains(&self.without_spaces().as_str()) {
            self.held = STARTS[0].to_owned();
            self.state = State::Action;
        }
    }

    fn may_start_something(&self) -> bool {
        if self.held.starts_with(char::is_whitespace) || self.held.len() > GUIDED_HELD_BYTES {
            return false;
        }
        let without_spaces = self.without_spaces();
        "<think>".starts_with(&self.held)
            || STARTS
                .iter()
                .any(|start| start.starts_with(&without_spaces))
    }

    fn think(&mut self, next: char) {
        self.held.push(next);
        while !"</think>".starts_with(&self.held) {
            self.thought.push(self.held.remove(0));
        }
        if self.held == "</think>" {
            self.held.clear();
            self.state = State::Prose;
        }
    }

    fn action(&mut self, next: char) {
        self.held.push(next);
        if next != '"' || self.held.len() > GUIDED_HELD_BYTES {
            return;
        }
        let without_spaces = self.without_spaces();
        let opens = match without_spaces.split('"').collect::<Vec<_>>()[..] {
            ["{", "action", ":", action, ",", "text", ":", ""] => SPEECH.contains(&action),
            [
                "{",
                "action",
                ":",
                action,
                ",",
                LANGUAGE,
                ":",
                _,
                ",",
                "text",
                ":",
                "",
            ] => SPEECH.contains(&action),
            _ => false,
        };
        if opens {
            self.held.clear();
            self.state = State::Speech;
        }
    }

    fn speech(&mut self, next: char, shown: &mut String) {
        if self.held.is_empty() && next != '\\' {
            match next {
                '"' => self.state = State::End,
                _ => shown.push(next),
            }
            return;
        }
        self.held.push(next);
        if let Ok(meant) = serde_json::from_str::<String>(&format!("\"{}\"", self.held)) {
            shown.push_str(&meant);
            self.held.clear();
        } else if !is_unfinished_escape(&self.held) {
            let mut written = std::mem::take(&mut self.held);
            if next == '"' {
                written.pop();
                self.state = State::End;
            }
            shown.push_str(&written);
        }
    }

    fn without_spaces(&self) -> String {
        self.held.split_whitespace().collect()
    }

    /// The name of the action that is being read, as it is written.
    pub fn name(&self) -> &str {
        self.held.split('"').nth(3).unwrap_or("")
    }

    /// The rest of the text, and the call. An action that is not whole gives a call that cannot run.
    pub fn finish(self) -> (String, Option<Call>) {
        match self.state {
            State::Prose if self.without_spaces().starts_with("{\"") => {
                return (String::new(), None);
            }
            State::Prose => return (self.held, None),
            State::Thought | State::Speech | State::End => return (String::new(), None),
            State::Action => {}
        }
        let written =
            WrittenAction::deserialize(&mut serde_json::Deserializer::from_str(&self.held));
        let next = written.as_ref().ok().and_then(|written| {
            let name = written.then.as_str()?;
            let ending = [DONE, ANSWER, CHAT, CALC]
                .into_iter()
                .find(|own| *own == name);
            ending.or_else(|| Some(verbs::named(name)?.name))
        });
        let (name, arguments) = match written {
            Ok(WrittenAction { action, fields, .. })
                if SPEECH.contains(&action.as_str()) && !fields.contains_key("path") =>
            {
                let texts: Vec<_> = fields
                    .iter()
                    .filter(|(name, _)| *name != LANGUAGE)
                    .filter_map(|(_, text)| text.as_str())
                    .collect();
                return (texts.join("\n"), None);
            }
            Ok(WrittenAction { action, fields, .. }) => {
                let (tool, arguments) = verbs::to_call(&action, fields);
                (tool, arguments.to_string())
            }
            Err(_) => (verbs::to_call(self.name(), Map::new()).0, "{".to_owned()),
        };
        let draft = DraftCall {
            name,
            arguments,
            ..DraftCall::default()
        };
        let call = finish_calls(vec![draft]).pop().map(|call| Call {
            then: next.map(str::to_owned),
            ..call
        });
        (String::new(), call)
    }
}

/// The longest escape is a pair of surrogates.
fn is_unfinished_escape(written: &str) -> bool {
    const PAIR: &str = r"\uXXXX\uXXXX";
    let fits =
        |(have, want): (char, char)| have == want || (want == 'X' && have.is_ascii_hexdigit());
    written.len() < PAIR.len() && written.chars().zip(PAIR.chars()).all(fits)
}
