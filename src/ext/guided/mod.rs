//! The guided tool style, for models too small to call tools well. They get a list of flat actions,
//! worked examples, and a schema that each reply must fit. Only the request differs: an action becomes an
//! ordinary call before it is stored, and stored calls are sent back as actions.
//!
//! The model never words what has changed: `confirm` does, from the results.
//!
//! It stores nothing. With the conversation's own rights, it lists the workspace and reads a file that is
//! about to be changed. Its calls pass the gate.

mod codec;
mod commands;
mod confirm;
mod corrections;
mod edits;
mod facts;
mod files;
mod grounding;
mod guards;
mod guide;
mod language;
mod limits;
mod menu;
mod progress;
pub mod reader;
mod render;
mod requests;
mod rows;
mod schema;
mod sources;
mod sum;
#[cfg(test)]
mod tests;
mod verbs;
pub mod when;
mod wishes;
mod words;

use std::sync::Arc;

use peacrab::agent::model::ModelInfo;
use peacrab::agent::transcript::History;
use peacrab::agent::workspace::{SystemPrompt, Workspace};
use peacrab::agent::{Codec, StyledPrompt, ToolStyle};
use peacrab::base::{ToolSpec, Turn};
use peacrab::config::Model;
use peacrab::extension::Rows;
use peacrab::limits::REPLY_TOKENS;

use self::codec::GuidedCodec;
use self::guide::Guide;
use self::limits::{CAPABLE_PARAMETERS, GUIDED_REPLY_SHARE};

pub const ROWS: Rows = &[&(&Guided as &dyn ToolStyle)];

struct Guided;

impl ToolStyle for Guided {
    fn name(&self) -> &'static str {
        "guided"
    }

    fn may_suit(&self, model: &Model) -> bool {
        model.local
    }

    /// A model of which its server says nothing may be a hosted one behind a gateway, and is left alone.
    fn suits(&self, info: &ModelInfo) -> bool {
        let is_small = |size| (1..CAPABLE_PARAMETERS).contains(&size);
        !info.in_cloud && (info.has_tools == Some(false) || info.parameters.is_some_and(is_small))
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

    fn conclusion(&self, turns: &[Turn]) -> Option<String> {
        let progress = progress::Progress::of(turns);
        progress
            .is_over()
            .then(|| confirm::confirmation(&progress))
            .filter(|text| !text.is_empty())
    }

    fn codec(self: Arc<Self>) -> Box<dyn Codec> {
        Box::new(GuidedCodec::new(self))
    }
}
