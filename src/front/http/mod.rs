//! The HTTP API. A request passes the door, then tiny_http, then `routes`.

mod bearers;
pub mod door;
mod events;
mod everything;
pub mod framing;
mod inner;
mod jobs;
mod openai;
pub mod openai_schema;
mod openai_shape;
#[cfg(feature = "web")]
mod page;
mod people;
mod processes;
mod public;
pub mod request;
mod response;
pub mod routes;
mod runs;
pub mod search;
mod sessions;
mod status;
#[cfg(feature = "trace")]
mod trace;
#[cfg(feature = "webhooks")]
pub mod webhooks;

pub use bearers::Bearers;
pub use request::HttpRequest;
pub use response::{Body, Response};
