//! One round in the guided style: which actions are open, the request, and the call that the reply makes.

use std::path::Path;

use super::guide::{Guide, SPEECH_TOKENS};
use super::reader::ActionReader;
use super::schema::{Choices, absolute_paths};
use super::trail::Trail;
use super::verbs;
use crate::base::message::{Message, Turn};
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
    /// The actions with which the model has tried to repeat itself.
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
        let mut choices = Choices::default();
        choices.speech(self.trail.speech());
        if prompt.forbid_tools || self.trail.is_hopeless() || self.barred.len() > 1 {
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
        for verb in guide.verbs.iter().filter(|verb| self.is_open(verb.name)) {
            choices.verb(verb, &absolute);
        }
        for name in guide.others.iter().filter(|name| self.is_open(name)) {
            choices.tool(name);
        }
        choices
    }

    fn is_open(&self, action: &str) -> bool {
        // Discarding a file must follow from the user's words, and not be a way round a refusal.
        if action == "overwrite"
            && (self.trail.has_failed("write") || self.trail.has_failed("edit"))
        {
            return false;
        }
        !self.barred.iter().any(|barred| barred == action)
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
        if let Some(call) = call {
            let action = verbs::to_action(&call).0;
            // Where the server does not hold the model to the schema, asking again is of no use.
            let can_bar = !self.quirks.no_response_format && self.barred.len() < 2;
            if can_bar && self.trail.repeats(&call) {
                self.barred.push(action.to_owned());
                return Err(Class::Repairable(self.quirks).failure("it repeated an action"));
            }
            reply.calls.push(call);
        }
        show(Piece::Text(rest));
        Ok(reply)
    }
}
