//! What a built-in tool is. Each is one value beside its code, and one line in `offer::TOOLS`.

use serde_json::value::RawValue;

use super::arguments::Arguments;
use super::context::Context;
use super::gate::Action;
use super::outcome::Fault;
use crate::base::message::ToolSpec;
use crate::config::Agent;
use crate::confine::grant::{Grant, Right};

/// Every byte of the name, `about` and `schema` is paid for in every request.
pub struct Tool {
    pub name: &'static str,
    pub about: &'static str,
    /// JSON Schema. It is text, since small models do better when the properties keep their order.
    pub schema: &'static str,
    /// It has no default, so that a new tool reaches nobody by accident.
    pub needs: Right,
    /// Reads the arguments, and does nothing yet.
    pub parse: fn(Arguments, &Context) -> Result<Action, Fault>,
}

impl Tool {
    pub fn spec(&self) -> ToolSpec {
        let parameters =
            RawValue::from_string(self.schema.to_owned()).expect("a built-in schema is JSON");
        ToolSpec {
            name: self.name.to_owned(),
            description: self.about.to_owned(),
            parameters,
        }
    }

    /// Whether a conversation with this grant may use it.
    pub fn is_open(&self, grant: &Grant, agent: &Agent) -> bool {
        grant.allows(self.needs) && !agent.deny_tools.iter().any(|denied| denied == self.name)
    }
}
