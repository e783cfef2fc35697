//! The flat actions, one verb for each intention, and the calls that they stand for.

use peacrab::base::{Call, ToolSpec};
use serde_json::{Map, Value, json};

use super::when;
use crate::ext::jobs::JobSummary;

/// The field in which an action names the one that follows. With the user's words still near, a
/// small model knows that a second step is due. After a result it no longer does.
pub const THEN: &str = "then";

/// The two actions with the model's own words: before it has looked anything up, and after.
pub const CHAT: &str = "chat";
pub const ANSWER: &str = "answer";
/// A model that is asked for a poem starts with `write`, and would otherwise have to make a file.
pub const SPEECH: [&str; 4] = [CHAT, ANSWER, "write", "translate"];

/// Their field for a language other than English.
pub const LANGUAGE: &str = "in";

/// The actions that end a reply with words of peacrab's own.
pub const DONE: &str = "done";
pub const CANNOT: &str = "cannot";
pub const UNKNOWN: &str = "unknown";
pub const CALC: &str = "calc";
/// No model is offered it.
pub const REWORD: &str = "reword";
/// Actions that a model makes up. It would otherwise be forced to finish the word as one that exists.
pub const LACKING: [&str; 10] = [
    "order", "buy", "book", "pay", "call", "text", "message", "email", "turn", "play",
];

/// It starts each fact, which is in the user's own words, so that no reader takes their "I" for itself.
pub const FACT_LEAD: &str = "The user said: ";

pub struct Verb {
    pub name: &'static str,
    /// Only the schema has these. A model that starts a word which the schema lacks is forced to
    /// finish it as another, and so turns `remove` into `remind`.
    pub aliases: &'static [&'static str],
    pub tool: &'static str,
    /// Each field, which is a string, and the tool's argument that it fills.
    pub fields: &'static [(&'static str, &'static str)],
    /// The arguments that the verb itself settles, as a JSON object.
    fixed: &'static str,
}

/// A stored call is rendered with the first verb that fits it.
const VERBS: [Verb; 26] = [
    Verb {
        name: "list",
        aliases: &["ls"],
        tool: "read",
        fields: &[("path", "path")],
        fixed: "{}",
    },
    Verb {
        name: "read",
        aliases: &["show", "open", "view"],
        tool: "read",
        fields: &[("path", "path")],
        fixed: "{}",
    },
    Verb {
        name: "more",
        aliases: &[],
        tool: "read",
        fields: &[("path", "path"), ("offset", "offset")],
        fixed: "{}",
    },
    Verb {
        name: "note",
        aliases: &["remember"],
        tool: "write",
        fields: &[("text", "content")],
        fixed: r#"{"path":"MEMORY.md","how":"line"}"#,
    },
    Verb {
        // For someone who has a memory and no file tools.
        name: "note",
        aliases: &[],
        tool: "memory_add",
        fields: &[("text", "text")],
        fixed: "{}",
    },
    Verb {
        name: "forget",
        aliases: &[],
        tool: "edit",
        fields: &[("text", "oldText")],
        fixed: r#"{"path":"MEMORY.md","newText":""}"#,
    },
    Verb {
        name: "correct",
        aliases: &[],
        tool: "edit",
        fields: &[("old", "oldText"), ("text", "newText")],
        fixed: r#"{"path":"MEMORY.md"}"#,
    },
    Verb {
        name: "create",
        aliases: &["write", "save", "make"],
        tool: "write",
        fields: &[("path", "path"), ("text", "content")],
        fixed: r#"{"how":"create"}"#,
    },
    Verb {
        name: "add",
        aliases: &["append", "put"],
        tool: "write",
        fields: &[("path", "path"), ("text", "content")],
        fixed: r#"{"how":"line"}"#,
    },
    Verb {
        name: "remove",
        aliases: &["delete"],
        tool: "edit",
        fields: &[("path", "path"), ("text", "oldText")],
        fixed: r#"{"newText":""}"#,
    },
    Verb {
        name: "replace",
        aliases: &["edit", "update", "change", "set", "fix"],
        tool: "edit",
        fields: &[("path", "path"), ("old", "oldText"), ("new", "newText")],
        fixed: "{}",
    },
    Verb {
        name: "overwrite",
        aliases: &[],
        tool: "write",
        fields: &[("path", "path"), ("text", "content")],
        fixed: "{}",
    },
    Verb {
        name: "shell",
        aliases: &["run"],
        tool: "exec",
        fields: &[("command", "command")],
        fixed: "{}",
    },
    Verb {
        name: "rename",
        aliases: &["move"],
        tool: "exec",
        fields: &[("path", "path"), ("to", "to")],
        fixed: "{}",
    },
    Verb {
        name: "copy",
        aliases: &[],
        tool: "exec",
        fields: &[("path", "path"), ("to", "to")],
        fixed: "{}",
    },
    Verb {
        name: "mkdir",
        aliases: &["folder"],
        tool: "exec",
        fields: &[("path", "path")],
        fixed: "{}",
    },
    Verb {
        name: "elevated",
        aliases: &[],
        tool: "exec",
        fields: &[("command", "command")],
        fixed: r#"{"elevated":true}"#,
    },
    Verb {
        name: "fetch",
        aliases: &[],
        tool: "web_fetch",
        fields: &[("url", "url")],
        fixed: "{}",
    },
    Verb {
        name: "web",
        aliases: &["web_search"],
        tool: "web_search",
        fields: &[("query", "query")],
        fixed: "{}",
    },
    Verb {
        name: "search",
        aliases: &["recall", "find"],
        tool: "memory_search",
        fields: &[("query", "query")],
        fixed: "{}",
    },
    Verb {
        // Under the name `remind`, it is taken for `remember`.
        name: "alarm",
        aliases: &["remind", "schedule", "timer"],
        tool: "cron",
        fields: &[(when::FIELD, when::FIELD), ("text", "text")],
        fixed: r#"{"action":"add"}"#,
    },
    Verb {
        // The model names a reminder by its text, and a guard finds the id.
        name: "reschedule",
        aliases: &["move", "change", "update", "postpone"],
        tool: "cron",
        fields: &[("text", "id"), (when::FIELD, when::FIELD)],
        fixed: r#"{"action":"update"}"#,
    },
    Verb {
        // A guard makes it of `correct`.
        name: REWORD,
        aliases: &[],
        tool: "cron",
        fields: &[("id", "id"), ("text", "text")],
        fixed: r#"{"action":"update"}"#,
    },
    Verb {
        name: "alarms",
        aliases: &[],
        tool: "cron",
        fields: &[],
        fixed: r#"{"action":"list"}"#,
    },
    Verb {
        name: "cancel",
        aliases: &[],
        tool: "cron",
        fields: &[("text", "id")],
        fixed: r#"{"action":"remove"}"#,
    },
    Verb {
        name: "send",
        aliases: &[],
        tool: "send_file",
        fields: &[("path", "path")],
        fixed: "{}",
    },
];

pub fn all() -> impl Iterator<Item = &'static Verb> {
    VERBS.iter()
}

/// The verbs whose tools are offered.
pub fn offered(tools: &[ToolSpec]) -> Vec<&'static Verb> {
    // A job's own `cron` takes no message, and so sets no alarm.
    let is_whole =
        |tool: &ToolSpec| tool.name != "cron" || tool.parameters.get().contains("message");
    let has = |name: &str| tools.iter().any(|tool| tool.name == name && is_whole(tool));
    // Memory is closed wherever it cannot be searched.
    let is_open = |verb: &&Verb| has(verb.tool) && (!verb.is_for_memory() || has("memory_search"));
    all()
        .filter(|verb| verb.name != REWORD)
        .filter(is_open)
        .collect()
}

pub fn named(name: &str) -> Option<&'static Verb> {
    all().find(|verb| verb.names().contains(&name))
}

/// Whether the tool has no verb, and so is an action under its own name, with `arguments`.
pub fn lacks_verb(tool: &ToolSpec) -> bool {
    // These are beyond a small model, and would draw it away from the plain actions.
    let is_withheld = ["process", "sessions_spawn", "message"].contains(&tool.name.as_str());
    !is_withheld && VERBS.iter().all(|verb| verb.tool != tool.name)
}

/// The tool and the arguments for an action. What is not understood is kept, for the gate to refuse.
pub fn to_call(action: &str, mut fields: Map<String, Value>) -> (String, Value) {
    if fields.len() == 1
        && let Some(arguments) = fields.remove("arguments")
    {
        return (action.to_owned(), arguments);
    }
    // Verbs that share a name differ in their fields.
    let has_fields = |verb: &&Verb| {
        verb.names().contains(&action) && verb.fields.iter().all(|own| fields.contains_key(own.0))
    };
    let Some(verb) = all().find(has_fields).or_else(|| named(action)) else {
        return (action.to_owned(), fields.into());
    };
    for (field, argument) in verb.fields {
        if let Some(value) = fields.remove(*field) {
            fields.insert((*argument).to_owned(), value);
        }
    }
    if verb.tool == "cron" {
        when::to_schedule(&mut fields);
    }
    if verb.tool == "exec" {
        to_command(verb.name, &mut fields);
    }
    fields.extend(verb.fixed());
    (verb.tool.to_owned(), fields.into())
}

/// Puts a command in the place of `path` and `to`. It fails rather than replace a file.
fn to_command(verb: &str, fields: &mut Map<String, Value>) {
    let quoted = |name: &str| {
        Some(format!(
            "'{}'",
            fields.get(name)?.as_str()?.replace('\'', r"'\''")
        ))
    };
    // `-i` finds no answer, and so spares a file of that name in a folder too. Not every system
    // counts that as a failure, but each says so.
    let command = match (verb, quoted("path"), quoted("to")) {
        ("rename", Some(from), Some(to)) => format!("test ! -f {to} && mv -iv -- {from} {to}"),
        ("copy", Some(from), Some(to)) => format!("test ! -f {to} && cp -iv -- {from} {to}"),
        ("mkdir", Some(path), None) => format!("mkdir -pv -- {path}"),
        _ => return,
    };
    fields.retain(|name, _| name != "path" && name != "to");
    fields.insert("command".into(), command.into());
}

/// The verb and the fields from which `to_command` makes this command.
fn from_command(command: &str) -> Option<(&'static Verb, Value)> {
    let mut names = command.rsplit('\'').skip(1).step_by(2);
    let last = names.next()?;
    let fields = match names.next() {
        Some(from) => json!({"path": from, "to": last}),
        None => json!({"path": last}),
    };
    let makes_it = |verb: &&Verb| {
        let mut made = fields.as_object().cloned().unwrap_or_default();
        to_command(verb.name, &mut made);
        made.get("command").is_some_and(|made| made == command)
    };
    Some((all().find(makes_it)?, fields))
}

/// The verb that makes this call, and its fields.
pub fn of_call(call: &Call) -> Option<(&'static Verb, Value)> {
    let mut arguments = call.arguments.as_object()?.clone();
    if call.name == "cron" {
        when::to_words(&mut arguments);
    }
    let verb = all().find(|verb| verb.tool == call.name && verb.fits(&arguments))?;
    let command = call.arguments["command"]
        .as_str()
        .filter(|_| verb.name == "shell");
    if let Some(found) = command.and_then(from_command) {
        return Some(found);
    }
    let field = |(field, argument): &(&str, &str)| {
        let value = &arguments[*argument];
        let fact = value
            .as_str()
            .filter(|_| verb.is_for_memory())
            .map(bare_fact);
        (field.to_string(), fact.map_or(value.clone(), Value::from))
    };
    Some((verb, verb.fields.iter().map(field).collect()))
}

/// A line of the memory, without what leads it.
pub fn bare_fact(line: &str) -> &str {
    let line = line.trim().trim_start_matches(['-', '*', ' ']);
    line.strip_prefix(FACT_LEAD).unwrap_or(line)
}

/// The action that makes this call, as a model would write it. `job` is the reminder that it concerns.
pub fn to_action(call: &Call, job: Option<&JobSummary>) -> String {
    let next = Value::from(call.then.as_deref().unwrap_or(ANSWER));
    let Some((verb, mut fields)) = of_call(call) else {
        return written(&call.name, [("arguments", &call.arguments), (THEN, &next)]);
    };
    if let Some(job) = job.filter(|job| call.arguments["id"] == *job.id) {
        fields["text"] = job.text.as_str().into();
    }
    let fields = verb
        .fields
        .iter()
        .map(|(field, _)| (*field, &fields[*field]));
    written(verb.name, fields.chain([(THEN, &next)]))
}

/// By hand, since the fields must keep their order.
pub fn written<'a>(action: &str, fields: impl IntoIterator<Item = (&'a str, &'a Value)>) -> String {
    let mut json = format!("{{\"action\":{}", Value::from(action));
    for (name, value) in fields {
        json += &format!(",\"{name}\":{value}");
    }
    json + "}"
}

impl Verb {
    pub fn names(&self) -> Vec<&'static str> {
        [&[self.name], self.aliases].concat()
    }

    pub fn is_for_memory(&self) -> bool {
        matches!(self.name, "note" | "correct" | "forget")
    }

    /// Whether `next` carries out a step that was announced as this one. Before it has seen a
    /// result, a model knows the kind of step better than the very action.
    pub fn leads_to(&self, next: &Verb) -> bool {
        match self.name {
            _ if self.is_for_memory() || next.is_for_memory() => {
                self.is_for_memory() == next.is_for_memory()
            }
            "reschedule" => matches!(next.name, "reschedule" | "alarm"),
            "cancel" => next.name == "cancel",
            "create" | "add" => matches!(next.name, "create" | "add"),
            "replace" | "remove" => matches!(next.name, "replace" | "remove" | "add"),
            _ => self.name == next.name || self.tool == next.tool && self.tool != "write",
        }
    }

    fn fixed(&self) -> Map<String, Value> {
        serde_json::from_str(self.fixed).expect("a verb's fixed arguments are an object")
    }

    fn fits(&self, arguments: &Map<String, Value>) -> bool {
        if self.name == "list" && !arguments.get("path").is_some_and(looks_like_folder) {
            return false;
        }
        let fixed = self.fixed();
        let is_given = |(_, argument): &(_, &str)| arguments.contains_key(*argument);
        let is_same = |(name, value)| arguments.get::<String>(name) == Some(value);
        arguments.len() == self.fields.len() + fixed.len()
            && self.fields.iter().all(is_given)
            && fixed.iter().all(is_same)
    }
}

/// Listing and reading are one call. A wrong guess here changes only the verb that it is rendered with.
fn looks_like_folder(path: &Value) -> bool {
    let path = path.as_str().unwrap_or("");
    std::path::Path::new(path).extension().is_none()
}
