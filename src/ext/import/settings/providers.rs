//! Providers, with their models and keys.

use std::collections::BTreeSet;

use peacrab::base::{Result, masks};
use peacrab::config::Config;
use serde_json::{Value, json};

use super::draft::Draft;
use super::{keys, model_ids};
use crate::ext::import::source::document;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent};
use crate::ext::import::source::setting::Setting;
use crate::ext::import::source::variables::is_variable_name;

/// Where OpenClaw's name for a well-known provider is not ours.
fn our_name(provider: &str) -> &str {
    match provider {
        "google" => "gemini",
        "zai" | "z.ai" | "z-ai" => "zhipu",
        other => other,
    }
}

/// `provider/model` in OpenClaw's names, for what may be an alias or a bare id.
fn in_full(source: &OpenClaw, written: &str) -> String {
    for (name, entry) in source.get("agents.defaults.models").fields() {
        let alias = entry.get("alias").text();
        if alias.is_some_and(|alias| alias.eq_ignore_ascii_case(written)) {
            return name.to_owned();
        }
    }
    for (name, provider) in source.get("models.providers").fields() {
        let models = provider.get("models").items();
        if !written.contains('/') && models.iter().any(|model| model.value["id"] == written) {
            return format!("{name}/{written}");
        }
    }
    written.to_owned()
}

/// Our name for a model that an agent or a job has.
pub fn model_name(source: &OpenClaw, written: &str, config: &Config) -> Result<String, String> {
    let full = in_full(source, written);
    let (provider, id) = full.split_once('/').ok_or("it names no provider")?;
    let provider = provider.trim().to_lowercase();
    let ours = our_name(&provider);
    let entries = source.get("models.providers").fields();
    let had_entry = entries
        .iter()
        .any(|(name, _)| name.eq_ignore_ascii_case(&provider));
    // A well-known provider may have the same name, and the conversation would then go to that one.
    if had_entry && !config.providers.contains_key(ours) {
        return Err("its provider did not come over".into());
    }
    let name = format!("{ours}/{}", model_ids::as_sent(ours, id));
    config.model(&name).map_err(|error| error.message)?;
    Ok(name)
}

/// The primary model, if there is one, and the fallbacks. An agent's own model inherits none.
pub fn models_of(source: &OpenClaw, agent: &SourceAgent) -> (Option<String>, Vec<String>) {
    let (own, usual) = (
        agent.entry.get("model"),
        source.get("agents.defaults.model"),
    );
    let primary = |model: &Setting| {
        model
            .text()
            .or(model.get("primary").text())
            .map(str::to_owned)
    };
    let model = own.or(usual.clone());
    (
        primary(&model).or(primary(&usual)),
        model.get("fallbacks").names(),
    )
}

pub fn import(source: &OpenClaw, agents: &[SourceAgent], draft: &mut Draft) -> Result<()> {
    let stored = keys::stored(source, agents, &mut draft.report)?;
    let mut catalogues = Vec::new();
    let listed = source.get("agents.defaults.models").fields();
    let mut used: Vec<String> = listed.iter().map(|(name, _)| name.to_string()).collect();
    for agent in agents {
        let (primary, fallbacks) = models_of(source, agent);
        used.extend(
            primary
                .iter()
                .chain(&fallbacks)
                .map(|name| in_full(source, name)),
        );
        catalogues.push(document::json(&agent.folder.join("models.json"))?);
    }
    let entries = source.get("models.providers").fields();
    let used = used.iter().filter_map(|name| Some(name.split_once('/')?.0));
    let names = used.chain(entries.iter().map(|(name, _)| *name));
    let mut names: BTreeSet<String> = names.map(str::to_lowercase).collect();
    names.extend(stored.keys().cloned());

    for name in &names {
        let own = entries
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name));
        let catalogued = catalogues
            .iter()
            .map(|catalogue| &catalogue["providers"][name]);
        let catalogued = catalogued.into_iter().find(|entry| entry.is_object());
        let entry = match own {
            Some((_, entry)) => entry.clone(),
            None => source.beside(catalogued.unwrap_or(&Value::Null)),
        };
        let stored = stored.get(name).map_or(&[][..], Vec::as_slice);
        import_one(source, our_name(name), &entry, stored, draft);
    }
    Ok(())
}

fn import_one(
    source: &OpenClaw,
    name: &str,
    entry: &Setting,
    stored: &[String],
    draft: &mut Draft,
) {
    let (what, path) = (format!("The provider {name}"), ["providers", name]);
    let well_known = Config::default().model(&format!("{name}/any")).ok();
    let provider = match describe(source, name, entry) {
        Ok(provider) if provider["baseUrl"].is_null() && well_known.is_none() => {
            Err("its address is built into OpenClaw. Add it under `providers`, with `baseUrl` and `apiKey`".into())
        }
        described => described,
    };
    if !draft.try_put(&what, &path, provider) {
        entry.take();
        return;
    }
    if entry.get("api").word().as_deref() == Some("ollama") {
        draft.report.note(&format!(
            "OpenClaw could ask the Ollama {name} for a larger window, and its /v1 cannot be asked. Start it with OLLAMA_CONTEXT_LENGTH set to the window that you want."
        ));
    }
    import_prices(name, entry, draft);
    let mut keys = Vec::new();
    match source.secret(&entry.get("apiKey")) {
        // A bare name stands for that variable.
        Ok(Some(key)) if is_variable_name(&key) && key.contains('_') => {
            keys.extend(source.variables.anywhere(&key));
        }
        // The mark in `models.json` for a key that is kept elsewhere.
        Ok(key) => keys.extend(key.filter(|key| key != "secretref-managed")),
        Err(why) => draft.report.left(&format!("The key of {name}"), &why),
    }
    for key in stored {
        if !keys.contains(key) {
            keys.push(key.clone());
        }
    }
    if let Some(model) = well_known.filter(|_| keys.is_empty()) {
        keys.extend(source.variables.get(&model.key_source));
    }
    let Some(key) = keys.first() else {
        return;
    };
    keys.iter()
        .filter(|key| !key.starts_with("${"))
        .for_each(|key| masks::register("apiKey", key));
    if let Err(why) = draft.put(&["providers", name, "apiKey"], json!(key)) {
        draft.report.left(&format!("The key of {name}"), &why);
    } else if keys.len() > 1
        && draft
            .put(&["providers", name, "apiKey"], json!(keys))
            .is_err()
    {
        draft.report.left(
            &format!("The further keys of {name}"),
            "only the first could be used",
        );
    }
    if entry.get("authHeader").is_on() {
        // It fails only where the key has, which is reported.
        let header = ["providers", name, "headers", "Authorization"];
        let _ = draft.put(&header, json!(format!("Bearer {key}")));
    }
}

/// Both programs price a million tokens. OpenClaw writes zeros where it knows no price.
fn import_prices(name: &str, entry: &Setting, draft: &mut Draft) {
    for model in entry.get("models").items() {
        let cost = model.get("cost").take();
        let is_known = ["input", "output"]
            .iter()
            .any(|key| cost[key].as_f64() > Some(0.0));
        let (Some(id), true) = (model.get("id").text(), is_known) else {
            continue;
        };
        let id = &model_ids::as_sent(name, id);
        let price = json!({"input": cost["input"], "output": cost["output"], "cacheRead": cost["cacheRead"]});
        if let Err(why) = draft.put(&["providers", name, "models", id, "price"], price) {
            draft
                .report
                .left(&format!("The price of {name}/{id}"), &why);
        }
    }
}

fn describe(source: &OpenClaw, name: &str, entry: &Setting) -> Result<Value, String> {
    let mut provider = address(entry, None)?;
    provider["headers"] = strings(source, &entry.get("headers"))?;
    for model in entry.get("models").items() {
        let Some(id) = model.get("id").text() else {
            continue;
        };
        let mut own = address(&model, Some(entry))?;
        let tokens = |key| {
            model
                .get(key)
                .number()
                .map(|tokens| tokens as u64)
                .filter(|&n| n > 0)
        };
        own["contextWindow"] = json!(tokens("contextTokens").or(tokens("contextWindow")));
        own["maxOutputTokens"] = json!(tokens("maxTokens"));
        let input = model.get("input");
        own["vision"] = json!(
            input
                .is_set()
                .then(|| input.names().contains(&"image".into()))
        );
        // These describe the model, and change no request.
        ["name", "reasoning"]
            .iter()
            .for_each(|key| _ = model.get(key).take());
        provider["models"][model_ids::as_sent(name, id)] = own;
    }
    Ok(provider)
}

/// `api` and `baseUrl`, of a provider or of one of its models.
fn address(entry: &Setting, provider: Option<&Setting>) -> Result<Value, String> {
    let url = entry
        .get("baseUrl")
        .text()
        .map(|url| url.trim_end_matches('/'));
    let (own, inherited) = (
        entry.get("api").word(),
        provider.and_then(|it| it.get("api").word()),
    );
    let own = own.filter(|api| Some(api) != inherited.as_ref());
    let google = "https://generativelanguage.googleapis.com";
    Ok(
        match own.as_ref().or(inherited.as_ref()).map(String::as_str) {
            None | Some("openai-completions" | "openai-responses" | "anthropic-messages") => {
                json!({"api": own, "baseUrl": url})
            }
            // Ollama and Google also speak Chat Completions, beside their own APIs.
            Some("ollama") => {
                json!({"baseUrl": url.map(|url| format!("{}/v1", url.trim_end_matches("/v1")))})
            }
            Some("google-generative-ai")
                if url
                    .is_none_or(|url| url.starts_with(&format!("{google}/")) || url == google) =>
            {
                json!({"baseUrl": url.map(|_| format!("{google}/v1beta/openai"))})
            }
            Some(api) => return Err(format!("peacrab does not speak its API, {api}")),
        },
    )
}

/// Headers or variables, any of which may be a secret.
pub fn strings(source: &OpenClaw, map: &Setting) -> Result<Value, String> {
    let mut strings = json!({});
    for (name, setting) in map.fields() {
        strings[name] = match setting.take() {
            Value::Object(_) => json!(source.secret(&setting)?),
            Value::Number(_) | Value::Bool(_) => json!(setting.value.to_string()),
            other => other.clone(),
        };
    }
    Ok(strings)
}
