//! An OpenClaw home: its config, its shared database, its agents and its secrets.

use std::path::{Path, PathBuf};

use peacrab::base::{Result, masks};
use serde_json::Value;

use super::document;
use super::location::Location;
use super::setting::{ReadPaths, Setting};
use super::sqlite::{Database, quoted};
use super::variables::{Variables, escape, literal};

pub struct OpenClaw {
    pub location: Location,
    pub variables: Variables,
    pub state: Database,
    config: Value,
    read: ReadPaths,
}

pub struct SourceAgent<'a> {
    pub id: String,
    pub entry: Setting<'a>,
    pub workspace: PathBuf,
    /// The folder that has its keys and its models.
    pub folder: PathBuf,
    pub database: Database,
}

impl OpenClaw {
    pub fn open(location: Location, temp_dir: &Path) -> Result<OpenClaw> {
        let mut config = document::config(&location.config)?;
        let dotenv = document::text_of_file(&location.folder.join(".env"))?;
        let variables = Variables::new(&dotenv.unwrap_or_default(), &config["env"]);
        variables.fill_in(&mut config);
        mask_secrets_in("", &config);
        Ok(OpenClaw {
            state: Database::open(&location.folder.join("state/openclaw.sqlite"), temp_dir)?,
            location,
            variables,
            config,
            read: ReadPaths::default(),
        })
    }

    pub fn get(&self, keys: &str) -> Setting<'_> {
        self.top().get(keys)
    }

    pub fn top(&self) -> Setting<'_> {
        Setting::top("", &self.config, &self.read)
    }

    /// For a file beside the config that has the same shapes.
    pub fn beside<'a>(&'a self, value: &'a Value) -> Setting<'a> {
        Setting::top("(another file)", value, &self.read)
    }

    pub fn path(&self, setting: &Setting) -> Option<PathBuf> {
        Some(self.location.locate(&literal(setting.text()?)))
    }

    /// The first is the default one, which gets what names no agent.
    pub fn agents(&self, temp_dir: &Path) -> Result<Vec<SourceAgent<'_>>> {
        let mut entries = self.get("agents.entries").fields();
        for entry in self.get("agents.list").items() {
            entries.extend(entry.get("id").text().map(|id| (id, entry)));
        }
        let is_marked = |(_, entry): &(_, Setting)| entry.get("default").is_on();
        let system = self.get("agents.defaults.systemAgent.agentId").text();
        let is_usual = |(id, _): &(&str, _)| {
            *id == system.unwrap_or("main") && self.get("agents.entries").is_set()
        };
        match entries
            .iter()
            .position(is_marked)
            .or(entries.iter().position(is_usual))
        {
            Some(at) => entries[..=at].rotate_right(1),
            None if entries.is_empty() => entries.push(("main", self.get("agents.entries.main"))),
            None => {}
        }
        let is_alone = entries.len() == 1;
        let mut agents: Vec<SourceAgent> = Vec::new();
        for (id, entry) in entries {
            // OpenClaw spells an id so too, and here it becomes part of a path.
            let id = id.to_lowercase();
            let id = id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
            if agents.iter().any(|agent| agent.id == id) {
                continue;
            }
            let is_default = agents.is_empty();
            let usual = self.location.folder.join("agents").join(&id).join("agent");
            let folder = self.path(&entry.get("agentDir")).unwrap_or(usual);
            let workspace = self.path(&entry.get("workspace"));
            agents.push(SourceAgent {
                workspace: workspace.unwrap_or(self.usual_workspace(&id, is_default, is_alone)),
                database: Database::open(&folder.join("openclaw-agent.sqlite"), temp_dir)?,
                id,
                entry,
                folder,
            });
        }
        self.get("agents.defaults.workspace").take();
        Ok(agents)
    }

    /// Versions differ in where it is, so the one that exists decides.
    fn usual_workspace(&self, id: &str, is_default: bool, is_alone: bool) -> PathBuf {
        let named = self
            .location
            .workspace
            .as_ref()
            .map(|path| self.location.locate(path));
        let shared = self.path(&self.get("agents.defaults.workspace")).or(named);
        let shared = shared.unwrap_or(self.location.locate("workspace"));
        let own = self.location.locate(&format!("workspace-{id}"));
        let nested = shared.join(id);
        if !is_alone && self.get("agents.entries").is_set() && nested.is_dir() {
            nested
        } else if is_default && (shared.is_dir() || !own.is_dir()) {
            shared
        } else {
            own
        }
    }

    /// A string, or `{source, provider, id}`, as our config would have it. An error says why not.
    pub fn secret(&self, setting: &Setting) -> Result<Option<String>, String> {
        if !setting.value.is_object() {
            return Ok(setting.text().map(str::to_owned));
        }
        let field = |name: &str| setting.take()[name].as_str().unwrap_or("");
        let (id, provider) = (field("id"), field("provider"));
        let found = match field("source") {
            "env" => {
                let unset = format!("the variable {id} is not set; set it, and import again");
                return self.variables.anywhere(id).map(Some).ok_or(unset);
            }
            "file" => self.secret_in_file(provider, id),
            "store" => self.secret_in_store(id),
            _ => return Err("its secret comes from a program, and an import runs none".into()),
        };
        let found = found.map_err(|error| error.message)?;
        let secret = found.ok_or(format!("the secret `{id}` was not found"))?;
        masks::register("secret", &secret);
        Ok(Some(escape(secret.trim())))
    }

    fn secret_in_file(&self, provider: &str, id: &str) -> Result<Option<String>> {
        let provider = self.get("secrets.providers").get(provider);
        provider.take();
        let Some(path) = self.path(&provider.get("path")) else {
            return Ok(None);
        };
        if provider.get("mode").text() == Some("singleValue") {
            return document::text_of_file(&path);
        }
        let secrets = document::json(&path)?;
        Ok(secrets
            .pointer(id)
            .and_then(Value::as_str)
            .map(str::to_owned))
    }

    fn secret_in_store(&self, name: &str) -> Result<Option<String>> {
        let live = format!("WHERE name = {} AND deleted_at_ms IS NULL", quoted(name));
        let rows = self.state.rows("secret_store_entries", &["value"], &live)?;
        // Several rows of one name each belong to one person, so none can be shared by all.
        Ok(rows
            .first()
            .filter(|_| rows.len() == 1)
            .map(|row| row[0].text()))
    }
}

/// So that none reaches the report, a job or a transcript, even from a part that does not come over.
pub fn mask_secrets_in(name: &str, value: &Value) {
    match value {
        // A `sessionKey` is no secret, and neither is a reference to a variable.
        Value::String(text) if name != "sessionKey" && !text.starts_with("${") => {
            masks::register_if_named_so(name, text);
            masks::register_within(name, text);
        }
        Value::Array(items) => items.iter().for_each(|item| mask_secrets_in(name, item)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, own)| mask_secrets_in(name, own)),
        _ => {}
    }
}
