//! Asking a server about its model: how large its window is, whether it sees, and how it samples.

use std::collections::BTreeMap;
use std::time::Duration;

use peacrab::agent::model::{ModelInfo, field, is_ollama_cloud, weight, wire};
use peacrab::base::{disk, net};
use peacrab::config::Model;
use peacrab::limits::JSON_VALUES;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use serde_json::value::RawValue;
use ureq::http::Method;

use super::limits::{MODEL_LIST_BYTES, MODEL_LIST_VALUES, MODEL_LIST_WAIT, WINDOW_PROBE_WAIT};

/// How Ollama samples when a Modelfile does not say. Its `/v1` puts 1 in place of both these and the Modelfile's.
const OLLAMA_TEMPERATURE: f64 = 0.8;
const OLLAMA_TOP_P: f64 = 0.9;

/// The server could not be asked just now, so ask again next time.
pub struct NoAnswer;

pub fn ask(model: &Model) -> Result<ModelInfo, NoAnswer> {
    let root = model.base_url.trim_end_matches("/v1");
    match model.provider.as_str() {
        "ollama" => ollama(model, root),
        "lmstudio" => lm_studio(model, root),
        _ => listed(model, root, true),
    }
}

/// Each server has its own name for the list. The entries are parsed one at a time.
#[derive(Default, Deserialize)]
struct ModelList<'a> {
    #[serde(borrow)]
    data: Option<Vec<&'a RawValue>>,
    models: Option<Vec<&'a RawValue>>,
}

impl ModelList<'_> {
    fn read(body: &str) -> ModelList<'_> {
        serde_json::from_str(body).unwrap_or_default()
    }
}

fn entries<T: DeserializeOwned>(list: &Option<Vec<&RawValue>>) -> impl Iterator<Item = T> {
    list.iter().flatten().filter_map(|entry| small(entry.get()))
}

fn small<T: DeserializeOwned>(json: &str) -> Option<T> {
    if weight(json) > JSON_VALUES {
        return None;
    }
    serde_json::from_str(json).ok()
}

/// An entry of `/v1/models`, with what llama.cpp, vLLM and OpenRouter add.
#[derive(Default, Deserialize)]
struct ListedModel {
    id: Option<String>,
    owned_by: Option<String>,
    meta: Option<LlamaSettings>,
    max_model_len: Option<usize>,
    context_length: Option<usize>,
    architecture: Option<Architecture>,
    top_provider: Option<TopProvider>,
    /// Only llama-server has it, as a router.
    status: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct LlamaSettings {
    n_ctx: Option<usize>,
    n_params: Option<u64>,
}

#[derive(Deserialize)]
struct LlamaProps {
    default_generation_settings: LlamaSettings,
    chat_template_caps: Option<TemplateCapabilities>,
}

#[derive(Deserialize)]
struct TemplateCapabilities {
    supports_tool_calls: Option<bool>,
}

#[derive(Deserialize)]
struct Architecture {
    input_modalities: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
struct TopProvider {
    context_length: Option<usize>,
    max_completion_tokens: Option<usize>,
}

fn listed(model: &Model, root: &str, may_load: bool) -> Result<ModelInfo, NoAnswer> {
    let body = get(model, &format!("{}/models", model.base_url))?;
    let list = ModelList::read(&body).data;
    let first: ListedModel = entries(&list).next().unwrap_or_default();
    let owner = first.owned_by.clone().unwrap_or_default();
    // Ollama names a model's publisher there, and any other may come before its own library.
    if entries::<ListedModel>(&list).any(|entry| entry.owned_by.as_deref() == Some("library")) {
        return ollama(model, root);
    }
    if owner == "organization_owner" {
        return lm_studio(model, root);
    }
    let named = |id: &str| {
        entries::<ListedModel>(&list).find(|entry| {
            entry
                .id
                .as_ref()
                .is_some_and(|its| its.eq_ignore_ascii_case(id))
        })
    };
    // A server with one model answers to any name. A gateway has many.
    let is_only =
        model.provider != "openrouter" && list.as_ref().is_some_and(|list| list.len() == 1);
    let entry = named(&model.id)
        .or_else(|| named(model.id.rsplit_once(':')?.0)) // a way of routing, such as `:nitro`
        .or(is_only.then_some(first))
        .unwrap_or_default();
    let is_llama_server = model.provider == "llamacpp" || owner == "llamacpp";
    let mut props = None;
    if is_llama_server {
        let url = format!("{root}/props?model={}", net::percent_encode(&model.id));
        // Until a router has loaded a model, it tells no size, and only the window of its training.
        if entry.status.is_some() && entry.meta.is_none() {
            if !may_load {
                return Err(NoAnswer);
            }
            request(model, &url, Method::GET, model.first_token)?;
            return listed(model, root, false);
        }
        let url = if entry.status.is_some() {
            url
        } else {
            format!("{root}/props")
        };
        props = small::<LlamaProps>(&get(model, &url)?);
    }
    let top = entry.top_provider.unwrap_or_default();
    let parameters = entry.meta.as_ref().and_then(|meta| meta.n_params);
    let windows = [
        entry.meta.and_then(|meta| meta.n_ctx),
        props
            .as_ref()
            .and_then(|props| props.default_generation_settings.n_ctx),
        entry.max_model_len,
        top.context_length,
        entry.context_length,
    ];
    let window = windows.into_iter().find_map(size);
    let inputs = entry
        .architecture
        .and_then(|architecture| architecture.input_modalities);
    Ok(ModelInfo {
        window,
        parameters,
        has_tools: props.and_then(|props| props.chat_template_caps?.supports_tool_calls),
        is_llama_server,
        max_output: size(top.max_completion_tokens),
        vision: inputs.map(|inputs| inputs.iter().any(|input| input == "image")),
        ..ModelInfo::default()
    })
}

#[derive(Deserialize)]
struct StudioModel {
    key: String,
    #[serde(default)]
    loaded_instances: Vec<StudioInstance>,
    capabilities: Option<StudioCapabilities>,
    params_string: Option<String>,
}

#[derive(Deserialize)]
struct StudioInstance {
    #[serde(default)]
    id: String,
    config: Loaded,
}

#[derive(Deserialize)]
struct StudioCapabilities {
    vision: Option<bool>,
    trained_for_tool_use: Option<bool>,
}

/// A model in memory, at LM Studio or Ollama.
#[derive(Deserialize)]
struct Loaded {
    #[serde(default)]
    name: String,
    context_length: Option<usize>,
}

/// What counts is the window that a model was loaded with, not the largest that it could have.
fn lm_studio(model: &Model, root: &str) -> Result<ModelInfo, NoAnswer> {
    let body = get(model, &format!("{root}/api/v1/models"))?;
    for entry in entries::<StudioModel>(&ModelList::read(&body).models) {
        let instances = &entry.loaded_instances;
        let named = instances
            .iter()
            .find(|instance| instance.id.eq_ignore_ascii_case(&model.id));
        if named.is_none() && !entry.key.eq_ignore_ascii_case(&model.id) {
            continue;
        }
        let instance = named.or(instances.first());
        return Ok(ModelInfo {
            window: instance.and_then(|instance| size(instance.config.context_length)),
            vision: entry.capabilities.as_ref().and_then(|can| can.vision),
            has_tools: entry.capabilities.and_then(|can| can.trained_for_tool_use),
            parameters: entry.params_string.as_deref().and_then(parameter_count),
            ask_again: instance.is_none(),
            ..ModelInfo::default()
        });
    }
    Ok(ModelInfo::default())
}

#[derive(Deserialize)]
struct OllamaModel {
    /// The Modelfile's, one to a line.
    parameters: Option<String>,
    capabilities: Option<Vec<String>>,
    remote_host: Option<String>,
    model_info: Option<Box<RawValue>>,
    details: Option<OllamaDetails>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct OllamaDetails {
    parameter_size: Option<String>,
}

/// From `1.7B` or `361.82M`.
fn parameter_count(written: &str) -> Option<u64> {
    let (number, unit) = match written.strip_suffix('B') {
        Some(billions) => (billions, 1e9),
        None => (written.strip_suffix('M')?, 1e6),
    };
    Some((number.parse::<f64>().ok()? * unit) as u64)
}

impl OllamaModel {
    fn parameter<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        let lines = self.parameters.as_ref()?.lines();
        let mut pairs = lines.filter_map(|line| line.trim().split_once(' '));
        pairs.find(|(key, _)| *key == name)?.1.trim().parse().ok()
    }

    fn size(&self) -> Option<u64> {
        let exact = || {
            let info: BTreeMap<String, Box<RawValue>> = small(self.model_info.as_ref()?.get())?;
            field(Some(info.get("general.parameter_count")?))
        };
        exact().or_else(|| parameter_count(self.details.as_ref()?.parameter_size.as_ref()?))
    }

    fn trained_window(&self) -> Option<usize> {
        let info: BTreeMap<String, Box<RawValue>> = small(self.model_info.as_ref()?.get())?;
        let (_, tokens) = info
            .iter()
            .find(|(key, _)| key.ends_with(".context_length"))?;
        size(field(Some(tokens)))
    }
}

fn ollama(model: &Model, root: &str) -> Result<ModelInfo, NoAnswer> {
    let mut info = ModelInfo {
        is_ollama: true,
        in_cloud: is_ollama_cloud(model),
        ..ModelInfo::default()
    };
    // It reads the model's file for this, which takes a busy board some seconds.
    let shown = request(
        model,
        &format!("{root}/api/show"),
        Method::POST,
        MODEL_LIST_WAIT,
    )?;
    // Its list of tensors is long, and is passed over.
    let shown = serde_json::from_str::<OllamaModel>(&shown).ok();
    if let Some(shown) = &shown {
        if shown
            .error
            .as_ref()
            .is_some_and(|error| error.contains("not found"))
        {
            return Err(NoAnswer); // it may be pulled at any moment
        }
        info.in_cloud |= shown
            .remote_host
            .as_ref()
            .is_some_and(|host| !host.is_empty());
        let can = |what: &str| Some(shown.capabilities.as_ref()?.iter().any(|word| word == what));
        (info.vision, info.has_tools) = (can("vision"), can("tools"));
        info.parameters = shown.size();
        let usual = |value: f64| (!info.in_cloud && shown.error.is_none()).then_some(value);
        info.temperature = shown.parameter("temperature").or(usual(OLLAMA_TEMPERATURE));
        info.top_p = shown.parameter("top_p").or(usual(OLLAMA_TOP_P));
    }
    info.window = if info.in_cloud {
        shown.and_then(|shown| shown.trained_window())
    } else {
        ollama_window(model, root)?.or_else(|| size(shown?.parameter("num_ctx")))
    };
    Ok(info)
}

/// Ollama tells the window only of a loaded model. Loading it is what our first request would do anyway.
fn ollama_window(model: &Model, root: &str) -> Result<Option<usize>, NoAnswer> {
    let ours = ollama_name(&model.id);
    for may_load in [true, false] {
        let body = get(model, &format!("{root}/api/ps"))?;
        let running = ModelList::read(&body).models;
        if let Some(entry) =
            entries::<Loaded>(&running).find(|entry| ollama_name(&entry.name) == ours)
        {
            return Ok(size(entry.context_length));
        }
        if running.is_none() || !may_load {
            break;
        }
        request(
            model,
            &format!("{root}/api/generate"),
            Method::POST,
            model.first_token,
        )?;
    }
    Ok(None)
}

/// The one form of all the ways to write a name.
fn ollama_name(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let name = name
        .trim_start_matches("registry.ollama.ai/")
        .trim_start_matches("library/");
    name.trim_end_matches(":local")
        .trim_end_matches(":latest")
        .to_owned()
}

fn size(tokens: Option<usize>) -> Option<usize> {
    tokens.filter(|tokens| (256..=100_000_000).contains(tokens))
}

fn get(model: &Model, url: &str) -> Result<String, NoAnswer> {
    let wait = if model.local {
        WINDOW_PROBE_WAIT
    } else {
        MODEL_LIST_WAIT
    };
    request(model, url, Method::GET, wait)
}

/// A POST has the model's name as its body. An answer that is too slow or too large counts as empty.
fn request(model: &Model, url: &str, method: Method, wait: Duration) -> Result<String, NoAnswer> {
    let wait = wait.min(model.first_token);
    let client = net::client(url, model.ca_file.as_deref()).map_err(|_| NoAnswer)?;
    let client = client.timeout_global(Some(wait)).build().new_agent();
    let response = match method {
        Method::POST => {
            wire::authorise(client.post(url), model).send(json!({"model": model.id}).to_string())
        }
        _ => wire::authorise(client.get(url), model).call(),
    };
    match response {
        Ok(response) if response.status() != 503 => {
            let (bytes, _) = disk::read_up_to(response.into_body().into_reader(), MODEL_LIST_BYTES)
                .unwrap_or_default();
            let body = String::from_utf8(bytes).ok();
            Ok(body
                .filter(|body| weight(body) <= MODEL_LIST_VALUES)
                .unwrap_or_default())
        }
        Err(ureq::Error::Timeout(_)) if wait <= MODEL_LIST_WAIT => Ok(String::new()),
        _ => Err(NoAnswer),
    }
}
