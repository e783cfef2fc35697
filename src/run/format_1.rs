//! The flags with which format 1 journalled a request, and what they come to today.

use serde::Deserialize;

use super::origin::{Check, Origin};
use crate::base::address::Target;
use crate::base::message::Message;
use crate::confine::grant::{Grant, Right};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Flags {
    group: bool,
    chat: Option<Target>,
    one_shot: bool,
    unattended: bool,
    scratch: bool,
    instructions: String,
    history: Vec<Message>,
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
    pub fn translate(self) -> (Grant, Origin) {
        let Flags {
            group,
            chat,
            one_shot,
            unattended,
            scratch,
            instructions,
            history,
            scheduled,
        } = self;
        let origin = match (scheduled, chat) {
            (
                Some(Scheduled {
                    job: Some(id),
                    check,
                    made_by_model,
                }),
                to,
            ) => {
                let written = if made_by_model {
                    Check::Models
                } else {
                    Check::Owners
                };
                Origin::Job {
                    id,
                    to,
                    check: check.map(written),
                }
            }
            (Some(_), to) => Origin::Heartbeat { to },
            (None, Some(Target::Chat(chat))) => Origin::Chat {
                chat,
                speaker: None,
            },
            (None, Some(Target::Session(key))) => Origin::Client {
                page: Some(key),
                to: None,
                one_shot,
                unattended,
            },
            (None, None) if scratch || !instructions.is_empty() => Origin::OpenAi {
                instructions,
                history: scratch.then_some(history),
                errand: Default::default(),
            },
            // Format 1 knew no people.
            (None, None | Some(Target::Person(_))) => Origin::Client {
                page: None,
                to: None,
                one_shot,
                unattended,
            },
        };
        let grant = Grant::of_format_1(group);
        (
            if origin.is_scheduled() {
                grant.without(Right::Cron)
            } else {
                grant
            },
            origin,
        )
    }
}
