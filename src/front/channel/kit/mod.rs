//! What the services have in common below the seam.

pub mod bookmark;
pub mod markup;
pub mod rest;
pub mod section;
#[cfg(feature = "websocket")]
pub mod socket;
pub mod typing;
pub mod words;
