//! One round in the guided style: which actions are open, the request, and the call that the reply makes.

use std::path::Path;

use serde_json::json;

use super::guide::{Guide, SPEECH_TOKENS};
use super::reader::ActionReader;
use super::schema::{Choices, absolute_paths};
use super::trail::{self, Trail};
use super::verbs;
use crate::base::message::{Call, Message, Turn};
use crate::config::{Model, Quirks};
use crate::model::failure::{Class, Failure};
use crate::model::wire::{self, Piece, Prompt, Reply, RequestBody};
use crate::transcript::history::History;

/// It lasts through one round's attempts with one model. Until `encode` is called, it changes nothing.
#[derive(Default)]
pub struct Guidance {
    reader: Option<ActionReader>,
    trail: Trail,
    quirks: Quirks,
    can_read: bool,
    has_file_verbs: bool,
    /// The actions that the model has misused in this round.
    barred: Vec<String>,
}

impl Guidance {
    /// What the history grows by when it is retold. A call takes no more than it is counted for.
    pub fn surplus(history: &History) -> usize {
        let speaks = |message: &Message| match message {
            Message::Assistant(reply) => reply.calls().next().is_none(),
            _ => false,
        };
        let messages = history.items.iter().map(|item| &item.message);
        messages.filter(|message| speaks(message)).count() * SPEECH_TOKENS
    }

    /// `prompt` is what a model would be sent in the native style.
    pub fn encode(
        &mut self,
        guide: &Guide,
        model: &Model,
        quirks: Quirks,
        prompt: &Prompt,
        images: &Path,
    ) -> RequestBody {
        self.reader = Some(ActionReader::default());
        self.trail = Trail::of(prompt.turns);
        self.quirks = quirks;
        self.can_read = guide.has_verb("read");
        self.has_file_verbs = guide.has_verb("replace") && guide.has_verb("create");
        let format = self.choices(guide, prompt).response_format();
        let guided = Prompt {
            tools: &[],
            turns: &guide.turns(prompt.turns),
            ..*prompt
        };
        // Chance only leads so small a model astray; and without it, it may never stop by itself.
        let quirks = Quirks {
            temperature: Some(0.0),
            ..quirks
        };
        let capped = Model {
            needs_output_cap: true,
            ..model.clone()
        };
        wire::encode_with_format(&capped, quirks, &guided, images, &format)
    }

    fn choices(&self, guide: &Guide, prompt: &Prompt) -> Choices {
        let mut choices = Choices::new(&guide.verbs);
        let must_speak = prompt.forbid_tools || self.trail.is_hopeless() || self.barred.len() > 1;
        let is_steered = !must_speak && self.barred.is_empty();
        // Left to itself, it guesses what the file holds, or only names it. Reading can do no harm.
        if let Some(path) = self.trail.lead().filter(|_| is_steered && self.can_read) {
            choices.read(path);
            return choices;
        }
        // It would report the second step without taking it.
        if !(is_steered && self.trail.is_unfinished()) {
            choices.speech(self.trail.speech(), self.trail.failure().is_some());
        }
        if must_speak {
            return choices;
        }
        let mut texts = vec![prompt.system];
        for turn in prompt.turns {
            match turn {
                Turn::User { text, .. } => texts.push(text),
                Turn::Assistant { calls, .. } => {
                    texts.extend(calls.iter().map(|made| &*made.result));
                }
            }
        }
        let absolute = absolute_paths(texts.into_iter());
        for verb in &guide.verbs {
            if self.is_open(verb.name, verb.tool) {
                choices.verb(verb, &absolute);
            }
        }
        for name in &guide.others {
            if self.is_open(name, name) {
                choices.tool(name);
            }
        }
        choices
    }

    fn is_open(&self, action: &str, tool: &str) -> bool {
        // A model that is at a loss takes any action, so only those stay that could mend the failure.
        let may_mend = matches!(tool, "read" | "write" | "edit" | "exec" | "memory_search");
        if self
            .trail
            .failure()
            .is_some_and(|failed| failed.name != tool && (!may_mend || action == "remember"))
        {
            return false;
        }
        let is_taken = |failed: &Call| {
            failed.arguments["how"] == "create" && self.trail.has_read(trail::path(failed))
        };
        if action == "create" && self.trail.failure().is_some_and(is_taken) {
            return false;
        }
        // Discarding a file must follow from the user's words, and not be a way round a refusal.
        if action == "overwrite"
            && (self.trail.has_failed("write") || self.trail.has_failed("edit"))
        {
            return false;
        }
        !self.barred.iter().any(|barred| barred == action)
    }

    /// An edit of a file that it has not seen is a guess, and becomes a read with the edit to follow.
    fn looking_first(&self, call: Call) -> Call {
        let path = trail::path(&call);
        if call.name != "edit" || call.broken || !self.can_read || self.trail.has_read(path) {
            return call;
        }
        Call {
            name: "read".into(),
            arguments: json!({"path": path}),
            then: verbs::named(verbs::to_action(&call).0).map(|verb| verb.name.into()),
            id: call.id,
            ..Call::default()
        }
    }

    /// What of a piece is for the user.
    pub fn hear(&mut self, piece: Piece) -> Piece {
        match (&mut self.reader, piece) {
            (Some(reader), Piece::Text(text)) => Piece::Text(reader.push(&text)),
            (_, piece) => piece,
        }
    }

    /// Puts the action's call into `reply`, and shows the text that was still held back.
    pub fn finish(&mut self, mut reply: Reply, show: impl FnOnce(Piece)) -> Result<Reply, Failure> {
        let Some(reader) = self.reader.take() else {
            return Ok(reply);
        };
        let (rest, call) = reader.finish();
        // It describes the JSON, which is not what is stored.
        reply.layout.clear();
        if let Some(call) = call.map(|call| self.looking_first(call)) {
            let action = verbs::to_action(&call).0;
            // Where the server does not hold the model to the schema, asking again is of no use.
            let can_bar = !self.quirks.no_response_format && self.barred.len() < 2;
            if can_bar && self.trail.repeats(&call) {
                self.barred.push(action.to_owned());
                return Err(Class::Repairable(self.quirks).failure("it repeated an action"));
            }
            if can_bar && self.has_file_verbs && edits_blindly(&call) {
                self.barred.push(action.to_owned());
                return Err(Class::Repairable(self.quirks).failure("it edited a file by a command"));
            }
            reply.calls.push(call);
        }
        show(Piece::Text(rest));
        Ok(reply)
    }
}

/// Such a command succeeds when it matches nothing or wipes a file, where the file verbs would refuse.
fn edits_blindly(call: &Call) -> bool {
    let command = call.arguments["command"].as_str().unwrap_or("");
    let writes_text = command.starts_with("echo ") || command.starts_with("printf ");
    call.name == "exec"
        && (command.starts_with("sed -i") || (writes_text && command.contains(" > ")))
}
