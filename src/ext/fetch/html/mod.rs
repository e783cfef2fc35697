//! The readable text of an HTML page, in one pass, with Markdown's marks where layout carries meaning.

pub mod entities;
pub mod layout;
pub mod list;
pub mod role;
pub mod table;
pub mod tokens;
pub mod walk;

pub use entities::decode as decode_entities;

/// `resolve` makes a link absolute.
pub fn to_text(html: &str, resolve: &dyn Fn(&str) -> String) -> String {
    walk::Walker::new(html, resolve).run()
}
