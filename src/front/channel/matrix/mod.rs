//! Matrix, by long polling of `/sync`, in rooms without encryption.

mod api;
mod bot;
pub mod content;
mod incoming;
mod rooms;
mod send;
mod settings;
mod sync;

pub use bot::SERVICE;
