//! What is stored only to say later what happened: prompts, the transcripts of scheduled runs, and tokens spent.

pub mod kept;
pub mod spending;
