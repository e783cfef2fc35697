//! The home, and its `config.json`.

mod check;
mod explain;
pub mod home;
mod identity;
pub mod jsonc;
mod load;
mod models;
mod paths;
mod schema;
pub mod secrets;
mod section;
mod typos;
mod zone;

pub use check::{check_headers, check_url, passes};
pub use explain::{Checked, ConfigError, require, unknown};
pub use home::Holder;
pub(crate) use home::Lock;
pub(crate) use identity::identities;
pub use identity::{Identity, Profile, not_served};
pub use models::{Model, NO_MODEL, Quirks};
pub(crate) use paths::leads_through;
pub use schema::*;
pub use section::{Document, PerModel, Section};
pub use zone::{listed_zone, zone_name};
