//! `peacrab skills add` and `remove`: the skills in the home. Nothing of a skill is run.

mod command;
mod package;
mod source;

pub use command::{add, remove};
