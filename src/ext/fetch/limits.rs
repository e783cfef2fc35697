use std::time::Duration;

/// A line of a page that is given in parts. Then it is broken.
pub const PAGE_LINE_BYTES: usize = 1000;
/// The links that one run follows unasked, to one site and in all. Then it asks.
pub const LINKS_OF_A_SITE: usize = 8;
pub const LINKS: usize = 24;
pub const FETCH_WAIT: Duration = Duration::from_secs(30);
/// What links, indentation and spanned cells may add to a short page. On a long one they may bring
/// the text to twice the page's size. Then they are left out, and the text says so.
pub const HTML_SPARE_BYTES: usize = 4096;
/// Deeper nesting is not indented further.
pub const HTML_INDENT_BYTES: usize = 40;
/// Columns in which spans are followed.
pub const HTML_SPANNED_COLUMNS: usize = 256;
/// A longer cell is taken for part of the page's layout, and goes on in lines of its own.
pub const HTML_CELL_BYTES: usize = 2000;
/// Open elements, which bounds the work for each tag. Then one is ended early.
pub const HTML_DEPTH: usize = 256;
/// A link with a longer address keeps only its words.
pub const HTML_LINK_BYTES: usize = 2000;
