//! The guided tool style, for models too small to call tools well. They get a list of flat actions,
//! worked examples, and a schema that each reply must fit. Only the request differs: an action becomes an
//! ordinary call before it is stored, and stored calls are sent back as actions.
//!
//! It stores nothing, and only looks whether a named file is in the workspace. Its calls pass the gate.

mod codec;
mod guide;
mod limits;
mod menu;
mod progress;
pub mod reader;
mod render;
mod schema;
#[cfg(test)]
mod tests;
mod verbs;
pub mod when;

use std::sync::Arc;

use peacrab::agent::model::ModelInfo;
use peacrab::agent::transcript::History;
use peacrab::agent::workspace::{SystemPrompt, Workspace};
use peacrab::agent::{Codec, StyledPrompt, ToolStyle};
use peacrab::base::ToolSpec;
use peacrab::config::Model;
use peacrab::extension::Rows;
use peacrab::limits::REPLY_TOKENS;

use self::codec::GuidedCodec;
use self::guide::Guide;
use self::limits::{GUIDED_REPLY_SHARE, SMALL_MODEL_PARAMETERS};

pub const ROWS: Rows = &[&(&Guided as &dyn ToolStyle)];

struct Guided;

impl ToolStyle for Guided {
    fn name(&self) -> &'static str {
        "guided"
    }

    fn may_suit(&self, model: &Model) -> bool {
        model.local
    }

    /// A model of unknown size is taken to be capable.
    fn suits(&self, info: &ModelInfo) -> bool {
        let is_small = |size| (1..SMALL_MODEL_PARAMETERS).contains(&size);
        !info.in_cloud && info.parameters.is_some_and(is_small)
    }

    /// A small model takes a completion report for an instruction, and sets a reminder of it.
    fn acts_on_reports(&self) -> bool {
        false
    }

    fn prompt(
        &self,
        workspace: &Workspace,
        tools: &[ToolSpec],
        window: usize,
    ) -> (Arc<dyn StyledPrompt>, SystemPrompt) {
        let (guide, prompt) = Guide::new(workspace, tools, window);
        (Arc::new(guide), prompt)
    }
}

impl StyledPrompt for Guide {
    fn opening(&self) -> &[String] {
        &self.opening
    }

    fn opening_tokens(&self) -> usize {
        self.tokens()
    }

    fn surplus(&self, history: &History) -> usize {
        GuidedCodec::surplus(history)
    }

    fn reserve(&self, window: usize) -> usize {
        REPLY_TOKENS.min(window / GUIDED_REPLY_SHARE)
    }

    fn codec(self: Arc<Self>) -> Box<dyn Codec> {
        Box::new(GuidedCodec::new(self))
    }
}
