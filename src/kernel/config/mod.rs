//! The home, and its `config.json`.

pub mod check;
pub mod explain;
pub mod home;
pub mod identity;
pub mod jsonc;
pub mod load;
pub mod models;
pub mod paths;
pub mod schema;
pub mod section;
pub mod typos;
pub mod zone;

pub use check::{check_headers, check_url, passes};
pub use explain::{Checked, ConfigError, require, unknown};
pub use home::{Holder, Lock};
pub use identity::{Identity, Profile, identities, not_served};
pub use models::{Model, NO_MODEL, Quirks};
pub use paths::leads_through;
pub use schema::*;
pub use section::{Document, PerModel, Section};
pub use zone::listed_zone;
