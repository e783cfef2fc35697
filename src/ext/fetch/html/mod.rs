//! The readable text of an HTML page, in one pass, with Markdown's marks where layout carries meaning.

mod entities;
mod layout;
mod list;
mod role;
mod table;
mod tokens;
mod walk;

pub use entities::decode as decode_entities;

/// `resolve` makes a link absolute.
pub fn to_text(html: &str, resolve: &dyn Fn(&str) -> String) -> String {
    walk::Walker::new(html, resolve).run()
}
