//! Asks a local server or a router about a model: its window, its size and whether it takes images.
//!
//! It stores nothing. It connects only to the provider's own address, with that provider's key, and may
//! have Ollama load the model.

mod limits;
mod servers;

use peacrab::agent::model::{ModelInfo, Probe};
use peacrab::agent::style;
use peacrab::config::Model;
use peacrab::extension::Rows;

pub const ROWS: Rows = &[&Probe {
    is_worth_asking,
    ask,
}];

fn is_worth_asking(model: &Model) -> bool {
    describes_itself(model)
        || (model.tool_style.is_none() && style::styles().any(|style| style.may_suit(model)))
}

fn ask(model: &Model) -> Option<ModelInfo> {
    let info = servers::ask(model).ok()?;
    // Ollama cuts a prompt in silence, so no `contextWindow` may be believed over it.
    if describes_itself(model) || info.is_ollama {
        return Some(info);
    }
    Some(ModelInfo {
        parameters: info.parameters,
        has_tools: info.has_tools,
        is_llama_server: info.is_llama_server,
        in_cloud: info.in_cloud,
        ask_again: info.ask_again,
        ..ModelInfo::default()
    })
}

/// Whether its server's description is wanted. Any other is asked at most for the model's size, unless it turns out to be Ollama.
fn describes_itself(model: &Model) -> bool {
    matches!(
        model.provider.as_str(),
        "ollama" | "llamacpp" | "lmstudio" | "openrouter"
    ) || (model.local && model.window.is_none())
}
