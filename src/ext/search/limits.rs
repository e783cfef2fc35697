use std::time::Duration;

// `web_search`.
pub const WEB_RESULTS: usize = 5;
pub const MOST_WEB_RESULTS: usize = 10;
/// A query, which is then refused; and a result's text, which is then cut.
pub const WEB_QUERY_CHARS: usize = 400;
pub const WEB_SNIPPET_BYTES: usize = 300;
/// One provider. Then the next is tried.
pub const WEB_SEARCH_WAIT: Duration = Duration::from_secs(15);
