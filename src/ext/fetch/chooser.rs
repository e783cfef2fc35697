//! Who chose an address. One that a person typed, or that stood in a page or a search's results, carries
//! nothing of the model's, and needs no question. This is part of the trusted base.

#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::BTreeSet;

use peacrab::agent::tool::Context;
use peacrab::agent::transcript::Item;
use peacrab::base::{Block, Call, FetchedPage, Message, net, text_of, typed_words};
use peacrab::sandbox::{Chooser, Permit, Scope};
use serde_json::Value;

use super::limits::{LINKS, LINKS_OF_A_SITE};

/// Whether `text` has exactly this address, and not a longer one that begins or ends with it.
fn has_address(text: &str, url: &str) -> bool {
    let ends = |c: char| {
        c.is_whitespace() || "<>\"#|`".contains(c) || !c.is_ascii() && !c.is_alphanumeric()
    };
    text.match_indices(url).any(|(at, _)| {
        let (before, after) = (text.split_at(at).0, text.split_at(at + url.len()).1);
        let starts =
            !before.ends_with(|c: char| c.is_ascii_alphanumeric() || "/.-_@=%?&".contains(c));
        // A sentence or a Markdown link may close right after it.
        let rest = after.trim_start_matches(['.', ',', ';', ':', '!', '?', '\'', '*']);
        starts
            && (rest.is_empty()
                || rest.starts_with(ends)
                || rest.starts_with([')', ']'])
                || rest.starts_with(|c: char| c >= '\u{2e80}'))
    })
}

/// How an address may have been written: people leave out the scheme, and the slash after a host.
fn spellings(url: &str) -> BTreeSet<&str> {
    let url = url.split('#').next().unwrap_or(url);
    let bare = url.split_once("://").map_or(url, |(_, rest)| rest);
    let mut all = BTreeSet::from([url, bare]);
    if bare
        .strip_suffix('/')
        .is_some_and(|host| !host.contains('/'))
    {
        all.extend([url, bare].iter().filter_map(|own| own.strip_suffix('/')));
    }
    // A word such as "router" is no address.
    all.retain(|own| own.contains(['.', ':']));
    all
}

/// The last two labels of a host, since whoever has a domain has all that are below it.
fn site_of(url: &str) -> String {
    let host = net::host(url).unwrap_or_default();
    let labels: Vec<_> = host
        .rsplit('.')
        .take(if host.parse::<std::net::IpAddr>().is_ok() {
            4
        } else {
            2
        })
        .collect();
    labels.join(".")
}

/// The pages that this run has fetched, less those that a person named. A page that is read in parts counts once.
fn followed(messages: &[Item], run_id: &str) -> Vec<String> {
    let is_start =
        |item: &Item| matches!(&item.message, Message::User(user) if user.run_id == run_id);
    let own = messages
        .iter()
        .skip(messages.iter().rposition(is_start).unwrap_or(0));
    let calls = own
        .flat_map(|item| item.message.content())
        .filter_map(Block::as_call);
    let answered = |id: &str| {
        messages.iter().rev().any(|item| matches!(&item.message, Message::ToolResult(result) if result.tool_call_id == id))
    };
    let urls = calls
        .filter(|call| answered(&call.id))
        .flat_map(|call| addresses_in(&call.arguments));
    let mut urls: Vec<_> = urls.filter(|url| !is_typed(messages, url)).collect();
    urls.dedup();
    urls
}

/// The arguments of a call that are addresses.
pub fn addresses_in(arguments: &Value) -> Vec<String> {
    let mut found = Vec::new();
    let mut waiting = vec![("", arguments)];
    while let Some((name, value)) = waiting.pop() {
        match value {
            Value::Object(fields) => {
                waiting.extend(fields.iter().map(|(name, value)| (name.as_str(), value)))
            }
            Value::Array(items) => waiting.extend(items.iter().map(|item| (name, item))),
            Value::String(text) => {
                let (text, name) = (text.trim(), name.to_lowercase());
                let has_scheme = ["http://", "https://"]
                    .iter()
                    .any(|scheme| text.to_lowercase().starts_with(scheme));
                let is_named_so = (name.contains("url") || name == "uri")
                    && !text.contains("://")
                    && text.contains('.');
                found.extend((has_scheme || is_named_so).then(|| with_scheme(text)));
            }
            _ => {}
        }
    }
    found
}

pub fn with_scheme(url: &str) -> String {
    if url.contains("://") {
        url.to_owned()
    } else {
        format!("https://{url}")
    }
}

fn is_typed(messages: &[Item], url: &str) -> bool {
    let mut typed = messages
        .iter()
        .filter_map(|item| typed_words(&item.message));
    typed.any(|text| spellings(url).iter().any(|own| has_address(text, own)))
}

/// The page in which `url` first stood, unless it may be an echo of what a model has written.
fn linking_page<'a>(context: &'a Context, permit: &Permit, url: &str) -> Option<&'a FetchedPage> {
    let spellings: Vec<_> = spellings(url)
        .into_iter()
        .filter(|own| own.contains("://"))
        .collect();
    let bare = url.split_once("://").map_or(url, |(_, rest)| rest);
    let has_it = |text: &str| spellings.iter().any(|own| has_address(text, own));
    let mut is_models = false;
    context
        .messages
        .iter()
        .find_map(|item| match &item.message {
            Message::Assistant(reply) => {
                let decoded = |call: &Call| {
                    percent_encoding::percent_decode_str(&call.arguments.to_string())
                        .decode_utf8_lossy()
                        .into_owned()
                };
                // A search for a site's name may well find its front page.
                is_models |= bare.trim_end_matches('/').contains(['/', '?'])
                    && reply.calls().any(|call| decoded(call).contains(bare));
                None
            }
            Message::ToolResult(result) if !is_models => result
                .details
                .page
                .as_ref()
                .filter(|page| !page.is_models || is_same_server(&page.url, url))
                .filter(|page| {
                    let whole = || permit.read_stored(&context.toolbox.store, page.whole.as_ref()?);
                    has_it(&text_of(&result.content)) || whole().is_some_and(|text| has_it(&text))
                }),
            _ => None,
        })
}

/// `url` has a scheme.
pub fn chooser_of(context: &Context, permit: &Permit, url: &str) -> Chooser {
    // In a group, anyone may have typed it.
    let is_owner = context.grant.caller.is_owner() && context.grant.scope() == Scope::Private;
    if is_typed(&context.messages, url) {
        return if is_owner {
            Chooser::Owner
        } else {
            Chooser::Other
        };
    }
    let Some(page) = linking_page(context, permit, url) else {
        return Chooser::Model;
    };
    // Which links it follows can spell a secret.
    let mut followed = followed(&context.messages, context.run_id);
    followed.pop_if(|last| last == url);
    if followed.len() >= LINKS
        || followed
            .iter()
            .filter(|own| site_of(own) == site_of(url))
            .count()
            >= LINKS_OF_A_SITE
    {
        return Chooser::Model;
    }
    if is_owner && is_same_server(&page.url, url) {
        Chooser::Owner
    } else {
        Chooser::Other
    }
}

pub fn is_same_server(one: &str, other: &str) -> bool {
    net::host(one).is_some()
        && (net::host(one), net::port(one)) == (net::host(other), net::port(other))
}
