//! A tool's schema, rewritten in the part of JSON Schema that all providers take. One schema that a
//! provider refuses fails every request, so only known keywords with values of the right type pass.
//!
//! The result accepts all that the original does. A rule that cannot stay as a keyword moves into the
//! description, where a model still reads it, and the server still enforces it.

use std::collections::{BTreeMap, BTreeSet};

use peacrab::base::{net, released_hash, text};
use serde_json::{Map, Value, json};

use super::limits::{MCP_INLINED_BYTES, MCP_SCHEMA_DEPTH};

const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];
/// Rules that some provider refuses, at least with some values.
const IN_WORDS: [&str; 18] = [
    "const",
    "enum",
    "format",
    "pattern",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "uniqueItems",
    "contains",
    "prefixItems",
    "patternProperties",
    "propertyNames",
    "dependentRequired",
    "not",
    "if",
    "then",
    "else",
    "examples",
];

type Keywords = Map<String, Value>;

pub struct Portable {
    pub schema: Value,
    /// The original name of each argument that had to get another.
    pub renamed: BTreeMap<String, String>,
}

pub fn portable(original: &Value) -> Portable {
    let mut rewriter = Rewriter {
        root: original,
        open: vec![original],
        inlined: 0,
    };
    let mut root = flatten(rewriter.rewrite(original, 0));
    root.retain(|key, _| {
        [
            "properties",
            "required",
            "additionalProperties",
            "description",
        ]
        .contains(&key.as_str())
    });
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    let renamed = rename_arguments(&mut root);
    Portable {
        schema: root.into(),
        renamed,
    }
}

struct Rewriter<'a> {
    root: &'a Value,
    /// The targets of the references that are being written out, to notice a circle.
    open: Vec<&'a Value>,
    inlined: usize,
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value, depth: usize) -> Keywords {
        if depth > MCP_SCHEMA_DEPTH {
            return undescribed(schema, "not described further");
        }
        let mut out = plain_keywords(schema);
        self.add_properties(schema, &mut out, depth);
        self.add_items(schema, &mut out, depth);
        let choices = ["anyOf", "oneOf"].iter().find_map(|key| list(&schema[key]));
        if let Some(choices) = choices {
            out.insert("anyOf".into(), self.rewrite_all(choices, depth));
        }
        if let Some(reference) = schema["$ref"].as_str() {
            combine(&mut out, self.inline(reference, depth));
        }
        for part in list(&schema["allOf"]).unwrap_or_default() {
            combine(&mut out, self.rewrite(part, depth + 1));
        }
        set_types(&mut out, types(schema));
        out
    }

    fn rewrite_all(&mut self, schemas: &'a [Value], depth: usize) -> Value {
        let rewritten = schemas.iter().map(|one| self.rewrite(one, depth + 1));
        rewritten.map(Value::Object).collect()
    }

    fn inline(&mut self, reference: &str, depth: usize) -> Keywords {
        let pointer = reference.strip_prefix('#').and_then(net::percent_decode);
        let name = text::tail(reference, 100);
        let Some(target) = pointer.and_then(|pointer| self.root.pointer(&pointer)) else {
            return undescribed(&Value::Null, &format!("see {name}"));
        };
        if self.open.iter().any(|open| std::ptr::eq(*open, target)) {
            return undescribed(target, &format!("nested again: {name}"));
        }
        if self.inlined > MCP_INLINED_BYTES {
            return undescribed(target, "not described further");
        }
        self.inlined += target.to_string().len();
        self.open.push(target);
        let written = self.rewrite(target, depth + 1);
        self.open.pop();
        written
    }

    fn add_properties(&mut self, schema: &'a Value, out: &mut Keywords, depth: usize) {
        let mut properties = Keywords::new();
        let mut required = names(schema.get("required"));
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if *property != false {
                properties.insert(name.clone(), self.rewrite(property, depth + 1).into());
            }
            // Draft 3 put `required` in the property itself.
            if property["required"] == true {
                required.insert(name.clone());
            }
        }
        // Gemini refuses a required name that is no property.
        for name in &required {
            properties.entry(name).or_insert(json!({}));
        }
        if !properties.is_empty() {
            out.insert("properties".into(), properties.into());
        }
        set_required(out, required);
        let others = match &schema["additionalProperties"] {
            _ if schema["patternProperties"].is_object() => true.into(),
            others @ Value::Object(_) => self.rewrite(others, depth + 1).into(),
            others @ Value::Bool(_) => others.clone(),
            _ => return,
        };
        out.insert("additionalProperties".into(), others);
    }

    fn add_items(&mut self, schema: &'a Value, out: &mut Keywords, depth: usize) {
        let items = &schema["items"];
        // No provider knows tuples. Their positions are told in words.
        if items.is_array() {
            add_note(out, &rule("prefixItems", items));
        } else if items.is_object() && schema["prefixItems"].is_null() {
            out.insert("items".into(), self.rewrite(items, depth + 1).into());
        }
    }
}

/// The keywords that hold no schema.
fn plain_keywords(schema: &Value) -> Keywords {
    let mut out = Keywords::new();
    let mut notes = Vec::new();
    // Gemini takes only strings as choices, and no empty one.
    let is_choice = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    for (key, value) in schema.as_object().into_iter().flatten() {
        let fits = match key.as_str() {
            "description" | "title" => value.is_string(),
            "minimum" | "maximum" => value.is_number(),
            "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
            "default" => !value.is_null(),
            "enum" => list(value).is_some_and(|choices| choices.iter().all(is_choice)),
            _ => false,
        };
        if fits {
            out.insert(key.clone(), value.clone());
        } else if key == "const" && is_choice(value) {
            out.insert("enum".into(), json!([value]));
        } else if IN_WORDS.contains(&key.as_str()) {
            notes.push(rule(key, value));
        }
    }
    if !notes.is_empty() {
        add_note(&mut out, &notes.join("; "));
    }
    out
}

fn rule(key: &str, value: &Value) -> String {
    let value = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    format!("{key}: {}", text::excerpt(&value, 1000))
}

fn add_note(out: &mut Keywords, note: &str) {
    let before = out.get("description").and_then(Value::as_str).unwrap_or("");
    let description = format!("{before} ({note})");
    out.insert("description".into(), description.trim_start().into());
}

fn undescribed(schema: &Value, why: &str) -> Keywords {
    let mut out = Keywords::new();
    add_note(&mut out, why);
    set_types(&mut out, types(schema));
    out
}

fn list(value: &Value) -> Option<&[Value]> {
    value
        .as_array()
        .map(Vec::as_slice)
        .filter(|list| !list.is_empty())
}

fn names(list: Option<&Value>) -> BTreeSet<String> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str).map(str::to_owned).collect()
}

fn set_required(out: &mut Keywords, required: BTreeSet<String>) {
    if !required.is_empty() {
        out.insert("required".into(), required.into_iter().collect());
    }
}

/// The types that a schema allows. None means any, as does a name that JSON Schema lacks.
fn types(schema: &Value) -> Vec<&'static str> {
    let named = list(&schema["type"]).unwrap_or(std::slice::from_ref(&schema["type"]));
    let mut found = Vec::new();
    for name in named {
        let name = name.as_str().unwrap_or("");
        match TYPES
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(name))
        {
            Some(known) if found.contains(&known) => {}
            Some(known) => found.push(known),
            None => return Vec::new(),
        }
    }
    // OpenAPI's way to allow null.
    if schema["nullable"] == true && !found.contains(&"null") {
        found.push("null");
    }
    found
}

/// Gemini refuses a list of types, and it and OpenAI refuse an array without `items`.
fn set_types(out: &mut Keywords, types: Vec<&str>) {
    if let [only] = types[..] {
        out.insert("type".into(), only.into());
        if only == "array" {
            out.entry("items").or_insert(json!({}));
        }
    } else if !types.is_empty() && !out.contains_key("anyOf") {
        let mut choice = |name: &str| {
            let own: &[&str] = match name {
                "array" => &["items", "minItems", "maxItems"],
                "object" => &["properties", "required", "additionalProperties"],
                "string" => &["enum", "minLength", "maxLength"],
                _ => &[],
            };
            let mut choice = own
                .iter()
                .filter_map(|key| out.remove_entry(*key))
                .collect();
            set_types(&mut choice, vec![name]);
            Value::Object(choice)
        };
        let choices = types.into_iter().map(&mut choice).collect();
        out.insert("anyOf".into(), choices);
    }
}

/// Adds the rules of `other`, which hold as well. Where both have one, ours stays.
fn combine(ours: &mut Keywords, other: Keywords) {
    for (key, value) in other {
        match (key.as_str(), ours.get_mut(&key), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, property) in more {
                    if let (Value::Object(known), Value::Object(more)) =
                        (known.entry(name).or_insert(json!({})), property)
                    {
                        combine(known, more);
                    }
                }
            }
            ("required", Some(Value::Array(known)), Value::Array(mut more)) => {
                more.retain(|name| !known.contains(name));
                known.append(&mut more);
            }
            ("description", Some(Value::String(known)), Value::String(more)) if *known != more => {
                *known = format!("{known} {more}");
            }
            (_, Some(known), value) if *known == json!({}) => *known = value,
            (_, Some(_), _) => {}
            (_, None, value) => drop(ours.insert(key, value)),
        }
    }
}

/// Turns a choice of objects into one object, since Anthropic and OpenAI refuse a choice at the root.
fn flatten(mut root: Keywords) -> Keywords {
    let Some(Value::Array(choices)) = root.remove("anyOf") else {
        return root;
    };
    let mut forms: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    let mut needs = Vec::new();
    for choice in choices {
        let Value::Object(choice) = choice else {
            continue;
        };
        // Arguments are always an object.
        if choice.get("type").is_some_and(|kind| kind != "object") {
            continue;
        }
        let mut choice = flatten(choice);
        needs.push(names(choice.get("required")));
        if choice
            .get("additionalProperties")
            .is_some_and(|others| *others != false)
        {
            root.entry("additionalProperties").or_insert(true.into());
        }
        let Some(Value::Object(properties)) = choice.remove("properties") else {
            continue;
        };
        for (name, form) in properties {
            let known = forms.entry(name).or_default();
            if !known.contains(&form) {
                known.push(form);
            }
        }
    }
    let one_of = |(name, mut forms): (String, Vec<Value>)| match forms.len() {
        1 => (name, forms.remove(0)),
        _ => (name, json!({"anyOf": forms})),
    };
    let mut merged = Keywords::new();
    merged.insert("properties".into(), forms.into_iter().map(one_of).collect());
    let always = needs
        .iter()
        .cloned()
        .reduce(|a, b| &a & &b)
        .unwrap_or_default();
    if needs.iter().all(|names| *names != always) {
        let sets = needs
            .into_iter()
            .map(|names| Vec::from_iter(names).join(" and "));
        add_note(
            &mut merged,
            &format!("give {}", Vec::from_iter(sets).join(", or ")),
        );
    }
    set_required(&mut merged, always);
    combine(&mut root, merged);
    root
}

/// Anthropic refuses names such as `$filter` and `ids[]`.
fn rename_arguments(root: &mut Keywords) -> BTreeMap<String, String> {
    let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c);
    let mut required = names(root.get("required"));
    let mut renamed = BTreeMap::new();
    let Some(Value::Object(properties)) = root.get_mut("properties") else {
        return renamed;
    };
    let unfit = |name: &&String| name.is_empty() || name.len() > 64 || name.contains(is_odd);
    for name in Vec::from_iter(properties.keys().filter(unfit).cloned()) {
        let mut new = name.replace(is_odd, "_");
        if new.is_empty() || new.len() > 64 || properties.contains_key(&new) {
            new = format!(
                "{}_{}",
                text::head(&new, 57),
                text::tail(&released_hash(&name), 6)
            );
        }
        if let Some(Value::Object(mut property)) = properties.remove(&name) {
            add_note(&mut property, &format!("sent as {name}"));
            properties.insert(new.clone(), property.into());
        }
        if required.remove(&name) {
            required.insert(new.clone());
        }
        renamed.insert(new, name);
    }
    set_required(root, required);
    renamed
}
