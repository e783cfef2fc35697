//! OpenClaw's variables. Those in its files are written out, since peacrab reads no `.env`.
//! Any other stays `${NAME}`, so that a key which was kept off the disk remains so.
//!
//! What this gives is in the syntax of our config, where `$${` is a literal `${`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use peacrab::base::{masks, variable};
use peacrab::config::Strings;
use serde_json::Value;

pub struct Variables {
    values: Strings,
    used: RefCell<BTreeSet<String>>,
}

impl Variables {
    /// `.env` wins over the config's `env`.
    pub fn new(dotenv: &str, block: &Value) -> Variables {
        let mut values = Strings::new();
        for fields in [block, &block["vars"]] {
            for (name, value) in fields.as_object().into_iter().flatten() {
                values.extend(value.as_str().map(|value| (name.clone(), value.to_owned())));
            }
        }
        let mut rest = dotenv;
        while !rest.is_empty() {
            let assigned;
            (assigned, rest) = assignment(rest);
            values.extend(assigned);
        }
        values.retain(|_, value| !value.trim().is_empty());
        for (name, value) in &values {
            masks::register_if_named_so(name, value);
            masks::register_within(name, value);
        }
        Variables {
            values,
            used: RefCell::default(),
        }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.used.borrow_mut().insert(name.to_owned());
        self.values.get(name).map(|value| escape(value))
    }

    /// The names that nothing has asked for.
    pub fn unused(&self) -> Vec<String> {
        let used = self.used.borrow();
        self.values
            .keys()
            .filter(|name| !used.contains(*name))
            .cloned()
            .collect()
    }

    /// From the files, or else as a reference if this shell has it.
    pub fn anywhere(&self, name: &str) -> Option<String> {
        self.get(name)
            .or_else(|| variable(name).map(|_| format!("${{{name}}}")))
    }

    pub fn fill_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = expand(text, "$${", &|name| self.get(name)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.fill_in(item)),
            _ => {}
        }
    }
}

pub fn escape(literal: &str) -> String {
    literal.replace("${", "$${")
}

/// For a text that is used now, and not written into the config.
pub fn literal(text: &str) -> String {
    expand(text, "${", &variable)
}

pub fn is_variable_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_allowed)
}

/// `plain` is how a `${` that names no variable is written in the result.
fn expand(text: &str, plain: &str, value_of: &dyn Fn(&str) -> Option<String>) -> String {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let escaped = before.strip_suffix('$');
        done += escaped.unwrap_or(before);
        rest = after;
        match after.split_once('}') {
            Some((name, after)) if escaped.is_none() && is_variable_name(name) => {
                done += &value_of(name).unwrap_or(format!("${{{name}}}"));
                rest = after;
            }
            _ => done += plain,
        }
    }
    done + rest
}

/// The first line of a `.env`, or its first few if a quoted value goes on; and what follows.
pub fn assignment(text: &str) -> (Option<(String, String)>, &str) {
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    let (Some(at), false) = (line.find('='), line.trim_start().starts_with('#')) else {
        return (None, rest);
    };
    let (name, after) = text.split_at(at);
    let name = name.trim().trim_start_matches("export ").trim().to_owned();
    let value = after.split_at(1).1.trim_start_matches([' ', '\t']);
    for quote in ['"', '\'', '`'] {
        if let Some((inner, after)) = value.strip_prefix(quote).and_then(|v| v.split_once(quote)) {
            let inner = match quote {
                '"' => inner.replace("\\n", "\n"),
                _ => inner.to_owned(),
            };
            let rest = after.split_once('\n').map_or("", |(_, rest)| rest);
            return (Some((name, inner)), rest);
        }
    }
    let value = value.split(['\n', '#']).next().unwrap_or("");
    (Some((name, value.trim().to_owned())), rest)
}
