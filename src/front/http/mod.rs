//! The HTTP API. A request passes `guard`, then tiny_http, then `app` and `routes`.

pub mod app;
mod backend;
mod bearers;
mod events;
mod everything;
pub mod framing;
mod guard;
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
pub mod server;
mod sessions;
mod status;
#[cfg(feature = "trace")]
mod trace;
#[cfg(feature = "webhooks")]
pub mod webhooks;

pub use bearers::Bearers;
pub use request::HttpRequest;
pub use response::{Body, Response};
