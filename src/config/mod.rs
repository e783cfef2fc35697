//! The home, and its `config.json`.

mod audience;
mod channels;
mod check;
mod engine;
mod explain;
pub mod home;
pub mod jsonc;
mod load;
mod models;
mod network;
mod paths;
mod people;
mod person;
mod roster;
mod schema;
mod search;
mod slips;
mod targets;
mod zone;

pub use channels::{ChannelConfig, ChannelKind, Peer};
pub use check::{check_room_for_people, check_url};
pub use engine::{Engine, EngineKind};
pub use explain::{Checked, Mistake, lacks_feature, require, unknown};
pub use load::Parts;
pub use models::{Model, NO_MODEL, Quirks};
pub use network::{Network, is_among};
pub use paths::leads_through;
pub use person::{Person, Right, Role, session_prefix};
pub use roster::{PairingCode, ROSTER_FILE, Roster};
pub use schema::*;
pub use zone::listed_zone;
