//! The filter before every output.

#[allow(clippy::duplicate_mod, reason = "each folder's tests are private")]
#[path = "../../../tests/support/mod.rs"]
mod support;

use self::support::replies::SILENT_CASES;
use super::filter::Filter;

#[test]
fn silent_tokens_vanish_wherever_the_text_is_split() {
    for (written, shown, reasoning) in SILENT_CASES {
        for (at, _) in written.char_indices() {
            let (mut filter, (start, end)) = (Filter::with_tools(Vec::new()), written.split_at(at));
            filter.push(start);
            assert!(
                shown.starts_with(&filter.text),
                "{written:?} leaked {:?}",
                filter.text
            );
            filter.push(end);
            filter.finish();
            assert_eq!(
                (filter.text.as_str(), filter.reasoning.as_str()),
                (shown, reasoning),
                "{written:?}"
            );
        }
    }
}
