//! A place in OpenClaw's config that remembers having been read.
//!
//! That config has hundreds of keys, which change from month to month. With typed structs, one that
//! we do not know would be dropped in silence or stop the import. Here it ends up in the report.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

pub type ReadPaths = RefCell<BTreeSet<String>>;

#[derive(Clone)]
pub struct Setting<'a> {
    /// Such as `agents.list.0.model`.
    pub path: String,
    /// Null if it is absent. Looking at this does not count as reading it.
    pub value: &'a Value,
    read: &'a ReadPaths,
}

impl<'a> Setting<'a> {
    pub fn top(name: &str, value: &'a Value, read: &'a ReadPaths) -> Setting<'a> {
        Setting {
            path: name.to_owned(),
            value,
            read,
        }
    }

    fn child(&self, key: &str, value: &'a Value) -> Setting<'a> {
        let path = format!("{}.{key}", self.path);
        Setting::top(path.trim_start_matches('.'), value, self.read)
    }

    /// `keys` may be several, with dots between.
    pub fn get(&self, keys: &str) -> Setting<'a> {
        let value = keys.split('.').fold(self.value, |value, key| &value[key]);
        self.child(keys, value)
    }

    /// This setting if it is set, else `other`. An overridden `other` counts as read.
    pub fn or(self, other: Setting<'a>) -> Setting<'a> {
        if !self.is_set() {
            return other;
        }
        other.take();
        self
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Counts it as read, with all that is in it.
    pub fn take(&self) -> &'a Value {
        self.read.borrow_mut().insert(self.path.clone());
        self.value
    }

    pub fn text(&self) -> Option<&'a str> {
        let text = self.value.as_str().inspect(|_| _ = self.take());
        text.map(str::trim).filter(|text| !text.is_empty())
    }

    /// A choice among fixed words, in small letters.
    pub fn word(&self) -> Option<String> {
        self.text().map(str::to_lowercase)
    }

    pub fn number(&self) -> Option<f64> {
        let in_quotes = || self.value.as_str()?.trim().parse().ok();
        self.value
            .as_f64()
            .or_else(in_quotes)
            .inspect(|_| _ = self.take())
    }

    pub fn is_on(&self) -> bool {
        self.value.as_bool().inspect(|_| _ = self.take()) == Some(true)
    }

    /// For a switch that is on unless set. What is not plainly `true` turns it off.
    pub fn is_off(&self) -> bool {
        self.is_set() && !self.is_on()
    }

    pub fn fields(&self) -> Vec<(&'a str, Setting<'a>)> {
        let fields = self.value.as_object().into_iter().flatten();
        fields
            .map(|(key, value)| (key.as_str(), self.child(key, value)))
            .collect()
    }

    /// One item may stand in place of a list.
    pub fn items(&self) -> Vec<Setting<'a>> {
        match self.value {
            Value::Null => Vec::new(),
            Value::Array(items) => {
                let item = |(at, value): (usize, _)| self.child(&at.to_string(), value);
                items.iter().enumerate().map(item).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// Names or ids, which may be written as numbers.
    pub fn names(&self) -> Vec<String> {
        let name = |item: &Setting| match item.value {
            Value::Number(_) => Some(item.take().to_string()),
            _ => item.text().map(str::to_owned),
        };
        self.items().iter().filter_map(name).collect()
    }

    /// The outermost paths in which nothing was read.
    pub fn unread(&self) -> Vec<String> {
        let (read, start) = (self.read.borrow(), format!("{}.", self.path));
        let inner = match self.value {
            _ if read.contains(&self.path) => return Vec::new(),
            Value::Null => return Vec::new(),
            Value::Object(_) => self.fields().into_iter().map(|(_, own)| own).collect(),
            Value::Array(_) => self.items(),
            _ => return vec![self.path.clone()],
        };
        let unread: Vec<String> = inner.iter().flat_map(Setting::unread).collect();
        let is_touched = self.path.is_empty() || read.iter().any(|path| path.starts_with(&start));
        if is_touched || unread.is_empty() {
            unread
        } else {
            vec![self.path.clone()]
        }
    }
}
