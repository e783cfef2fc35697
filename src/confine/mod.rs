//! What a run may do, and what holds it to that. An auditor reads this first, beside
//! docs/security.md.

pub mod cell;
pub mod child;
pub mod fence;
pub mod grant;
pub mod quarters;
pub mod sandbox;
pub mod secrets;
mod stand_in;
pub mod way_back;
