//! Asking a local server how large its window is.

use serde_json::{Value, json};

use super::wire;
use crate::base::net;
use crate::config::Model;
use crate::limits::{TEXT_FILE_BYTES, WINDOW_PROBE_WAIT};
use crate::storage::disk;

/// The server could not be asked just now, so ask again next time.
pub struct NoAnswer;

pub fn window(model: &Model) -> Result<Option<usize>, NoAnswer> {
    let root = model.base_url.trim_end_matches("/v1");
    if model.provider == "ollama" {
        return ollama_window(model, root);
    }
    let listed = request(model, &format!("{}/models", model.base_url), None)?;
    let models = listed["data"].as_array().map_or(&[][..], Vec::as_slice);
    let entry = models
        .iter()
        .find(|entry| entry["id"] == model.id)
        .or(models.first().filter(|_| models.len() == 1));
    if let Some(window) =
        entry.and_then(|entry| size(&entry["meta"]["n_ctx"]).or(size(&entry["max_model_len"])))
    {
        return Ok(Some(window));
    }
    let owner = models
        .first()
        .map_or(&Value::Null, |entry| &entry["owned_by"]);
    if model.provider == "llamacpp" || owner == "llamacpp" {
        Ok(size(
            &request(model, &format!("{root}/props"), None)?["default_generation_settings"]["n_ctx"],
        ))
    } else if owner == "library" {
        ollama_window(model, root)
    } else {
        Ok(None)
    }
}

/// Ollama tells the window only of a loaded model. Loading it is what our first request would do anyway.
fn ollama_window(model: &Model, root: &str) -> Result<Option<usize>, NoAnswer> {
    let loaded = || {
        let running = request(model, &format!("{root}/api/ps"), None)?;
        let is_ours = |entry: &&Value| {
            entry["name"] == model.id || entry["name"] == format!("{}:latest", model.id)
        };
        Ok(running["models"].as_array().map(|models| {
            models
                .iter()
                .find(is_ours)
                .map(|e| size(&e["context_length"]))
        }))
    };
    match loaded()? {
        None => Ok(None),
        Some(Some(window)) => Ok(window),
        Some(None) => {
            request(
                model,
                &format!("{root}/api/generate"),
                Some(json!({"model": model.id})),
            )?;
            loaded()?.flatten().ok_or(NoAnswer)
        }
    }
}

fn size(value: &Value) -> Option<usize> {
    value
        .as_u64()
        .filter(|tokens| (256..=100_000_000).contains(tokens))
        .map(|tokens| tokens as usize)
}

/// An answer that is no JSON counts as null.
fn request(model: &Model, url: &str, body: Option<Value>) -> Result<Value, NoAnswer> {
    let wait = if body.is_some() {
        model.first_token
    } else {
        WINDOW_PROBE_WAIT.min(model.first_token)
    };
    let client = net::client(url, model.ca_file.as_deref()).map_err(|_| NoAnswer)?;
    let client = client.timeout_global(Some(wait)).build().new_agent();
    let response = match body {
        Some(body) => wire::authorise(client.post(url), model).send(body.to_string()),
        None => wire::authorise(client.get(url), model).call(),
    };
    match response {
        Ok(response) if response.status() != 503 => {
            let (bytes, _) = disk::read_up_to(response.into_body().into_reader(), TEXT_FILE_BYTES)
                .unwrap_or_default();
            Ok(serde_json::from_slice(&bytes).unwrap_or_default())
        }
        Err(ureq::Error::Timeout(_)) if wait <= WINDOW_PROBE_WAIT => Ok(Value::Null),
        _ => Err(NoAnswer),
    }
}
