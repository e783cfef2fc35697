//! The start of a guided request. The instructions and the worked examples are the same for every run,
//! whatever its rights, so a server reads them once. All that can differ follows them.

use peacrab::agent::workspace::{STARTERS, SystemPrompt, Workspace, prompt};
use peacrab::base::{ToolSpec, Turn, text};
use peacrab::sandbox::PathPolicy;

use super::files::Listing;
use super::limits::GUIDED_EXAMPLE_EIGHTHS;
use super::render;
use super::verbs::{self, Verb};

const INSTRUCTIONS: &str = include_str!("instructions.txt");

/// Examples are separated by an empty line. In each, a line is a message, and the user begins.
const EXAMPLES: &str = include_str!("examples.txt");

const EXAMPLES_END: &str = "Those were made-up examples. The real conversation starts now.";

/// A model repeats the form and the action that it saw last, so the last example is JSON with no real action.
const READY: &str = r#"{"action":"ready"}"#;

/// Most setups lack it, and a model that has heard of it would try it for any question.
const WEB: &str = "web(query): search the web";

/// Estimated tokens of a message's framing, and of the JSON that wraps a reply's text as an action.
const FRAME_TOKENS: usize = 5;
pub const SPEECH_TOKENS: usize = 10;

pub struct Guide {
    /// Those whose tools are offered.
    pub verbs: Vec<&'static Verb>,
    /// The tools that have no verb.
    pub others: Vec<String>,
    /// The messages between the system prompt and the conversation. The user's come first.
    pub opening: Vec<String>,
    /// What follows the examples.
    pub setting: String,
    pub paths: PathPolicy,
    /// As the list was when this was made.
    listing_tokens: usize,
}

impl Guide {
    /// Gives the system prompt that goes with it.
    pub fn new(workspace: &Workspace, tools: &[ToolSpec], window: usize) -> (Guide, SystemPrompt) {
        let mut guide = Guide {
            verbs: verbs::offered(tools),
            others: Vec::new(),
            opening: examples(window * GUIDED_EXAMPLE_EIGHTHS / 8),
            setting: EXAMPLES_END.into(),
            paths: workspace.paths.clone(),
            listing_tokens: text::tokens(&Listing::of(&workspace.paths, &[]).text()),
        };
        let mut more = Vec::from_iter(guide.has_verb("web").then(|| WEB.to_owned()));
        for tool in tools.iter().filter(|tool| verbs::lacks_verb(tool)) {
            let (name, about) = (&tool.name, &tool.description);
            more.push(format!(
                "{name}(arguments): {about} {}",
                tool.parameters.get()
            ));
            guide.others.push(name.clone());
        }
        if !more.is_empty() {
            guide.setting += &format!("\n\nMore actions:\n{}", more.join("\n"));
        }

        // The bundled skills are beyond so small a model, and draw it away from the plain actions.
        let skills = prompt::offered(workspace).filter(|skill| skill.source != "bundled");
        let skills: Vec<_> = skills.collect();
        // The workspace's shares are of what the examples leave.
        let room = window.saturating_sub(guide.tokens());
        let mut prompt = prompt::with_skills(workspace, room, guide.has_verb("read"), &skills);
        for (name, text) in std::mem::take(&mut prompt.parts) {
            // An unchanged starter file asks for notes, and the model would then take every message for one.
            let is_starter = |(own, starter): &(&str, &str)| {
                *own == name && workspace.text_of(name) == starter.trim()
            };
            if name != "base" && !STARTERS.iter().any(is_starter) {
                guide.setting += &format!("\n\n{text}");
            }
        }
        prompt.parts.push(("base", INSTRUCTIONS.trim_end().into()));
        guide.opening.extend([guide.setting.clone(), READY.into()]);
        (guide, prompt)
    }

    pub fn has_verb(&self, name: &str) -> bool {
        self.verbs.iter().any(|verb| verb.name == name)
    }

    /// The tokens of `opening`, with the list of files.
    pub fn tokens(&self) -> usize {
        let messages = self.opening.iter().map(|text| message_tokens(text));
        messages.sum::<usize>() + self.listing_tokens
    }

    /// The opening, and then `conversation` as actions.
    pub fn turns<'a>(&'a self, listing: &Listing, conversation: &[Turn<'a>]) -> Vec<Turn<'a>> {
        let mut turns = Vec::new();
        for pair in self.opening.chunks_exact(2) {
            let files = if pair[1] == READY {
                listing.text()
            } else {
                String::new()
            };
            turns.push(render::message(
                format!("{}\n\n{files}", pair[0]).trim_end().to_owned(),
            ));
            turns.push(render::reply(pair[1].clone()));
        }
        // With a shell, the model can ask for the time when it needs it.
        turns.extend(render::render(conversation, !self.has_verb("shell")));
        turns
    }
}

/// The messages of the examples that fit in `budget`.
fn examples(mut budget: usize) -> Vec<String> {
    let mut messages = Vec::new();
    for example in EXAMPLES.split("\n\n") {
        let cost: usize = example.lines().map(message_tokens).sum();
        let Some(left) = budget.checked_sub(cost) else {
            continue;
        };
        budget = left;
        for (at, line) in example.lines().enumerate() {
            // In a reply, `\n` is JSON's own.
            let is_reply = at % 2 == 1;
            messages.push(if is_reply {
                line.to_owned()
            } else {
                line.replace("\\n", "\n")
            });
        }
    }
    messages
}

fn message_tokens(message: &str) -> usize {
    text::tokens(message) + FRAME_TOKENS
}
