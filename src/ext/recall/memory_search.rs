//! `memory_search`: the Markdown memory, and the speaker's own past conversations.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use peacrab::agent::tool::{Action, Arguments, Context, Effect, Outcome, Tool, ToolError, stopped};
use peacrab::agent::transcript::paths;
use peacrab::base::{clock, text};
use peacrab::sandbox::Right;
use serde::Deserialize;
use serde_json::json;

use super::limits::{HIT_BYTES, MOST_SEARCH_HITS, SEARCH_HITS};
use super::{Hit, Participant, Recall, SearchResults};

pub const TOOL: Tool = Tool {
    name: "memory_search",
    about: |_| "Search notes and past chats.".into(),
    schema: r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#,
    unlisted: || {
        json!({"properties": {
            "query": {"aka": ["q"]}, "corpus": {"type": "string", "enum": ["all", "memory", "sessions"]},
            "maxResults": {"type": "integer", "minimum": 1, "maximum": MOST_SEARCH_HITS, "aka": ["limit"]},
        }})
    },
    needs: Right::Memory,
    effect: Effect::None,
    is_useful: |_, _, _| true,
    parse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Query {
    query: String,
    max_results: Option<usize>,
    #[serde(default)]
    corpus: String,
}

fn parse(arguments: Arguments, _: &Context) -> Result<Action, ToolError> {
    let query: Query = arguments.read()?;
    Ok(Action::new(move |context| search(context, &query)))
}

fn search(
    context: &Context,
    Query {
        query,
        max_results,
        corpus,
    }: &Query,
) -> Result<Outcome, ToolError> {
    let Context {
        config,
        session,
        grant,
        ..
    } = *context;
    let own = paths::path_of(&config.home, session);
    let mut recall = Recall::new(query, config.zone(), context.cancel)?;
    recall.in_view = Some((&own, context.in_view_since));
    if corpus != "sessions" {
        recall.read_notes(context.workspace);
    }
    if corpus != "memory" {
        let speaker = Participant::asking(config, context.conversation(), grant);
        recall.read_conversations(&config.home, &session.agent, &|key, settings| {
            Participant::of(config, key, settings) == speaker
        });
    }
    context.cancel.check().map_err(|_| stopped())?;
    // In a small window, fewer hits that can be understood are better than more that cannot.
    let wanted = max_results.unwrap_or(SEARCH_HITS.min(context.result_bytes / 400).max(1));
    let bytes = (context.result_bytes / wanted)
        .saturating_sub(100)
        .clamp(100, HIT_BYTES);
    let SearchResults { hits, warnings } = recall.finish(wanted, bytes);
    if hits.iter().any(|hit| hit.is_outside) {
        context.call.note_outside_text();
    }
    let mut found: Vec<_> = hits.iter().map(|hit| describe(context, hit)).collect();
    found.extend(hits.is_empty().then(|| "Nothing in memory matches.".into()));
    found.extend(warnings.iter().map(|warning| format!("[{warning}]")));
    Ok(context.say(&found.join("\n\n"), text::count(hits.len(), "hit")))
}

fn describe(context: &Context, hit: &Hit) -> String {
    let zone = context.config.zone();
    let day = clock::local(hit.at, zone).date().to_string();
    match hit.session_key {
        Some(_) => format!(
            "A conversation, {}\n{}",
            clock::readable(hit.at, zone),
            hit.text
        ),
        None if hit.place.contains(&day) => format!("{}\n{}", hit.place, hit.text),
        None => format!(
            "{}\n{}\n[The file last changed on {day}.]",
            hit.place, hit.text
        ),
    }
}
