//! An extension's part of the config: the keys that it claims, and how it reads them.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::explain::{Checked, ConfigError, require};
use super::models::Model;
use super::schema::Config;
use crate::extension::Row;

pub struct Section {
    /// Paths such as `limits.widgets` or `agents.*.colour`. The kernel passes over these.
    pub keys: &'static [&'static str],
    /// Reads the keys, and keeps what they say with `Config::set_section`. It is always called.
    pub read: fn(&Document, &mut Config) -> Checked,
    /// Called once all sections have been read.
    pub check: fn(&mut Config) -> Checked,
}

impl Row for Section {}

/// The config as strict JSON, with its variables filled in.
pub struct Document<'a>(pub(super) &'a str);

/// A value in the document, after the keys that lead to it.
type Member<'a> = (Vec<String>, &'a str);

impl<'a> Document<'a> {
    /// The value at `key`, or the default if there is none.
    pub fn get<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, ConfigError> {
        self.get_or(key, T::default())
    }

    pub fn get_or<T: DeserializeOwned>(&self, key: &str, usual: T) -> Result<T, ConfigError> {
        Ok(self.each(key)?.pop().map_or(usual, |(_, value)| value))
    }

    /// As `get`, for a struct, which serde would also read from a list.
    pub fn object<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, ConfigError> {
        self.refuse_list(key)?;
        self.get(key)
    }

    pub fn refuse_list(&self, key: &str) -> Checked {
        let is_list = self.find(key).iter().any(|(_, json)| json.starts_with('['));
        require(!is_list, format!("{key}[0]"), NOT_A_LIST)
    }

    /// Each value at a path that has a `*`, after the keys that lead to it.
    pub fn each<T: DeserializeOwned>(
        &self,
        pattern: &str,
    ) -> Result<Vec<(Vec<String>, T)>, ConfigError> {
        let read = |(path, json): Member| Ok((path, serde_json::from_str(&self.in_place(json))?));
        self.find(pattern).into_iter().map(read).collect()
    }

    /// A key that a provider may have, and each of its models.
    pub fn per_model<T: DeserializeOwned>(&self, key: &str) -> Result<PerModel<T>, ConfigError> {
        let mut all = self.each(&format!("providers.*.{key}"))?;
        all.extend(self.each(&format!("providers.*.models.*.{key}"))?);
        let set = |(path, value): (Vec<String>, Option<T>)| Some((path.join("."), value?));
        let values = all.into_iter().filter_map(set).collect();
        Ok(PerModel {
            key: key.to_owned(),
            values,
        })
    }

    pub fn find(&self, pattern: &str) -> Vec<Member<'a>> {
        let mut found = vec![(Vec::new(), self.0)];
        for wanted in pattern.split('.').filter(|part| !part.is_empty()) {
            let members = |(path, json): Member<'a>| {
                let all: BTreeMap<String, &RawValue> =
                    serde_json::from_str(json).unwrap_or_default();
                let own = all
                    .into_iter()
                    .filter(|(key, _)| wanted == "*" || key == wanted);
                own.map(move |(key, value)| ([&path[..], &[key]].concat(), value.get()))
            };
            found = found.into_iter().flat_map(members).collect();
        }
        found
    }

    /// A part that `find` gave, after as much blank as stood before it, so that errors name the right line.
    pub fn in_place(&self, part: &str) -> String {
        let before = self.0.bytes().take(self.offset_of(part));
        before
            .map(|byte| char::from(blank(byte)))
            .collect::<String>()
            + part
    }

    fn offset_of(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.0.as_ptr().addr()
    }

    /// The document with these keys blanked out, and all else where it stood.
    pub(super) fn without(&self, patterns: &[&str]) -> String {
        let mut json = self.0.as_bytes().to_vec();
        let is_written = |byte: &u8| !byte.is_ascii_whitespace();
        for (_, value) in patterns.iter().flat_map(|pattern| self.find(pattern)) {
            let mut end = self.offset_of(value) + value.len();
            let mut quotes = (0..self.offset_of(value))
                .rev()
                .filter(|&at| json[at] == b'"');
            let mut start = quotes.nth(1).unwrap_or(0);
            // One comma goes with it: the one after it, or else the one before.
            let next = (end..json.len()).find(|&at| is_written(&json[at]));
            match (json[..start].iter().rposition(is_written), next) {
                (_, Some(at)) if json[at] == b',' => end = at + 1,
                (Some(at), _) if json[at] == b',' => start = at,
                _ => {}
            }
            json[start..end]
                .iter_mut()
                .for_each(|byte| *byte = blank(*byte));
        }
        String::from_utf8_lossy(&json).into_owned()
    }
}

pub(super) const NOT_A_LIST: &str = "found a list, expected an object in { }";

fn blank(byte: u8) -> u8 {
    if byte == b'\n' { byte } else { b' ' }
}

#[derive(Default)]
pub struct PerModel<T> {
    key: String,
    /// By their paths in the config.
    pub values: BTreeMap<String, T>,
}

impl<T> PerModel<T> {
    /// What is set for the model wins over what is set for its provider.
    pub fn get(&self, model: &Model) -> Option<&T> {
        let (Model { provider, id, .. }, key) = (model, &self.key);
        let own = self
            .values
            .get(&format!("providers.{provider}.models.{id}.{key}"));
        own.or_else(|| self.values.get(&format!("providers.{provider}.{key}")))
    }
}

impl Config {
    /// What an extension's `Section::read` has kept.
    pub fn section<T: Any>(&self) -> &T {
        let found = self
            .sections
            .iter()
            .find_map(|section| section.downcast_ref());
        found.expect("each section is read with the config")
    }

    pub fn set_section<T: Any + Send + Sync>(&mut self, section: T) {
        self.sections.retain(|old| !old.is::<T>());
        self.sections.push(Arc::new(section));
    }
}
