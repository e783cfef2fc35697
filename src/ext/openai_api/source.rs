//! The run of an OpenAI client, which has no way to show an approval.

use peacrab::agent::{Plan, Run, Source, SourceKind};
use peacrab::base::{Halt, Message, is_default};
use peacrab::queue::{RunMode, RunOptions, damaged};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const KIND: SourceKind = SourceKind::new::<OpenAiClient>("openAi");

#[derive(Serialize, Deserialize)]
pub struct OpenAiClient {
    /// Its system message.
    pub instructions: String,
    /// The earlier messages, if the client keeps the conversation and we do not. They are parsed only once.
    pub history: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "errand")]
    pub mode: RunMode,
}

impl Source for OpenAiClient {
    fn options(&self) -> RunOptions {
        RunOptions {
            label: "client",
            ephemeral: self.history.is_some(),
            one_shot: self.history.is_some(),
            returned_only: true,
            has_persons_text: true,
            mode: self.mode,
            instructions: self.instructions.clone(),
            ..RunOptions::default()
        }
    }

    fn open(&self, run: &mut Run, _: &Plan, _: &mut String) -> Result<bool, Halt> {
        if let Some(history) = &self.history
            && run.transcript.history.items.is_empty()
        {
            let messages: Vec<Message> =
                serde_json::from_str(history.get()).map_err(|_| damaged())?;
            messages
                .into_iter()
                .try_for_each(|message| run.transcript.push(message))?;
        }
        Ok(true)
    }
}
