//! `preprocess`: the first rule that matches a message decides.

use peacrab::agent::Verdict;

use super::settings::{Rule, RuleAction};

pub fn apply(rules: &[Rule], channel: &str, text: String) -> Verdict {
    let is_for_channel = |rule: &&Rule| {
        rule.channel
            .as_ref()
            .is_none_or(|name| name.eq_ignore_ascii_case(channel))
    };
    for rule in rules.iter().filter(is_for_channel) {
        let new = rule.text.as_deref().unwrap_or("");
        let replaced = match (&rule.prefix, &rule.contains, &rule.equals) {
            (Some(prefix), ..) => text.strip_prefix(prefix).map(|rest| format!("{new}{rest}")),
            (_, Some(part), _) => text.contains(part).then(|| text.replacen(part, new, 1000)),
            (.., whole) => (whole.as_ref() == Some(&text)).then(|| new.to_owned()),
        };
        match (replaced, rule.action) {
            (None, _) => {}
            (_, RuleAction::Drop) => return Verdict::Drop,
            (_, RuleAction::Reply) => return Verdict::Reply(new.to_owned()),
            (Some(replaced), RuleAction::Replace) => return Verdict::Pass(replaced),
        }
    }
    Verdict::Pass(text)
}
