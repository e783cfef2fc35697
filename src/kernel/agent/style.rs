//! How a model is asked to use tools. Natively, the request lists them and the reply has calls.
//! An extension can add a style that changes both. What is stored is the same in every style.

use std::path::Path;
use std::sync::Arc;

use super::model::wire::{self, Piece, Prompt, Reply, RequestBody};
use super::model::{ModelCache, ModelError, ModelInfo};
use super::transcript::History;
use super::workspace::{SystemPrompt, Workspace};
use crate::base::{ToolSpec, Turn};
use crate::config::{Model, Quirks};
use crate::extension::{self, Row};

pub trait ToolStyle: Sync {
    /// As a provider's `toolStyle` names it.
    fn name(&self) -> &'static str;

    /// Whether `auto` could choose it for this model, so that its server is worth asking.
    fn may_suit(&self, model: &Model) -> bool;

    /// Whether `auto` chooses it, by what the server has said.
    fn suits(&self, info: &ModelInfo) -> bool;

    /// Whether a model in this style can be given a report, and tools to act on it.
    fn acts_on_reports(&self) -> bool;

    fn prompt(
        &self,
        workspace: &Workspace,
        tools: &[ToolSpec],
        window: usize,
    ) -> (Arc<dyn StyledPrompt>, SystemPrompt);
}

impl Row for &'static dyn ToolStyle {}

/// What a style adds to the fixed start of a request.
pub trait StyledPrompt: Send + Sync {
    /// The messages that come before every conversation.
    fn opening(&self) -> &[String];

    fn opening_tokens(&self) -> usize;

    /// The tokens that `history` grows by in this style.
    fn surplus(&self, history: &History) -> usize;

    /// The tokens kept free for a reply, unless the config sets a limit.
    fn reserve(&self, window: usize) -> usize;

    /// The reply that ends the run, if the results in `turns` leave the model nothing to add.
    fn conclusion(&self, turns: &[Turn]) -> Option<String>;

    fn codec(self: Arc<Self>) -> Box<dyn Codec>;
}

/// Writes the requests of one round, and reads their replies. Its defaults are the native style.
pub trait Codec {
    /// `images` is the folder of stored files.
    fn encode(
        &mut self,
        model: &Model,
        quirks: Quirks,
        prompt: &Prompt,
        images: &Path,
    ) -> RequestBody {
        wire::encode(model, quirks, prompt, images)
    }

    /// What of a piece is for the user.
    fn on_piece(&mut self, piece: Piece) -> Piece {
        piece
    }

    /// Puts the calls into `reply`, and shows the text that was still held back.
    fn finish(&mut self, reply: Reply, _show: &mut dyn FnMut(Piece)) -> Result<Reply, ModelError> {
        Ok(reply)
    }
}

pub struct Native;

impl Codec for Native {}

pub fn styles() -> impl Iterator<Item = &'static dyn ToolStyle> {
    extension::rows().copied()
}

/// By what is known of the model so far. `None` is the native style.
pub fn of(known: &ModelCache, model: &Model) -> Option<&'static dyn ToolStyle> {
    styles().find(|style| match &model.tool_style {
        Some(name) => name == style.name(),
        None => style.may_suit(model) && style.suits(&known.info(model)),
    })
}
