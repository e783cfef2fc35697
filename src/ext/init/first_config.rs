//! A short, commented config, from the options alone.

use std::io::{ErrorKind, Write};

use peacrab::base::{Result, disk, env, invalid, net, storage};
use peacrab::cli::{Args, Exit, eprint_line, print};
use peacrab::config::Config;
use serde_json::Value;

const SUGGESTED: &str = "ollama/granite3.3:2b";

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.make_home()?;
    super::give_advice(home);
    let path = home.join("config.json");
    let exists = || {
        eprint_line(&format!(
            "{} exists already, and was left as it is. Change it with `peacrab config set`, or with `peacrab init` alone on a terminal.",
            path.display()
        ));
        Ok(Exit::Failed)
    };
    if path.symlink_metadata().is_ok() {
        return exists();
    }
    let given = |option| args.get(option).map(str::to_owned);
    let model = given("--model")
        .or(env::variable("PEACRAB_MODEL"))
        .unwrap_or(SUGGESTED.into());
    if !model.contains('/') {
        Config::default().model(&model)?;
    }
    let provider = model.split('/').next().unwrap_or("");
    let is_own = Config::default().model(&model).is_err();
    let (base_url, key_variable) = (given("--base-url"), given("--key-variable"));
    if is_own && base_url.is_none() {
        return Err(invalid(format!(
            "`{provider}` is not a well-known provider, so give its address with --base-url."
        )));
    }
    if key_variable
        .as_ref()
        .is_some_and(|name| !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
    {
        return Err(invalid(
            "--key-variable takes a variable's name, such as MY_API_KEY, and not the key itself.",
        ));
    }

    let search = search_line(given("--search"))?;
    let config = Config::parse(
        &template(&model, provider, base_url.as_deref(), None, &search),
        home,
    )?;
    let resolved = config.model(&model)?;
    let content = template(
        &model,
        provider,
        base_url.as_deref(),
        key_variable.as_deref(),
        &search,
    );
    match disk::private()
        .create_new(true)
        .open(&path)
        .and_then(|mut file| file.write_all(content.as_bytes()).and(file.sync_all()))
    {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return exists(),
        written => written.map_err(|cause| storage(&path, cause))?,
    }
    let needed = key_variable
        .or(resolved.needs_key.then_some(resolved.key_source))
        .filter(|name| config.variable(name).is_none());
    let first = needed.map_or(String::new(), |name| {
        format!("Store your key with `peacrab secret set {name}`. ")
    });
    print(&format!(
        "Wrote {}.\n{first}`peacrab doctor` checks the set-up, and `peacrab chat` starts talking.",
        path.display()
    ))
}

/// The config's `search`, from a provider's name or a SearXNG's address.
fn search_line(choice: Option<String>) -> Result<String> {
    let choice = choice
        .map(|choice| choice.trim().to_owned())
        .filter(|choice| !choice.eq_ignore_ascii_case("none"));
    let Some(choice) = choice else {
        return Ok(
            r#"// "search": { "provider": "searxng", "baseUrl": "http://127.0.0.1:8888" },"#.into(),
        );
    };
    match choice.to_lowercase().as_str() {
        name @ ("brave" | "tavily" | "bocha") => Ok(format!(
            "// Its key is taken from {}_API_KEY.\n  \"search\": {{ \"provider\": \"{name}\" }},",
            name.to_uppercase()
        )),
        _ if net::host(&choice).is_some() => Ok(format!(
            r#""search": {{ "provider": "searxng", "baseUrl": {} }},"#,
            Value::from(choice)
        )),
        _ => Err(invalid(
            "For --search, give brave, tavily, bocha, none, or the address of a SearXNG.",
        )),
    }
}

fn template(
    model: &str,
    provider: &str,
    base_url: Option<&str>,
    key_variable: Option<&str>,
    search: &str,
) -> String {
    let url = base_url.map(|url| format!("\"baseUrl\": {}", Value::from(url)));
    let key = key_variable.map(|name| format!("\"apiKey\": \"${{{name}}}\""));
    let settings = url.into_iter().chain(key).collect::<Vec<_>>().join(", ");
    let providers = match settings.as_str() {
        "" => String::new(),
        settings => format!(
            "  \"providers\": {{\n    {}: {{ {settings} }},\n  }},\n",
            Value::from(provider)
        ),
    };
    include_str!("config-template.jsonc")
        .replacen("MODEL", &Value::from(model).to_string(), 1)
        .replacen("SEARCH\n", &format!("  {search}\n"), 1)
        .replacen("PROVIDERS\n", &providers, 1)
}
