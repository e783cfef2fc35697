//! The home, and its `config.json`.

mod channels;
mod check;
mod explain;
pub mod home;
pub mod jsonc;
mod load;
mod models;
mod paths;
mod schema;
mod slips;
mod zone;

pub use channels::{ChannelConfig, ChannelKind, Peer};
pub use check::check_url;
pub use explain::{Checked, Mistake, lacks_feature, require, unknown};
pub use load::Parts;
pub use models::{Model, NO_MODEL, Quirks};
pub use paths::leads_through;
pub use schema::*;
