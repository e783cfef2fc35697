//! The HTTP API. A request passes `guard`, then tiny_http, then `app` and `routes`.

pub mod app;
pub mod backend;
pub mod events;
pub mod framing;
pub mod guard;
pub mod request;
pub mod response;
pub mod route;
pub mod routes;
pub mod runs;
pub mod server;
pub mod uploads;

pub use app::HttpApp;
pub use events::{NDJSON, SSE};
pub use request::HttpRequest;
pub use response::{Body, Emit, Response};
pub use route::{Access, ErrorShape, OpenRoute, Proof, Route, RouteCall};
pub use server::Server;
pub use uploads::{Image, Upload};
