//! Calls to the homeserver.

use std::fs::File;
use std::io::Read;

use peacrab::base::{Result, percent_encode};
use serde_json::Value;

use super::settings::MatrixSection;
use crate::ext::channels::{ApiError, Payload, RestClient, rest, text_in};

pub struct Homeserver {
    rest: RestClient,
    authorization: String,
}

/// The path of something in a room. Each of `parts` may be anyone's text.
pub fn in_room(room: &str, parts: &[&str]) -> String {
    let parts = parts
        .iter()
        .map(|part| format!("/{}", percent_encode(part)));
    format!(
        "/rooms/{}{}",
        percent_encode(room),
        parts.collect::<String>()
    )
}

impl Homeserver {
    pub fn new(section: &MatrixSection) -> Result<Homeserver> {
        Ok(Homeserver {
            rest: RestClient::new(section.base_url.as_deref().unwrap_or(""))?,
            authorization: format!("Bearer {}", section.token.trim()),
        })
    }

    fn ask(&self, method: &str, path: &str, payload: Payload) -> Result<Value, ApiError> {
        let answer = self.rest.call(
            method,
            path,
            &[("authorization", &self.authorization)],
            payload,
        );
        answer.map_err(|error| {
            error.explained("error", |body| {
                Some(body["retry_after_ms"].as_f64()? / 1000.0)
            })
        })
    }

    pub fn call(&self, method: &str, path: &str, payload: Payload) -> Result<Value, ApiError> {
        self.ask(method, &format!("/_matrix/client/v3{path}"), payload)
    }

    pub fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.call("GET", path, Payload::Nothing)
    }

    pub fn whoami(&self) -> Result<String, ApiError> {
        let me = self.get("/account/whoami")?;
        me["user_id"]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| ApiError::no_response("that is no Matrix homeserver"))
    }

    /// Returns the file's `mxc://` address.
    pub fn upload(&self, name: &str, mime_type: &str, content: &File) -> Result<String, ApiError> {
        let path = format!("/_matrix/media/v3/upload?filename={}", percent_encode(name));
        let stored = self.ask("POST", &path, Payload::File { mime_type, content })?;
        Ok(text_in(&stored["content_uri"]).to_owned())
    }

    pub fn download(&self, address: &str) -> Result<Box<dyn Read>, String> {
        let parts = address
            .strip_prefix("mxc://")
            .and_then(|rest| rest.split_once('/'));
        let is_plain = |part: &str| !part.is_empty() && !part.starts_with('.');
        let (server, id) = parts
            .filter(|(server, id)| is_plain(server) && is_plain(id))
            .ok_or("it has no valid address")?;
        let url = format!(
            "{}/_matrix/client/v1/media/download/{}/{}",
            self.rest.base,
            percent_encode(server),
            percent_encode(id)
        );
        rest::download(&url, &[("authorization", &self.authorization)])
    }
}
