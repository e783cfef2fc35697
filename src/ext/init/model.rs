//! The step that finds a model, and tries it.

use std::path::Path;
use std::time::Duration;

use peacrab::agent::Services;
use peacrab::agent::workspace::Workspace;
use peacrab::base::{Cancel, Result, disk, invalid, net, text, variable};
use peacrab::cli::eprint_line;
use peacrab::config::{Config, Model};
use serde_json::Value;

use super::questions::{ask, is_skip};
use crate::ext::doctor::trial;
use crate::ext::settings::{Draft, hidden};

const LOCAL_SERVERS: [&str; 4] = ["ollama", "llamacpp", "lmstudio", "vllm"];
const LOCAL_WAIT: Duration = Duration::from_secs(2);
const LIST_WAIT: Duration = Duration::from_secs(20);
const LIST_BYTES: usize = 8 << 20;
const MOST_SHOWN: usize = 20;

pub fn choose(home: &Path) -> Result<()> {
    let config = Config::load(home)?;
    let present = config.agent("main")?.model.clone();
    let local = LOCAL_SERVERS
        .iter()
        .flat_map(|name| config.model(&format!("{name}/any")));
    let found: Vec<_> = local
        .flat_map(|server| list(&server, LOCAL_WAIT).unwrap_or_default())
        .collect();
    eprint_line(match found.is_empty() {
        true => "\nNo model server was found on this machine.",
        false => "\nThese models are on this machine:",
    });
    show(&found);
    let usual = present.as_ref().or(found.first());
    let answer = ask(&format!(
        "Which model? Give {}a provider such as anthropic, openai or openrouter, or a server's address. [{}]",
        if found.is_empty() { "" } else { "a number, " },
        usual.map_or("skip", String::as_str)
    ))?;
    if is_skip(&answer) || (answer.is_empty() && (present.is_some() || usual.is_none())) {
        return Ok(());
    }
    let mut draft = Draft::open(home)?;
    let mut name = picked(&answer, &found)?;
    if name.contains("://") {
        name = add_server(&mut draft, &name)?;
    }
    let (provider, id) = name.split_once('/').unwrap_or((&name, ""));
    let provider = match config.providers.contains_key(provider) {
        true => provider.to_owned(),
        false => provider.to_lowercase(),
    };
    let server = with_key(&mut draft, &provider)?;
    let name = match id {
        "" => pick_from(&server)?,
        id => format!("{provider}/{id}"),
    };
    draft.set("agents.main.model", &name.as_str().into())?;
    eprint_line(&format!(
        "Trying {name}. A local model may take a minute to load."
    ));
    let verdict = try_model(&draft.config()?, &name)?;
    draft.save()?;
    eprint_line(&format!("✓ {name} {verdict}."));
    if variable("PEACRAB_MODEL").is_some_and(|set| set != name) {
        eprint_line("! The variable PEACRAB_MODEL names another, and wins wherever it is set.");
    }
    Ok(())
}

fn show(names: &[String]) {
    for (at, name) in names.iter().enumerate().take(MOST_SHOWN) {
        eprint_line(&format!("  {}  {}", at + 1, text::preview(name, 100)));
    }
    if names.len() > MOST_SHOWN {
        eprint_line(&format!("  and {} more", names.len() - MOST_SHOWN));
    }
}

/// The one that a number or a model's own name stands for, or the first. Any other answer stays as it is.
fn picked(answer: &str, names: &[String]) -> Result<String> {
    let has_id = |name: &&String| name.split_once('/').is_some_and(|(_, id)| id == answer);
    let Ok(number) = (if answer.is_empty() { "1" } else { answer }).parse::<usize>() else {
        return Ok(names
            .iter()
            .find(has_id)
            .map_or(answer, String::as_str)
            .to_owned());
    };
    let name = names.get(number.wrapping_sub(1)).cloned();
    name.ok_or_else(|| invalid(format!("No model has the number {number}.")))
}

fn pick_from(server: &Model) -> Result<String> {
    let names = list(server, LIST_WAIT).map_err(|(_, cause)| {
        invalid(format!(
            "{} did not list its models: {cause}. Check the key and the address, or give {}/MODEL.",
            server.base_url, server.provider
        ))
    })?;
    if let [only] = &names[..] {
        return Ok(only.clone());
    }
    show(&names);
    let name = picked(&ask("Which of them? Give a number or a name. [1]")?, &names)?;
    let prefix = format!("{}/", server.provider);
    Ok(format!(
        "{prefix}{}",
        name.strip_prefix(&prefix).unwrap_or(&name)
    ))
}

/// Returns the name of the provider that it makes for this address.
fn add_server(draft: &mut Draft, address: &str) -> Result<String> {
    let address = address.trim_end_matches('/');
    let has_path = address.matches('/').count() > 2;
    let url = format!("{address}{}", if has_path { "" } else { "/v1" });
    // Another server's entry, and its key, must not be taken for this one.
    let providers = draft.config()?.providers;
    let is_free = |name: &String| {
        providers
            .get(name)
            .is_none_or(|own| own.base_url.as_ref() == Some(&url))
    };
    let mut names = ["server".to_owned()]
        .into_iter()
        .chain((2..).map(|number| format!("server{number}")));
    let name = names.find(is_free).unwrap_or_default();
    draft.set(&format!("providers.{name}.baseUrl"), &url.into())?;
    Ok(name)
}

/// The provider, with a key if it needs one.
fn with_key(draft: &mut Draft, provider: &str) -> Result<Model> {
    let server = draft.config()?.model(&format!("{provider}/any"))?;
    let name = match server.key_source.contains('.') {
        true => format!("{}_API_KEY", provider.to_uppercase().replace('-', "_")),
        false => server.key_source.clone(),
    };
    // A service would not have this shell's variables.
    draft
        .secrets
        .extend(variable(&name).map(|key| (name.clone(), key)));
    let lacks_key = server.needs_key && server.api_key.is_none();
    if !lacks_key && !matches!(list(&server, LIST_WAIT), Err((400..=403, _))) {
        return Ok(server);
    }
    if variable(&name).is_some() {
        return Err(invalid(format!(
            "{provider} refuses the key in the variable {name}. Unset that, and run `peacrab init` again."
        )));
    }
    let key = hidden::ask(&format!("Your key for {provider} (not shown):"))?;
    if key.is_empty() {
        return Err(invalid(format!("{provider} needs a key.")));
    }
    draft.secrets.insert(name.clone(), key);
    if name != server.key_source {
        draft.set(
            &format!("providers.{provider}.apiKey"),
            &format!("${{{name}}}").into(),
        )?;
    }
    draft.config()?.model(&server.name)
}

/// A server's models that can chat, as `provider/id`. An error has the HTTP status, or 0.
fn list(server: &Model, wait: Duration) -> Result<Vec<String>, (u16, String)> {
    let url = format!("{}/models", server.base_url);
    let client = net::client(&url, server.ca_file.as_deref()).map_err(|cause| (0, cause))?;
    let mut request = client
        .timeout_global(Some(wait))
        .build()
        .new_agent()
        .get(&url);
    request = match &server.api_key {
        Some(key) if server.api == "anthropic-messages" => request
            .header("x-api-key", key)
            .header("anthropic-version", "2023-06-01"),
        Some(key) => request.header("authorization", format!("Bearer {key}")),
        None => request,
    };
    let response = request.call().map_err(|cause| (0, net::describe(&cause)))?;
    if !response.status().is_success() {
        return Err((
            response.status().as_u16(),
            format!("HTTP {}", response.status()),
        ));
    }
    let body = disk::read_up_to(response.into_body().into_reader(), LIST_BYTES).unwrap_or_default();
    let listing: Value = serde_json::from_slice(&body.0).unwrap_or_default();
    let ids = listing["data"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|model| model["id"].as_str());
    let ids = ids.filter(|id| !id.to_lowercase().contains("embed"));
    Some(
        ids.map(|id| format!("{}/{id}", server.provider))
            .collect::<Vec<_>>(),
    )
    .filter(|names| !names.is_empty())
    .ok_or((0, "it has none".into()))
}

fn try_model(config: &Config, name: &str) -> Result<&'static str> {
    let (services, model) = (Services::new(config), config.model(name)?);
    // What the server says of the model decides how it is offered tools.
    let _ = services
        .models
        .window(&model.clone().into(), &Cancel::default());
    match trial::calls_tool(
        &services,
        config,
        &Workspace::load(config, "main", true)?,
        &model,
    ) {
        Ok(true) => Ok("answers, and uses tools"),
        Ok(false) => Ok("answers. It did not use the test tool, so it may only chat"),
        Err(advice) => Err(invalid(advice)),
    }
}
