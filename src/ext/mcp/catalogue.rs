//! One server's tools: as it lists them, and as a model is offered them.

use std::collections::BTreeMap;
use std::sync::Arc;

use peacrab::base::{Budget, ToolSpec, mask, released_hash, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::limits::{
    MCP_DESCRIPTION_BYTES, MCP_LIST_BYTES, MCP_NAME_BYTES, MCP_SCHEMA_BYTES, MCP_TOOLS,
};
use super::raw::{self, RawField};
use super::schema;
use super::settings::McpServer;

/// What a tree may take for each byte of JSON: `{"":0},` becomes a whole node of a B-tree.
const TREE_COST: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SentTool<'a> {
    #[serde(borrow)]
    name: RawField<'a>,
    description: RawField<'a>,
    input_schema: RawField<'a>,
    annotations: RawField<'a>,
}

/// What a server says that a tool does. Where it says nothing, the tool may change things.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Annotations {
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedTool {
    name: String,
    description: String,
    input_schema: Option<Box<RawValue>>,
    annotations: Annotations,
}

/// A server's list of tools while it is being read, from the server or from the cache file.
pub struct Listing<'a> {
    config: &'a McpServer,
    /// By name, so that the prompt does not depend on the server's order.
    tools: BTreeMap<String, ListedTool>,
    bytes: usize,
    /// The first few of what was wanted but not kept, each with its reason.
    left_out: Vec<String>,
    omissions: usize,
}

pub struct McpTool {
    /// What the server calls it.
    pub name: String,
    pub spec: ToolSpec,
    pub annotations: Annotations,
    /// The server's names for the arguments that a model knows by another.
    pub renamed: BTreeMap<String, String>,
    /// Arguments that a header must repeat, each as a JSON pointer with the header's name.
    pub mirrored: Vec<(String, String)>,
}

impl<'a> Listing<'a> {
    pub fn new(config: &'a McpServer) -> Listing<'a> {
        Listing {
            config,
            tools: BTreeMap::new(),
            bytes: 0,
            left_out: Vec::new(),
            omissions: 0,
        }
    }

    fn wants(&self, name: &String) -> bool {
        let chosen = self.config.tools.as_ref();
        chosen.is_none_or(|chosen| chosen.contains(name))
    }

    pub fn add(&mut self, json: &RawValue) {
        let sent = raw::fields::<SentTool>(json.get());
        let named = sent.and_then(|sent| Some((raw::string(sent.name, MCP_NAME_BYTES)?, sent)));
        let Some((name, sent)) = named else {
            return self.leave_out("one without a usable name".into());
        };
        if self.tools.contains_key(&name) {
            return;
        }
        // Masked before it is cut, so that no part of a secret is left.
        let mut description = mask(&raw::start(sent.description, 2 * MCP_DESCRIPTION_BYTES));
        if description.len() > MCP_DESCRIPTION_BYTES {
            description = format!("{}…", text::head(&description, MCP_DESCRIPTION_BYTES));
        }
        let schema_bytes = sent.input_schema.map_or(0, |schema| schema.get().len());
        let bytes = self.bytes + name.len() + description.len() + schema_bytes;
        // Tools that the config does not choose are cached for a later config, but get only half of each bound.
        let share = if self.wants(&name) { 1 } else { 2 };
        let problem = if schema_bytes > MCP_SCHEMA_BYTES {
            "its schema is too large"
        } else if bytes > MCP_LIST_BYTES / share || self.tools.len() >= MCP_TOOLS / share {
            "the list is too long; choose with `tools`"
        } else {
            let tool = ListedTool {
                name: name.clone(),
                description,
                input_schema: sent
                    .input_schema
                    .and_then(|schema| RawValue::from_string(mask_strings(schema.get())).ok()),
                annotations: sent
                    .annotations
                    .and_then(|own| serde_json::from_str(own.get()).ok())
                    .unwrap_or_default(),
            };
            self.tools.insert(name, tool);
            self.bytes = bytes;
            return;
        };
        if self.wants(&name) {
            self.leave_out(format!("{} ({problem})", text::preview(&name, 80)));
        }
    }

    pub fn leave_out(&mut self, what: String) {
        self.omissions += 1;
        if self.left_out.len() < 5 {
            self.left_out.push(what);
        }
    }

    /// A warning about the tools that were left out, if any were.
    pub fn warning(&self) -> Option<String> {
        let chosen = self.config.tools.iter().flatten();
        let missing = chosen.filter(|name| !self.tools.contains_key(*name));
        let mut all = self.left_out.clone();
        all.extend(missing.map(|name| format!("{name} (named in `tools`, but not found)")));
        if self.omissions > self.left_out.len() {
            all.push(format!("{} more", self.omissions - self.left_out.len()));
        }
        (!all.is_empty()).then(|| format!("tools left out: {}", all.join(", ")))
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(&Vec::from_iter(self.tools.values())).unwrap_or_default()
    }

    /// The tools that the config takes.
    pub fn prepare(&self, server: &str, budget: &Arc<Budget>) -> Vec<Arc<McpTool>> {
        let (mut tools, mut bytes, mut lease) = (Vec::new(), 0, budget.lease());
        for listed in self.tools.values().filter(|tool| self.wants(&tool.name)) {
            let schema = listed.input_schema.as_deref().map_or("{}", RawValue::get);
            lease.set(TREE_COST * schema.len());
            // Written out, references can make schemas far larger than they were listed.
            let schema = if bytes > MCP_LIST_BYTES {
                None
            } else {
                serde_json::from_str(schema).ok()
            };
            let Some(schema) = schema else {
                let name = text::preview(&listed.name, 80);
                log::warn!("MCP server {server}: {name} is left out: its schema is too intricate");
                continue;
            };
            let tool = McpTool::new(server, listed, &schema);
            bytes += tool.bytes();
            tools.push(Arc::new(tool));
        }
        tools
    }
}

impl McpTool {
    fn new(server: &str, listed: &ListedTool, schema: &Value) -> McpTool {
        let portable = schema::portable(schema);
        // Bedrock refuses an empty description.
        let description = match listed.description.trim() {
            "" => listed.name.clone(),
            _ => listed.description.clone(),
        };
        McpTool {
            name: listed.name.clone(),
            annotations: listed.annotations,
            spec: ToolSpec {
                is_external: true,
                name: offered_name(server, &listed.name),
                description,
                parameters: to_raw_value(&portable.schema).unwrap_or_default(),
            },
            renamed: portable.renamed,
            mirrored: mirrored(schema, ""),
        }
    }

    /// What it adds to each request.
    pub fn bytes(&self) -> usize {
        self.spec.description.len() + self.spec.parameters.get().len()
    }

    /// A model's arguments, under the server's names.
    pub fn own_arguments(&self, arguments: Value) -> Value {
        let Value::Object(arguments) = arguments else {
            return arguments;
        };
        let own = |(name, value)| (self.renamed.get(&name).cloned().unwrap_or(name), value);
        Value::Object(arguments.into_iter().map(own).collect())
    }
}

fn offered_name(server: &str, tool: &str) -> String {
    let full = format!("{server}__{tool}");
    let name = full.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if name == full && name.len() <= 64 {
        return name;
    }
    let hash = released_hash(&full);
    format!("{}_{}", text::head(&name, 57), text::tail(&hash, 6))
}

/// The protocol allows the mark at any depth that `properties` alone lead to.
fn mirrored(schema: &Value, pointer: &str) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        all.extend(mirrored(property, &pointer));
        all.extend(
            property["x-mcp-header"]
                .as_str()
                .map(|header| (pointer, header.to_owned())),
        );
    }
    all
}

/// A mask outside a string would spoil the JSON.
fn mask_strings(json: &str) -> String {
    if mask(json) == json {
        return json.to_owned();
    }
    let mut value: Value = serde_json::from_str(json).unwrap_or_default();
    peacrab::sandbox::secrets::mask_json(&mut value);
    value.to_string()
}
