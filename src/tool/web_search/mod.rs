//! `web_search`, through the providers that the config names.

mod providers;
mod tool;

pub use providers::ask;
pub use tool::TOOL;
