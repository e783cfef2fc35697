//! The config that is being made. It is valid at every step, since each part is tried as it is added.

use std::path::Path;

use peacrab::base::Result;
use peacrab::config::Config;
use serde_json::{Value, json};

use crate::ext::import::report::ImportReport;

pub struct ConfigDraft {
    pub json: Value,
    /// What `json` means.
    pub config: Config,
    pub report: ImportReport,
}

impl ConfigDraft {
    pub fn new(home: &Path) -> Result<ConfigDraft> {
        Ok(ConfigDraft {
            json: json!({}),
            config: Config::parse("", home)?,
            report: ImportReport::default(),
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
            // The file and its line would mislead, since there is none yet.
            Err(error) => {
                let problem = error.message.split_once(", line 1, ");
                return Err(problem.map_or(&*error.message, |(_, rest)| rest).into());
            }
        }
        Ok(())
    }

    /// The same, and the report says that `what` came over or why not.
    pub fn offer(&mut self, what: &str, path: &[&str], value: Result<Value, String>) -> bool {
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
