//! The guided tool style, for models too small to call tools well. They get a list of flat actions,
//! worked examples, and a schema that each reply must fit. Only the request differs: an action
//! becomes an ordinary call before it is stored, and stored calls are retold as actions.

mod guide;
mod menu;
mod reader;
mod retell;
mod schema;
mod step;
mod trail;
mod verbs;
pub mod when;

pub use guide::Guide;
pub use reader::ActionReader;
pub use step::Guidance;
