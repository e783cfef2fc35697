//! `peacrab import openclaw`, on homes that are written here. `scripts/interop` has real ones.

mod conversations;
mod databases;
mod jobs;
mod rights;
mod safety;
mod settings;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::*;

const KEY: &str = "sk-a-key-that-is-never-shown";

/// A user who has an OpenClaw home, and no home of ours yet.
struct Mover {
    home: Home,
    source: PathBuf,
}

impl Mover {
    /// Unless `config` says otherwise, the agents have the mock's model.
    fn new(mut config: Value) -> Mover {
        let mut home = Home::new();
        fs::remove_dir_all(&home.path).unwrap();
        let user = home.path.with_file_name("user");
        home.env.push(("HOME", user.display().to_string()));
        config["models"]["providers"]["mock"] = json!({
            "baseUrl": home.model.url(), "apiKey": KEY, "api": "openai-completions",
            "models": [{"id": "m", "contextWindow": 100_000}],
        });
        let model = &mut config["agents"]["defaults"]["model"];
        if model.is_null() {
            *model = json!({"primary": "mock/m"});
        }
        let source = user.join(".openclaw");
        let mover = Mover { home, source };
        mover.write("openclaw.json", config);
        mover.write("workspace/SOUL.md", "You are Pinch.");
        mover
    }

    fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        let path = self.source.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content.to_string()).unwrap();
        path
    }

    fn try_import(&self) -> Output {
        let output = self.home.cli(&["import", "openclaw"]);
        lacks(format!("{}{}", output.out, output.err), "never-shown");
        output
    }

    /// The report of an import that works.
    #[track_caller]
    fn import(&self) -> String {
        let output = self.try_import();
        assert_eq!(output.code, 0, "{}{}", output.out, output.err);
        output.out
    }

    fn config(&self) -> Value {
        serde_json::from_str(&self.home.read("config.json")).unwrap()
    }

    fn jobs(&self) -> Vec<Value> {
        let jobs = self.home.cli(&["jobs", "list", "--json"]).json();
        jobs.as_array().unwrap().clone()
    }

    /// Says something, and gives all that the model was sent.
    #[track_caller]
    fn prompt_in(&self, key: &str) -> String {
        let output = self
            .home
            .cli(&["agent", "-m", "go on", "--session-key", key]);
        assert_eq!(output.code, 0, "{}", output.err);
        self.home.model.last().raw
    }

    /// A conversation in the older form.
    fn converse(&self, key: &str, mut entry: Value, events: &[Value]) {
        let agent = key.split(':').nth(1).unwrap();
        let (list, id) = (
            format!("agents/{agent}/sessions/sessions.json"),
            key.replace(':', "-"),
        );
        let stored = fs::read(self.source.join(&list)).unwrap_or_default();
        let mut sessions: Value = serde_json::from_slice(&stored).unwrap_or_default();
        entry["sessionId"] = json!(id);
        sessions[key] = entry;
        self.write(&list, sessions);
        let lines: Vec<String> = events.iter().map(Value::to_string).collect();
        self.write(
            &format!("agents/{agent}/sessions/{id}.jsonl"),
            lines.join("\n"),
        );
    }
}

/// An entry with a message. An empty `parent` is none.
fn said(id: &str, parent: &str, role: &str, text: &str) -> Value {
    json!({
        "type": "message", "id": id, "parentId": Some(parent).filter(|id| !id.is_empty()),
        "timestamp": "2026-03-01T10:00:00.000Z",
        "message": {"role": role, "content": [{"type": "text", "text": text}]},
    })
}

fn exchange(question: &str) -> [Value; 2] {
    [
        said("q", "", "user", question),
        said("a", "q", "assistant", "I see."),
    ]
}

fn job(name: &str, schedule: Value) -> Value {
    json!({
        "id": name, "name": name, "enabled": true, "schedule": schedule, "sessionTarget": "isolated",
        "payload": {"kind": "agentTurn", "message": name},
    })
}

fn daily() -> Value {
    json!({"kind": "cron", "expr": "0 7 * * *"})
}

/// Every file's content and every folder, by their paths within.
fn tree(top: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in peacrab::base::disk::entries(&folder) {
            let name = path.strip_prefix(top).unwrap().to_owned();
            found.insert(name, fs::read(&path).unwrap_or_default());
            folders.extend(path.is_dir().then_some(path));
        }
    }
    found
}

/// Its path, or else the check is skipped.
fn program(name: &str) -> Option<PathBuf> {
    let folders = ["/usr/local/bin", "/usr/bin", "/bin"];
    let paths = folders.map(|folder| Path::new(folder).join(name));
    let found = paths.into_iter().find(|path| path.exists());
    if found.is_none() {
        skip(&format!(
            "{name} is missing, which a test of the import needs"
        ));
    }
    found
}
