//! What a tool is.

use serde_json::Value;
use serde_json::value::RawValue;

use super::action::Action;
use super::arguments::Arguments;
use super::context::Context;
use super::outcome::ToolError;
use crate::base::{ToolSpec, mask};
use crate::config::{Agent, Config};
use crate::extension::Row;
use crate::sandbox::{Grant, Right};

/// Every byte of the name, `about` and `schema` is paid for in every request.
pub struct Tool {
    pub name: &'static str,
    /// It depends on the agent's config alone, so that the start of a request stays the same.
    pub about: fn(&Agent) -> String,
    /// JSON Schema. It is text, since small models do better when the properties keep their order.
    pub schema: &'static str,
    /// Laid over `schema` when a call is checked: other names, and arguments that only skills use.
    pub unlisted: fn() -> Value,
    /// It has no default, so that a new tool reaches nobody by accident.
    pub needs: Right,
    pub effect: Effect,
    /// Whether it is of any use to a conversation that has that right.
    pub is_useful: fn(&Config, &Agent, &Grant) -> bool,
    /// Reads the arguments, and does nothing yet.
    pub parse: fn(Arguments, &Context) -> Result<Action, ToolError>,
}

impl Row for Tool {}

/// What a call can do to the workspace's files.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    /// It changes the file that it names, after `Hook::before_write`.
    WritesPath,
    /// Likewise, for the memory.
    WritesMemory,
    /// It lets another program act, which could change anything.
    Any,
    /// It deals with a program that is running already, which could change anything meanwhile.
    Concurrent,
}

impl Tool {
    pub fn spec(&self, agent: &Agent) -> ToolSpec {
        let parameters =
            RawValue::from_string(self.schema.to_owned()).expect("a built-in schema is JSON");
        ToolSpec {
            name: self.name.to_owned(),
            description: mask(&(self.about)(agent)),
            parameters,
            is_external: false,
        }
    }

    /// Whether a conversation with this grant may use it.
    pub fn is_open(&self, grant: &Grant, agent: &Agent) -> bool {
        // Without `exec` there is no process to look after.
        let is_denied = |denied: &String| {
            denied == self.name || (denied == "exec" && self.needs == Right::Exec)
        };
        grant.allows(self.needs) && !agent.deny_tools.iter().any(is_denied)
    }
}

pub(crate) fn overlay(schema: &mut Value, more: Value) {
    match more {
        Value::Object(fields) => fields
            .into_iter()
            .for_each(|(key, value)| overlay(&mut schema[key], value)),
        other => *schema = other,
    }
}
