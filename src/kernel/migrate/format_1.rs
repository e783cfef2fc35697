//! The flags with which format 1 journalled a request, and what they come to today.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::Target;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Flags {
    group: bool,
    chat: Option<Target>,
    one_shot: bool,
    unattended: bool,
    scratch: bool,
    instructions: String,
    history: Vec<Value>,
    scheduled: Option<Scheduled>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scheduled {
    /// `None` for the heartbeat.
    job: Option<String>,
    check: Option<String>,
    made_by_model: bool,
}

impl Flags {
    /// The grant and the origin, as format 2 stores them.
    pub fn translate(self) -> (Value, Value) {
        let mut grant = super::grant(self.group);
        if let (Some(_), Some(rights)) = (&self.scheduled, grant["rights"].as_array_mut()) {
            rights.retain(|right| right != "cron");
        }
        let client = |page| json!({"client": {"page": page, "oneShot": self.one_shot, "unattended": self.unattended}});
        let origin = match (self.scheduled, self.chat) {
            (
                Some(Scheduled {
                    job: Some(id),
                    check,
                    made_by_model,
                }),
                to,
            ) => {
                let writer = if made_by_model { "models" } else { "owners" };
                let check = check.map(|command| json!({writer: command}));
                json!({"job": {"id": id, "to": to, "check": check}})
            }
            (Some(_), to) => json!({"heartbeat": {"to": to}}),
            (None, Some(Target::Chat(chat))) => json!({"chat": {"chat": chat}}),
            (None, Some(Target::Session(key))) => client(Some(key)),
            (None, None) if self.scratch || !self.instructions.is_empty() => {
                let history = self.scratch.then_some(self.history);
                json!({"openAi": {"instructions": self.instructions, "history": history}})
            }
            // Format 1 knew no people.
            (None, None | Some(Target::Person(_))) => client(None),
        };
        (grant, origin)
    }
}
