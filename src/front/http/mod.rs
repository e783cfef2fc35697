//! The HTTP API. A request passes the door, then tiny_http on a private socket, then `routes`.

mod bearers;
pub mod door;
mod events;
pub mod framing;
mod inner;
mod jobs;
mod openai;
mod openai_schema;
mod openai_shape;
mod people;
mod processes;
mod public;
mod request;
mod response;
pub mod routes;
mod runs;
pub mod search;
mod status;
#[cfg(feature = "webhooks")]
mod webhooks;

pub use bearers::Bearers;
pub use request::HttpRequest;
pub use response::{Body, Response};
