//! The tool: each provider in turn, until one has results.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use peacrab::agent::tool::{
    Action, Arguments, Context, Effect, Outcome, RetryAdvice, Tool, ToolError, stopped, tool_error,
};
use peacrab::base::{AS_DATA, FetchedPage, mask, text};
use peacrab::sandbox::Approver;
use peacrab::sandbox::{Permit, Right};
use serde::Deserialize;
use serde_json::json;

use super::limits::{MOST_WEB_RESULTS, WEB_QUERY_CHARS, WEB_RESULTS};
use super::providers::{self, FRESHNESS, SearchResult};
use super::settings::engines_of;

pub const TOOL: Tool = Tool {
    name: "web_search",
    about: |_| "Search the web.".into(),
    schema: r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#,
    unlisted: || {
        json!({"properties": {
            "query": {"aka": ["q"]}, "freshness": {"type": "string", "enum": FRESHNESS},
            "count": {"type": "integer", "minimum": 1, "maximum": MOST_WEB_RESULTS, "aka": ["maxResults", "limit"]},
        }})
    },
    needs: Right::Web,
    effect: Effect::None,
    is_useful: |config, agent, _| !engines_of(config, &agent.network).is_empty(),
    parse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchArguments {
    query: String,
    count: Option<usize>,
    freshness: Option<String>,
}

fn parse(arguments: Arguments, _: &Context) -> Result<Action, ToolError> {
    let SearchArguments {
        query,
        count,
        freshness,
    } = arguments.read()?;
    if query.trim().is_empty() || query.chars().count() > WEB_QUERY_CHARS {
        return Err(tool_error(
            format!("`query` must have 1 to {WEB_QUERY_CHARS} characters"),
            "Search for a few words.",
        ));
    }
    let freshness = FRESHNESS
        .iter()
        .position(|name| Some(*name) == freshness.as_deref());
    // A secret that the model has come by must not be sent out.
    let query = mask(query.trim());
    Ok(Action::with_permit(move |context, permit| {
        search(
            context,
            permit,
            &query,
            count.unwrap_or(WEB_RESULTS),
            freshness,
        )
    }))
}

fn search(
    context: &Context,
    permit: &Permit,
    query: &str,
    count: usize,
    freshness: Option<usize>,
) -> Result<Outcome, ToolError> {
    let mut problems = Vec::new();
    let engines = engines_of(context.config, permit.web()?.network());
    for &engine in &engines {
        let (own, query) = (engine.clone(), query.to_owned());
        context.call.audit(
            "host",
            &peacrab::base::net::host(engine.url()).unwrap_or_default(),
        );
        match context
            .cancel
            .detach(move || providers::ask(&own, &query, count, freshness))
            .map_err(|_| stopped())?
        {
            Ok(links) if links.is_empty() => {}
            Ok(links) => {
                let mut outcome = show(context, &links, &problems);
                (outcome.details.outside, outcome.details.page) =
                    (true, Some(FetchedPage::default()));
                return Ok(outcome);
            }
            Err(problem) => problems.push(problem),
        }
    }
    if problems.len() == engines.len() {
        let hint = "Nothing was searched, so do not say that there are no results. Tell the user.";
        return Err(tool_error(problems.join("; "), hint).with(RetryAdvice::Later));
    }
    Ok(show(context, &[], &problems))
}

/// `problems` are those of the providers that were passed over.
fn show(context: &Context, links: &[SearchResult], problems: &[String]) -> Outcome {
    let describe = |(number, link): (usize, &SearchResult)| {
        format!("{number}. {}\n{}\n{}", link.title, link.url, link.snippet)
            .trim_end()
            .to_owned()
    };
    let mut lines = vec![if links.is_empty() {
        "Nothing was found. Try other words.".into()
    } else {
        format!("[Results from the web. {AS_DATA}")
    }];
    lines.extend((1..).zip(links).map(describe));
    lines.extend(
        problems
            .iter()
            .map(|problem| format!("[Passed over: {problem}.]")),
    );
    let summary = problems
        .iter()
        .fold(text::count(links.len(), "result"), |summary, problem| {
            format!("{summary}; {problem}")
        });
    context.say(&lines.join("\n"), summary)
}
