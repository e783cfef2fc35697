//! The fixed start of every request to one model, and the room that it leaves.

use std::sync::Arc;

use super::model::ModelCache;
use super::style::{self, Codec, Native, StyledPrompt};
use super::transcript::History;
use super::workspace::{SystemPrompt, Workspace, prompt};
use crate::base::{Digest, Message, ToolSpec, text};
use crate::config::Model;
use crate::limits::{CAPPED_REPLY_TOKENS, REPLY_TOKENS};

const HOUSEKEEPING: &str = "Do the task in the message, and reply with its result alone.";

pub struct PromptPrefix {
    pub prompt: SystemPrompt,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// Of the system prompt and the tools.
    pub digest: Digest,
    pub tokens: usize,
    pub window: usize,
    /// With this, the tools are sent in its style, and not natively.
    pub style: Option<Arc<dyn StyledPrompt>>,
}

/// A prefix with all that it follows from, so that the next run like it need not make its own.
pub struct CachedPrefix {
    pub workspace: Arc<Workspace>,
    /// The window, the tool style, and the client's instructions.
    pub terms: (usize, Option<&'static str>, String),
    pub prefix: Arc<PromptPrefix>,
}

impl PromptPrefix {
    pub fn new(
        workspace: &Workspace,
        tools: &[ToolSpec],
        instructions: &str,
        window: usize,
    ) -> PromptPrefix {
        let can_read = tools.iter().any(|tool| tool.name == "read");
        let prompt = prompt::build(workspace, window, can_read);
        PromptPrefix::with_prompt(prompt, tools, instructions, window)
    }

    /// In the tool style that suits `model`, by what is known of it so far.
    pub fn for_model(
        known: &ModelCache,
        model: &Model,
        workspace: &Workspace,
        tools: &[ToolSpec],
        instructions: &str,
        window: usize,
    ) -> PromptPrefix {
        if let Some(style) = style::of(known, model).filter(|_| !tools.is_empty()) {
            let (styled, prompt) = style.prompt(workspace, tools, window);
            let plain = PromptPrefix::with_prompt(prompt, &[], instructions, window);
            return PromptPrefix {
                tools: tools.to_vec(),
                digest: styled.opening().iter().fold(plain.digest, Digest::and),
                tokens: plain.tokens + styled.opening_tokens(),
                style: Some(styled),
                ..plain
            };
        }
        PromptPrefix::new(workspace, tools, instructions, window)
    }

    /// The tokens that `history` grows by in this tool style.
    pub fn surplus(&self, history: &History) -> usize {
        self.style
            .as_ref()
            .map_or(0, |style| style.surplus(history))
    }

    /// The messages that come before every conversation, a paragraph each.
    pub fn opening(&self) -> String {
        self.style
            .as_ref()
            .map_or(String::new(), |style| style.opening().join("\n\n"))
    }

    /// What a transcript knows it by.
    pub fn name(&self) -> String {
        self.digest.clone().hex(8)
    }

    pub fn codec(&self) -> Box<dyn Codec> {
        match &self.style {
            Some(style) => Arc::clone(style).codec(),
            None => Box::new(Native),
        }
    }

    /// For a client's own housekeeping, which needs nothing of the agent but its model.
    pub(crate) fn for_housekeeping(instructions: &str, window: usize) -> PromptPrefix {
        let mut prompt = SystemPrompt::default();
        prompt.parts.push(("base", HOUSEKEEPING.into()));
        PromptPrefix::with_prompt(prompt, &[], instructions, window)
    }

    fn with_prompt(
        mut prompt: SystemPrompt,
        tools: &[ToolSpec],
        instructions: &str,
        window: usize,
    ) -> PromptPrefix {
        if !instructions.is_empty() {
            prompt
                .parts
                .push(("client", format!("## From the client\n{instructions}")));
        }
        let system = prompt.text();
        let described = tools
            .iter()
            .flat_map(|tool| [&tool.name, &tool.description, tool.parameters.get()]);
        let digest = described.clone().fold(Digest::of(&system), Digest::and);
        let tokens = text::tokens(&system)
            + described.map(text::tokens).sum::<usize>()
            + 12 * tools.len()
            + 8;
        PromptPrefix {
            prompt,
            system,
            tools: tools.to_vec(),
            digest,
            tokens,
            window,
            style: None,
        }
    }

    /// The tokens kept free for the reply.
    pub fn reserve(&self, model: &Model) -> usize {
        match (model.max_output, &self.style) {
            (Some(most), _) => most.min(self.window / 2),
            (None, Some(style)) => style.reserve(self.window),
            _ if model.needs_output_cap => CAPPED_REPLY_TOKENS.min(self.window / 4),
            _ => REPLY_TOKENS.min(self.window / 4),
        }
    }

    /// Providers count from 250 to 1,500 tokens for an image.
    pub(crate) fn image_tokens(&self) -> usize {
        (self.window / 16).min(1200)
    }

    /// The room for history, in our estimated tokens, each of which is `scale` of the model's.
    pub fn room(&self, model: &Model, scale: f64) -> usize {
        (((self.window - self.reserve(model)) as f64 / scale) as usize).saturating_sub(self.tokens)
    }
}

/// The model's tokens for each one that we estimate, by what it last reported. It comes from the
/// transcript, so it survives a restart. A report far too low means a cut prompt, and teaches nothing.
pub(crate) fn scale(history: &History, model: &Model) -> f64 {
    let ratio = |message: &Message| match message {
        Message::Assistant(reply)
            if reply.estimate > 0
                && reply.model == model.id
                && reply.provider == model.provider =>
        {
            Some(reply.usage.prompt() as f64 / reply.estimate as f64).filter(|&ratio| ratio >= 0.5)
        }
        _ => None,
    };
    history
        .items
        .iter()
        .rev()
        .find_map(|item| ratio(&item.message))
        .map_or(1.0, |ratio| ratio.clamp(0.7, 4.0))
}

/// Whether a server that reported `reported` prompt tokens where we expected `estimate` must have dropped some.
pub(crate) fn was_cut_silently(estimate: usize, reported: usize) -> bool {
    let at_a_usual_window = (reported.next_power_of_two() - reported)
        .min(reported - reported.next_power_of_two() / 2)
        <= 8;
    reported >= 1000
        && (estimate > reported * 5 / 2 || (at_a_usual_window && estimate > reported * 3 / 2))
}
