//! How a message says who wrote it, and whom it quotes. A name that its bearer chose is only text.

use crate::base::{mask, text};
use crate::config::Config;
use crate::queue::Quote;
use crate::sandbox::{Principal, Scope};

/// Without the marks by which it could close its line, or claim a role.
fn plain(name: &str) -> String {
    let name = text::preview(&text::normalise(name), 64);
    mask(&name.replace(['[', ']', '(', ')'], ""))
}

/// What follows the time after a message. In private, the system prompt names a person, unless they are known only by an id.
pub fn signature(
    config: &Config,
    caller: &Principal,
    is_chat: bool,
    scope: Scope,
    given: Option<&str>,
) -> Option<String> {
    match (caller, scope) {
        (Principal::Person { name, role }, Scope::Group) => {
            let profile = config.profile(name);
            let known = format!("{} ({})", profile.name, role.name());
            Some(match given.filter(|_| !is_chat || profile.is_unnamed) {
                Some(given) => format!("{}, through {known}", plain(given)),
                None => known,
            })
        }
        (_, Scope::Group) | (Principal::Allowed, _) => given.map(plain),
        (Principal::Person { name, .. }, _) if config.profile(name).is_unnamed => given.map(plain),
        _ => None,
    }
}

/// Together, quotes may be as long as a message. A longer one says that it was cut.
pub fn tidy(quotes: Vec<Quote>, config: &Config) -> Vec<Quote> {
    let share = config.limits.message_bytes / quotes.len().max(1);
    let tidied = quotes.into_iter().map(|quote| Quote {
        source: mask(&quote.source),
        text: text::excerpt(&mask(&text::normalise(&quote.text)), share),
    });
    tidied.filter(|quote| !quote.text.is_empty()).collect()
}
