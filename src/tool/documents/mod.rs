//! Documents that are not text. A confined program makes text of one; failing that, a PDF can go to the model.

mod convert;
mod reading;

pub use reading::{Document, Rendering, kind_of, render};
