//! One round in the guided style: the request, and the call that the reply makes.

use std::path::Path;
use std::sync::Arc;

use peacrab::agent::Codec;
use peacrab::agent::model::wire::{self, Piece, Prompt, Reply, RequestBody};
use peacrab::agent::model::{Class, ModelError};
use peacrab::agent::transcript::History;
use peacrab::base::{Call, Message, text, text_of};
use peacrab::config::{Model, Quirks};
use serde_json::json;

use super::guide::{Guide, SPEECH_TOKENS};
use super::limits::GUIDED_RESTATED_BYTES;
use super::menu::Menu;
use super::progress::{self, Progress};
use super::reader::ActionReader;
use super::verbs;

/// It lasts through one round's attempts with one model.
pub struct GuidedCodec {
    guide: Arc<Guide>,
    reader: Option<ActionReader>,
    progress: Progress,
    quirks: Quirks,

    /// The actions that the model has misused in this round.
    forbidden: Vec<String>,
}

impl GuidedCodec {
    pub fn new(guide: Arc<Guide>) -> GuidedCodec {
        GuidedCodec {
            guide,
            reader: None,
            progress: Progress::default(),
            quirks: Quirks::default(),
            forbidden: Vec::new(),
        }
    }
    /// The most tokens that the history grows by when it is rendered as actions.
    pub fn surplus(history: &History) -> usize {
        let (mut surplus, mut restated) = (0, 0);
        for item in history.items.iter() {
            match &item.message {
                Message::User(user) => {
                    let message = text_of(&user.content);
                    restated = text::tokens(text::head(&message, GUIDED_RESTATED_BYTES));
                }
                Message::Assistant(reply) if reply.calls().next().is_none() => {
                    surplus += SPEECH_TOKENS;
                }
                Message::Assistant(reply) => {
                    surplus += restated
                        * reply
                            .calls()
                            .filter(|call| progress::is_read_only(call))
                            .count();
                }
                _ => {}
            }
        }
        surplus
    }

    /// To replace words in a file that it has not seen is to guess, so that becomes a read first.
    fn read_before_replace(&self, call: Call) -> Call {
        let path = progress::path(&call);
        // In prose the user's own two words will do. Among settings, one may be the setting's name.
        let is_given = |field: &str| {
            let words = call.arguments[field].as_str();
            words.is_some_and(|words| self.progress.message().contains(words))
        };
        let is_prose = path.ends_with(".txt") || path.ends_with(".md");
        let is_known = self.progress.has_read(path)
            || (is_prose && is_given("oldText") && is_given("newText"));
        if verbs::to_action(&call).0 != "replace" || !self.guide.has_verb("read") || is_known {
            return call;
        }
        Call {
            name: "read".into(),
            arguments: json!({"path": path}),
            then: Some("replace".into()),
            id: call.id,
            ..Call::default()
        }
    }
}

impl Codec for GuidedCodec {
    /// `prompt` is what a model would be sent in the native style.
    fn encode(
        &mut self,
        model: &Model,
        quirks: Quirks,
        prompt: &Prompt,
        images: &Path,
    ) -> RequestBody {
        self.reader = Some(ActionReader::default());
        self.progress = Progress::of(prompt.turns);
        self.quirks = quirks;
        let guide = &*self.guide;
        let menu = Menu {
            guide,
            prompt,
            progress: &self.progress,
            forbidden: &self.forbidden,
        };
        let format = menu.choices().response_format();
        let guided = Prompt {
            tools: &[],
            turns: &guide.turns(prompt.turns),
            ..*prompt
        };
        // Sampling only leads so small a model astray. At temperature 0 it may never stop, hence the
        // output cap.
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

    fn on_piece(&mut self, piece: Piece) -> Piece {
        match (&mut self.reader, piece) {
            (Some(reader), Piece::Text(text)) => Piece::Text(reader.push(&text)),
            (_, piece) => piece,
        }
    }

    fn finish(
        &mut self,
        mut reply: Reply,
        show: &mut dyn FnMut(Piece),
    ) -> Result<Reply, ModelError> {
        let Some(reader) = self.reader.take() else {
            return Ok(reply);
        };
        let (rest, call) = reader.finish();
        // The layout describes the action's JSON, which is not what is stored.
        reply.layout.clear();
        if let Some(call) = call.map(|call| self.read_before_replace(call)) {
            let action = verbs::to_action(&call).0;
            // Where the server does not hold the model to the schema, asking again is of no use.
            let can_forbid = !self.quirks.no_response_format && self.forbidden.len() < 2;
            if can_forbid && self.progress.repeats(&call) {
                self.forbidden.push(action.to_owned());
                return Err(Class::Repairable(self.quirks).failure("it repeated an action"));
            }
            let has_file_verbs = self.guide.has_verb("replace") && self.guide.has_verb("create");
            if can_forbid && has_file_verbs && edits_blindly(&call) {
                self.forbidden.push(action.to_owned());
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
