//! `doctor`'s question to a model: does it answer, and does it call a tool?

use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use crate::base::cancel::Cancel;
use crate::base::message::{ToolSpec, Turn, Usage};
use crate::config::{Config, Model, Quirks};
use crate::model::failure::{Failure, Miss};
use crate::model::wire::{self, Piece, Prompt, Reply};
use crate::model::{self, Account, Asker, Models, Order, Question, Unanswered};
use crate::run::briefing::Briefing;
#[cfg(feature = "guided")]
use crate::run::guided::Guidance;
use crate::run::lapse::Lapse;
use crate::run::silent::Filter;
use crate::workspace::Workspace;

/// Whether the model called the tool that it was asked to, or why it did not answer.
pub fn calls_tool(
    models: &Models,
    config: &Config,
    workspace: &Workspace,
    model: &Model,
) -> Result<bool, String> {
    let capped = Model {
        max_output: Some(model.max_output.unwrap_or(512)),
        ..model.clone()
    };
    let order = Order {
        job: None,
        models,
        config,
        cancel: &Cancel::default(),
        account: Account::Unbooked,
        person: None,
        retries: 0,
    };
    let schema =
        json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let parameters = serde_json::value::to_raw_value(&schema).unwrap_or_default();
    let tools = [ToolSpec {
        name: "read".into(),
        description: "Read a file.".into(),
        parameters,
    }];
    let window = models.known.window(model);
    let mut trial = Trial {
        briefing: Briefing::for_model(&models.known, model, workspace, &tools, "", window),
        said: String::new(),
        #[cfg(feature = "guided")]
        guidance: Guidance::default(),
    };
    model::complete(order, &mut [Arc::new(capped)], &mut trial).map_err(|unanswered| {
        match unanswered {
            Unanswered::Failed(failures) => failures.advice().map(|(_, advice)| advice).collect(),
            Unanswered::Halted(_) => "The trial was stopped.".into(),
        }
    })
}

struct Trial {
    briefing: Briefing,
    #[cfg(feature = "guided")]
    guidance: Guidance,
    said: String,
}

impl Asker for Trial {
    type Answer = bool;

    fn question(&mut self, model: &Arc<Model>, quirks: Quirks) -> Result<Question, Miss> {
        let prompt = Prompt {
            system: "Use your tools.",
            tools: if quirks.no_tools {
                &[]
            } else {
                &self.briefing.tools
            },
            turns: &[Turn::User {
                text: "Read notes.txt.".into(),
                images: Vec::new(),
            }],
            forbid_tools: false,
            reserve: model.max_output.unwrap_or(0),
        };
        self.said.clear();
        #[cfg(feature = "guided")]
        if let Some(guide) = &self.briefing.guide {
            let prompt = Prompt {
                system: &self.briefing.system,
                ..prompt
            };
            let body = self
                .guidance
                .encode(guide, model, quirks, &prompt, Path::new(""));
            return Ok(Question { body, tokens: 0 });
        }
        Ok(Question {
            body: wire::encode(model, quirks, &prompt, Path::new("")),
            tokens: 0,
        })
    }

    fn hear(&mut self, piece: Piece) {
        #[cfg(feature = "guided")]
        let piece = self.guidance.hear(piece);
        if let Piece::Text(text) = piece {
            self.said += &text;
        }
    }

    fn judge(&mut self, _: &Model, reply: Reply, _: Usage) -> Result<bool, Failure> {
        #[cfg(feature = "guided")]
        let reply = self.guidance.finish(reply, drop)?;
        let mut filter = Filter::with_tools(vec!["read".into()]);
        filter.push(&self.said);
        let wrote_call = !filter.finish().is_empty() || filter.lapse == Some(Lapse::BrokenCall);
        Ok(!reply.calls.is_empty() || wrote_call)
    }
}
