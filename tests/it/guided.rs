//! The guided tool style.

#[cfg(not(feature = "guided"))]
#[test]
fn a_build_without_it_says_how_to_get_it() {
    use crate::harness::*;
    let home = Home::new();
    home.configure(json!({"providers": {"ollama": {"toolStyle": "guided"}}}));
    has(home.cli(&["skills"]).err, "--features guided");
}

#[cfg(feature = "guided")]
pub mod actions;
#[cfg(feature = "guided")]
mod choice;
#[cfg(feature = "guided")]
mod confirmations;
#[cfg(feature = "guided")]
mod corrections;
#[cfg(feature = "guided")]
mod guards;
#[cfg(feature = "guided")]
mod objections;
#[cfg(feature = "guided")]
mod sources;
#[cfg(feature = "guided")]
mod wishes;
