//! `POST /v1/webhooks/{name}`: an event from another program, which becomes a run.

mod allowance;
mod call;
pub mod proof;

pub use call::receive;
pub use proof::admit;
