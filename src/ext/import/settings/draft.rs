//! The config that is being made. It is valid at every step, since each part is tried as it is added.

use std::path::Path;

use peacrab::base::Result;
use peacrab::config::Config;
use serde_json::{Value, json};

use crate::ext::import::report::Report;

pub struct Draft {
    pub json: Value,
    /// `json`, parsed.
    pub config: Config,
    pub report: Report,
}

impl Draft {
    pub fn new(home: &Path) -> Result<Draft> {
        Ok(Draft {
            json: json!({}),
            config: Config::parse("", home)?,
            report: Report::default(),
        })
    }

    /// Sets the key at `path`, with its null fields left out. If the config would then be wrong,
    /// it stays as it was, and the error says why.
    pub fn put(&mut self, path: &[&str], mut value: Value) -> Result<(), String> {
        prune(&mut value);
        let mut json = self.json.clone();
        *path.iter().fold(&mut json, |json, key| &mut json[key]) = value;
        match Config::parse(&json.to_string(), &self.config.home) {
            Ok(config) => (self.json, self.config) = (json, config),
            // The error's file and line are removed, since there is no such file yet.
            Err(error) => {
                let problem = error.message.split_once(", line 1, ");
                return Err(problem.map_or(&*error.message, |(_, rest)| rest).into());
            }
        }
        Ok(())
    }

    /// Like `put`, and the report says that `what` was imported or why not.
    pub fn try_put(&mut self, what: &str, path: &[&str], value: Result<Value, String>) -> bool {
        let outcome = value.and_then(|value| self.put(path, value));
        match &outcome {
            Ok(()) => self.report.brought(what),
            Err(why) => self.report.left(what, why),
        }
        outcome.is_ok()
    }
}

fn prune(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null() && *field != json!({}));
        fields.values_mut().for_each(prune);
    }
}

/// Null for an empty list, so that the key is left out.
pub fn unless_empty(names: &[String]) -> Value {
    match names {
        [] => Value::Null,
        names => json!(names),
    }
}
