//! The HTTP API. A request passes `guard`, then tiny_http, then `app` and `routes`.

mod app;
mod backend;
pub mod events;
pub mod framing;
mod guard;
pub mod request;
mod response;
mod route;
pub mod routes;
pub mod runs;
mod server;
pub mod uploads;

pub(crate) use app::HttpApp;
pub use events::{NDJSON, SSE};
pub use request::HttpRequest;
pub use response::{Body, Emit, Response};
pub use route::{Access, ErrorShape, OpenRoute, Proof, Route, RouteCall};
pub(crate) use server::Server;
pub use uploads::{Image, Upload};
