//! Turning `provider/model` into all that a request needs, from the config and the well-known providers.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value};

use super::schema::{Config, Provider, Strings};
use crate::base::{Result, invalid, net, text, variable};
use crate::extension::{self, Name};
use crate::limits::{CONNECT_WAIT, Seconds, THINKING_WAIT};

pub const NO_MODEL: &str = "No model is set. Any one of these sets it:
  peacrab agent --model ollama/granite3.3:2b -m hello
  export PEACRAB_MODEL=ollama/granite3.3:2b    (or openai/…, anthropic/…, with the usual key variable)
  peacrab init
A server that is running sees the variable after a restart, and the config after `peacrab reload`.";

/// Name, base URL, key variable.
const WELL_KNOWN: [(&str, &str, &str); 14] = [
    ("openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    (
        "anthropic",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
    ),
    ("ollama", "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY"),
    ("llamacpp", "http://127.0.0.1:8080/v1", "LLAMA_API_KEY"),
    ("vllm", "http://127.0.0.1:8000/v1", "VLLM_API_KEY"),
    ("lmstudio", "http://127.0.0.1:1234/v1", "LM_API_TOKEN"),
    (
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
    ),
    ("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    ("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    ("mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    (
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
    ),
    (
        "qwen",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
    ),
    ("moonshot", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
    ("zhipu", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
];

pub(crate) fn is_well_known(provider: &str) -> bool {
    WELL_KNOWN.iter().any(|(name, ..)| *name == provider)
}

#[derive(Clone)]
pub struct Model {
    /// `provider/id`
    pub name: String,
    pub provider: String,
    pub id: String,
    /// The name of its wire format.
    pub api: String,
    pub base_url: String,
    /// The one in use, of `api_keys`.
    pub api_key: Option<String>,
    pub api_keys: Vec<String>,
    /// Where the key comes from, for error messages.
    pub key_source: String,
    /// A public service that is sure to refuse a request without a key.
    pub needs_key: bool,
    /// On this machine or its network.
    pub local: bool,
    /// Its provider is a well-known one that runs on the user's own machine.
    pub is_self_hosted: bool,
    pub window: Option<usize>,
    pub max_output: Option<usize>,
    /// Each request must limit its output: Anthropic demands it, and without it OpenRouter wants
    /// credit for the most that the model could write.
    pub needs_output_cap: bool,
    /// What the config says, which wins over what the server says.
    pub vision: Option<bool>,
    /// It can be sent a PDF, wherever it can be sent an image.
    pub takes_pdf: bool,
    /// The name of its tool style, unless that is left to `auto`.
    pub tool_style: Option<String>,
    /// The most calls at once, and the name (the provider's or the model's) that they are counted under.
    pub max_concurrent: Option<(String, usize)>,
    pub connect: Duration,
    pub first_token: Duration,
    pub stall: Duration,
    /// The longest silence while the model thinks.
    pub thinking: Duration,
    pub headers: Strings,
    pub extra_body: Map<String, Value>,
    pub ca_file: Option<PathBuf>,
    pub quirks: Quirks,
}

/// Where a server departs from the usual request. Some are known in advance; the rest are learned from errors.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quirks {
    pub no_tools: bool,
    pub no_images: bool,
    pub no_tool_choice: bool,
    pub no_stream_options: bool,
    pub no_response_format: bool,
    pub no_cache_control: bool,
    pub no_signed_thinking: bool,
    pub no_reasoning_effort: bool,
    pub needs_reasoning_content: bool,
    pub needs_thought_signature: bool,
    pub needs_alternation: bool,
    pub max_completion_tokens: bool,
    pub no_external_tools: bool,
    /// It refuses even the call ids that it made, as a router does that has changed its mind.
    pub needs_portable_ids: bool,
    /// It caches a prompt only up to a `cache_control` mark, also in Chat Completions.
    pub needs_cache_marks: bool,
    /// It wants `reasoning` back with the calls that it led to.
    pub takes_reasoning: bool,
    /// Its server can be told to skip the model's thinking.
    pub can_skip_thinking: bool,
    /// The request tells it so.
    pub skips_thinking: bool,
    /// It has spent a whole reply on thinking.
    pub thinks: bool,
    /// The most output that the model, or the account's credit, allows.
    pub output_cap: Option<usize>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
}

impl Config {
    pub fn model(&self, name: &str) -> Result<Model> {
        let (provider, id) = self.split_model(name.trim())?;
        let unset = Provider::default();
        let shared = self.providers.get(provider).unwrap_or(&unset);
        let own = shared.models.get(id).unwrap_or(&unset);
        let known = WELL_KNOWN.iter().find(|(name, ..)| *name == provider);
        let known_local = known.is_some_and(|(_, url, _)| net::is_local(url));

        let configured_url = own.base_url.clone().or(shared.base_url.clone());
        let needs_key = configured_url.is_none() && !known_local;
        let from_variable = || {
            variable("OLLAMA_HOST")
                .filter(|_| provider == "ollama")
                .map(|host| ollama_url(&host))
        };
        let base_url = configured_url
            .or_else(from_variable)
            .or(known.map(|(_, url, _)| url.to_string()));
        let base_url = base_url
            .unwrap_or_default()
            .trim()
            .trim_end_matches('/')
            .to_owned();
        let local = net::is_local(&base_url);
        let configured_key = own.api_key.as_ref().or(shared.api_key.as_ref());
        let key_variable = known
            .filter(|_| configured_key.is_none())
            .map(|(.., variable)| *variable);
        let mut api_keys: Vec<String> = Vec::new();
        for key in configured_key
            .into_iter()
            .flatten()
            .cloned()
            .chain(key_variable.and_then(|name| self.variable(name)))
        {
            let key = key.trim().to_owned();
            if !key.is_empty() && !api_keys.contains(&key) {
                api_keys.push(key);
            }
        }
        let own_place = if own.api_key.is_some() {
            format!(".models.{id}")
        } else {
            String::new()
        };
        let seconds = |pick: fn(&Provider) -> Option<Seconds>, default: Duration| {
            pick(own)
                .or(pick(shared))
                .map_or(default, |seconds| seconds.0)
        };
        let pdf = own.pdf.or(shared.pdf);
        let vision = own.vision.or(shared.vision).or(pdf.filter(|takes| *takes));
        let usually_sees = matches!(provider, "openai" | "anthropic" | "gemini");
        let api = own.api.as_deref().or(shared.api.as_deref());
        let api = api.unwrap_or(usual_api(provider, id));
        if let Some(missing) = extension::missing(Name::Value(api)) {
            return Err(invalid(format!(
                "{name} needs the API {api}, and {}.",
                missing.message()
            )));
        }
        let style = own.tool_style.as_ref().or(shared.tool_style.as_ref());
        // Ollama sends nothing while the model writes a tool call.
        let stall = seconds(
            |p| p.stall_seconds,
            Duration::from_secs(if local { 600 } else { 120 }),
        );
        let name = format!("{provider}/{id}");
        let shared_most = shared
            .max_concurrent
            .or(known_local.then_some(1))
            .map(|most| (provider.to_owned(), most));
        Ok(Model {
            provider: provider.to_owned(),
            id: id.to_owned(),
            api: api.to_owned(),
            needs_output_cap: api == "anthropic-messages" || provider == "openrouter",
            vision,
            takes_pdf: pdf
                .unwrap_or(usually_sees || provider == "openrouter" || api != "openai-completions"),
            tool_style: style.filter(|style| *style != "auto").cloned(),
            api_key: api_keys.first().cloned(),
            api_keys,
            key_source: key_variable.map_or(
                format!("providers.{provider}{own_place}.apiKey"),
                str::to_owned,
            ),
            needs_key,
            local,
            is_self_hosted: known_local,
            window: own.context_window.or(shared.context_window),
            max_output: own.max_output_tokens.or(shared.max_output_tokens),
            max_concurrent: own
                .max_concurrent
                .map(|most| (name.clone(), most))
                .or(shared_most),
            connect: seconds(|p| p.connect_seconds, CONNECT_WAIT),
            first_token: seconds(
                |p| p.first_token_seconds,
                Duration::from_secs(if local { 900 } else { 180 }),
            ),
            stall,
            thinking: seconds(|p| p.first_token_seconds, THINKING_WAIT).max(stall),
            headers: shared
                .headers
                .clone()
                .into_iter()
                .chain(own.headers.clone())
                .collect(),
            extra_body: shared
                .extra_body
                .clone()
                .into_iter()
                .chain(own.extra_body.clone())
                .collect(),
            ca_file: own.ca_file.clone().or(shared.ca_file.clone()),
            quirks: Quirks {
                no_tools: !own.tools.or(shared.tools).unwrap_or(true),
                no_images: !vision.unwrap_or(usually_sees),
                needs_cache_marks: provider == "openrouter"
                    && id.trim_start_matches('~').starts_with("anthropic/"),
                takes_reasoning: provider == "ollama",
                no_stream_options: provider == "mistral",
                needs_alternation: provider == "mistral",
                needs_reasoning_content: matches!(provider, "deepseek" | "moonshot" | "zhipu"),
                needs_thought_signature: provider == "gemini",
                max_completion_tokens: provider == "openai",
                ..Quirks::default()
            },
            base_url,
            name,
        })
    }

    fn split_model<'a>(&self, name: &'a str) -> Result<(&'a str, &'a str)> {
        let well_formed = name.len() <= 300 && !name.contains(char::is_control);
        let Some((provider, id)) = name
            .split_once('/')
            .filter(|(_, id)| well_formed && !id.is_empty())
        else {
            let name = text::preview(name, 80);
            return Err(invalid(format!(
                "`{name}` is not provider/model. Write it like ollama/granite3.3:2b."
            )));
        };
        if self.providers.contains_key(provider) || is_well_known(provider) {
            return Ok((provider, id));
        }
        let names = self
            .providers
            .keys()
            .map(String::as_str)
            .chain(WELL_KNOWN.iter().map(|(name, ..)| *name));
        let suggestion = text::suggestion(provider, names);
        Err(invalid(format!(
            "There is no provider `{provider}`.{suggestion} Add your own under `providers` in the config."
        )))
    }
}

/// From GPT-5 on, OpenAI's models combine tools with reasoning only in the Responses API.
fn usual_api(provider: &str, id: &str) -> &'static str {
    let generation = id
        .strip_prefix("gpt-")
        .and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
    let reasons = generation
        .and_then(|number| number.parse::<u32>().ok())
        .is_some_and(|number| number >= 5)
        || matches!(id.as_bytes(), [b'o', b'1'..=b'9', ..]);
    match provider {
        "anthropic" => "anthropic-messages",
        "openai" if reasons => "openai-responses",
        _ => "openai-completions",
    }
}

/// `OLLAMA_HOST` may leave out the scheme and the port.
fn ollama_url(host: &str) -> String {
    let host = host.trim_end_matches('/');
    match (host.contains("://"), host.contains(':')) {
        (true, _) => format!("{host}/v1"),
        (false, true) => format!("http://{host}/v1"),
        (false, false) => format!("http://{host}:11434/v1"),
    }
}
