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
use crate::run::lapse::Lapse;
use crate::run::silent::Filter;

/// Whether the model called the tool that it was asked to, or why it did not answer.
pub fn calls_tool(models: &Models, config: &Config, model: &Model) -> Result<bool, String> {
    let capped = Model {
        max_output: Some(model.max_output.unwrap_or(512)),
        ..model.clone()
    };
    let order = Order {
        models,
        config,
        cancel: &Cancel::default(),
        account: Account::Unbooked,
        retries: 0,
    };
    model::complete(order, &mut [Arc::new(capped)], &mut Trial::default()).map_err(|unanswered| {
        match unanswered {
            Unanswered::Failed(failures) => failures.advice().map(|(_, advice)| advice).collect(),
            Unanswered::Halted(_) => "The trial was stopped.".into(),
        }
    })
}

#[derive(Default)]
struct Trial {
    said: String,
}

impl Asker for Trial {
    type Answer = bool;

    fn question(&mut self, model: &Arc<Model>, quirks: Quirks) -> Result<Question, Miss> {
        let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
        let parameters = serde_json::value::to_raw_value(&schema).unwrap_or_default();
        let tools = [ToolSpec {
            name: "read".into(),
            description: "Read a file.".into(),
            parameters,
        }];
        let prompt = Prompt {
            system: "Use your tools.",
            tools: if quirks.no_tools { &[] } else { &tools },
            turns: &[Turn::User {
                text: "Read notes.txt.".into(),
                images: Vec::new(),
            }],
            forbid_tools: false,
            reserve: model.max_output.unwrap_or(0),
        };
        self.said.clear();
        Ok(Question {
            body: wire::encode(model, quirks, &prompt, Path::new("")),
            tokens: 0,
        })
    }

    fn hear(&mut self, piece: Piece) {
        if let Piece::Text(text) = piece {
            self.said += &text;
        }
    }

    fn judge(&mut self, _: &Model, reply: Reply, _: Usage) -> Result<bool, Failure> {
        let mut filter = Filter::with_tools(vec!["read".into()]);
        filter.push(&self.said);
        let wrote_call = !filter.finish().is_empty() || filter.lapse == Some(Lapse::BrokenCall);
        Ok(!reply.calls.is_empty() || wrote_call)
    }
}
