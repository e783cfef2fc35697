//! The id that OpenClaw 2026.9.6 sends to a provider, which is not always the one in its config.

/// A provider, an id as it may be written, and the id that is sent.
const RENAMED: [(&str, &str, &str); 20] = [
    ("anthropic", "fable", "claude-fable-5-1"),
    ("anthropic", "haiku", "claude-haiku-4-5"),
    ("anthropic", "opus", "claude-opus-5"),
    ("anthropic", "sonnet", "claude-sonnet-5"),
    ("gemini", "gemini-3-flash", "gemini-3-flash-preview"),
    ("gemini", "gemini-3-pro", "gemini-3.1-pro-preview"),
    ("gemini", "gemini-3-pro-preview", "gemini-3.1-pro-preview"),
    ("gemini", "gemini-3.1-flash", "gemini-3-flash-preview"),
    (
        "gemini",
        "gemini-3.1-flash-lite-preview",
        "gemini-3.1-flash-lite",
    ),
    (
        "gemini",
        "gemini-3.1-flash-preview",
        "gemini-3-flash-preview",
    ),
    ("gemini", "gemini-3.1-pro", "gemini-3.1-pro-preview"),
    ("gemini", "gemma-4-26b", "gemma-4-26b-a4b-it"),
    ("together", "moonshotai/Kimi-K2.5", "moonshotai/Kimi-K2.6"),
    ("vercel-ai-gateway", "sonnet", "claude-sonnet-4-6"),
    ("xai", "grok-4-1-fast-reasoning", "grok-4-1-fast"),
    ("xai", "grok-4-fast-reasoning", "grok-4-fast"),
    ("xai", "grok-4.3-latest", "grok-4.3"),
    ("xai", "grok-4.5-latest", "grok-4.5"),
    ("xai", "grok-4.7-latest", "grok-4.7"),
    ("xai", "grok-build-latest", "grok-4.5"),
];

const CLAUDE_FAMILIES: [&str; 5] = ["fable", "haiku", "mythos", "opus", "sonnet"];

/// `provider` is our name for it.
pub fn as_sent(provider: &str, written: &str) -> String {
    let id = match written.trim().split_once('/') {
        Some((own, id))
            if matches!(provider, "anthropic" | "huggingface")
                && own.eq_ignore_ascii_case(provider) =>
        {
            id
        }
        _ => written.trim(),
    };
    let renamed = RENAMED
        .iter()
        .find(|(own, old, _)| *own == provider && old.eq_ignore_ascii_case(id));
    let mut id = renamed.map_or(id, |(.., sent)| sent).to_owned();
    let small = id.to_lowercase();
    let family = small.split_once('-').map_or("", |(family, _)| family);
    if matches!(provider, "anthropic" | "vercel-ai-gateway") && CLAUDE_FAMILIES.contains(&family) {
        id = format!("claude-{}", small.replace('.', "-"));
    }
    match provider {
        "openrouter" | "nvidia" if !id.contains('/') => format!("{provider}/{id}"),
        "vercel-ai-gateway" if id.starts_with("claude-") => format!("anthropic/{id}"),
        _ => id,
    }
}
