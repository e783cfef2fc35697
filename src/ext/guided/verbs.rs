//! The flat actions, one verb for each intention, and the calls that they stand for.

use peacrab::base::{Call, ToolSpec};
use serde_json::{Map, Value};

use super::progress::ANSWER;
use super::when;

/// The field in which an action names the one that follows. With the user's words still near, a
/// small model knows that a second step is due. After a result it no longer does.
pub const THEN: &str = "then";

pub struct Verb {
    pub name: &'static str,
    /// Only the schema has these. A model that starts a word which the schema lacks is forced to
    /// finish it as another, and so turns `remove` into `remind`.
    pub aliases: &'static [&'static str],
    pub about: &'static str,
    pub tool: &'static str,
    /// Each field, which is a string, and the tool's argument that it fills.
    pub fields: &'static [(&'static str, &'static str)],
    /// The arguments that the verb itself settles, as a JSON object.
    fixed: &'static str,
}

/// A stored call is rendered with the first verb that fits it.
const VERBS: [Verb; 22] = [
    Verb {
        name: "list",
        aliases: &["ls"],
        about: "see which files are in a folder",
        tool: "read",
        fields: &[("path", "path")],
        fixed: "{}",
    },
    Verb {
        name: "read",
        aliases: &["show", "open", "view"],
        about: "see what a file says",
        tool: "read",
        fields: &[("path", "path")],
        fixed: "{}",
    },
    Verb {
        name: "more",
        aliases: &[],
        about: "read on in a long file",
        tool: "read",
        fields: &[("path", "path"), ("offset", "offset")],
        fixed: "{}",
    },
    Verb {
        name: "remember",
        aliases: &["note"],
        about: "keep a fact about the user",
        tool: "write",
        fields: &[("text", "content")],
        fixed: r#"{"path":"MEMORY.md","how":"line"}"#,
    },
    Verb {
        name: "keep",
        aliases: &[],
        about: "keep a fact about the user",
        tool: "memory_add",
        fields: &[("text", "text")],
        fixed: "{}",
    },
    Verb {
        name: "create",
        aliases: &["write", "save", "make"],
        about: "write a new file",
        tool: "write",
        fields: &[("path", "path"), ("text", "content")],
        fixed: r#"{"how":"create"}"#,
    },
    Verb {
        name: "append",
        aliases: &["add", "put"],
        about: "add a line to a file",
        tool: "write",
        fields: &[("path", "path"), ("text", "content")],
        fixed: r#"{"how":"line"}"#,
    },
    Verb {
        name: "remove",
        aliases: &["delete"],
        about: "take words out of a file",
        tool: "edit",
        fields: &[("path", "path"), ("text", "oldText")],
        fixed: r#"{"newText":""}"#,
    },
    Verb {
        name: "replace",
        aliases: &["edit", "update", "change", "set", "fix"],
        about: "change words in a file",
        tool: "edit",
        fields: &[("path", "path"), ("old", "oldText"), ("new", "newText")],
        fixed: "{}",
    },
    Verb {
        name: "overwrite",
        aliases: &[],
        about: "discard all that a file holds",
        tool: "write",
        fields: &[("path", "path"), ("text", "content")],
        fixed: "{}",
    },
    Verb {
        name: "shell",
        aliases: &["run"],
        about: "run a command, or find out anything about this computer",
        tool: "exec",
        fields: &[("command", "command")],
        fixed: "{}",
    },
    Verb {
        name: "rename",
        aliases: &["move"],
        about: "give a file another name",
        tool: "exec",
        fields: &[("path", "path"), ("to", "to")],
        fixed: "{}",
    },
    Verb {
        name: "copy",
        aliases: &[],
        about: "copy a whole file",
        tool: "exec",
        fields: &[("path", "path"), ("to", "to")],
        fixed: "{}",
    },
    Verb {
        name: "mkdir",
        aliases: &["folder"],
        about: "make a folder",
        tool: "exec",
        fields: &[("path", "path")],
        fixed: "{}",
    },
    Verb {
        name: "elevated",
        aliases: &[],
        about: "ask the owner to run a blocked command",
        tool: "exec",
        fields: &[("command", "command")],
        fixed: r#"{"elevated":true}"#,
    },
    Verb {
        name: "fetch",
        aliases: &[],
        about: "get a web page",
        tool: "web_fetch",
        fields: &[("url", "url")],
        fixed: "{}",
    },
    Verb {
        name: "web",
        aliases: &["web_search"],
        about: "search the web",
        tool: "web_search",
        fields: &[("query", "query")],
        fixed: "{}",
    },
    Verb {
        name: "recall",
        aliases: &["search", "find"],
        about: "look up what the user told you before",
        tool: "memory_search",
        fields: &[("query", "query")],
        fixed: "{}",
    },
    Verb {
        // Under the name `remind`, it is taken for `remember`.
        name: "alarm",
        aliases: &["remind", "schedule", "timer"],
        about: "remind the user at a time that they name",
        tool: "cron",
        fields: &[(when::FIELD, when::FIELD), ("text", "text")],
        fixed: r#"{"action":"add"}"#,
    },
    Verb {
        name: "alarms",
        aliases: &[],
        about: "see the alarms that are set",
        tool: "cron",
        fields: &[],
        fixed: r#"{"action":"list"}"#,
    },
    Verb {
        name: "cancel",
        aliases: &[],
        about: "stop an alarm",
        tool: "cron",
        fields: &[("id", "id")],
        fixed: r#"{"action":"remove"}"#,
    },
    Verb {
        name: "send",
        aliases: &[],
        about: "attach a file for the user",
        tool: "send_file",
        fields: &[("path", "path")],
        fixed: "{}",
    },
];

/// The verbs whose tools are offered.
pub fn offered(tools: &[ToolSpec]) -> Vec<&'static Verb> {
    // A job's own `cron` takes no message, and so sets no alarm.
    let is_whole =
        |tool: &ToolSpec| tool.name != "cron" || tool.parameters.get().contains("message");
    let has = |name: &str| tools.iter().any(|tool| tool.name == name && is_whole(tool));
    // Memory is closed wherever it cannot be searched.
    let is_open =
        |verb: &&Verb| has(verb.tool) && (verb.name != "remember" || has("memory_search"));
    VERBS.iter().filter(is_open).collect()
}

pub fn named(name: &str) -> Option<&'static Verb> {
    let mut verbs = VERBS.iter();
    verbs.find(|verb| verb.name == name || verb.aliases.contains(&name))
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
    let Some(verb) = named(action) else {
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

/// The name of the action that makes this call, and the whole action as a model would write it.
pub fn to_action(call: &Call) -> (&str, String) {
    let mut arguments = call.arguments.as_object().cloned().unwrap_or_default();
    if call.name == "cron" {
        when::to_words(&mut arguments);
    }
    let fitting = |verb: &&Verb| verb.tool == call.name && verb.fits(&arguments);
    let next = Value::from(call.then.as_deref().unwrap_or(ANSWER));
    let Some(verb) = VERBS.iter().find(fitting) else {
        let fields = [("arguments", &call.arguments), (THEN, &next)];
        return (&call.name, written(&call.name, fields));
    };
    let fields = verb.fields.iter();
    let fields = fields.map(|(field, argument)| (*field, &arguments[*argument]));
    (verb.name, written(verb.name, fields.chain([(THEN, &next)])))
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
    /// Whether `next` carries out a step that was announced as this one. Before it has seen a
    /// result, a model knows the kind of step better than the very action.
    pub fn leads_to(&self, next: &Verb) -> bool {
        match self.name {
            "create" | "append" => matches!(next.name, "create" | "append"),
            "replace" | "remove" => matches!(next.name, "replace" | "remove" | "append"),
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
