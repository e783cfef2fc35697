use std::time::Duration;

use peacrab::limits::KIB;

/// One converter. Then it is killed.
pub const CONVERTER_WAIT: Duration = Duration::from_secs(60);
/// What goes into the message that a document came with, less in a small window. The model can read on.
pub const DOCUMENT_SHOWN_BYTES: usize = 8 * KIB;
/// A page with no more text than this may be a scan with a stamp on it.
pub const STAMP_BYTES: usize = 40;
/// The list of pages that have no text. The rest is cut.
pub const LISTED_PAGES_BYTES: usize = 200;
