//! Calls to the Bot API. The token is in every URL, so every error is masked here, where it becomes text.

use std::fmt;
use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::Response;
use ureq::{Agent, Body, SendBody};

use super::settings::TelegramSection;
use crate::base::error::{Result, invalid};
use crate::base::masks::mask;
use crate::base::{net, text};
use crate::front::channel::seam::{Retry, Setback};
use crate::limits::{CHANNEL_CALL_WAIT, CHANNEL_FILE_WAIT, CHANNEL_REPLY_BYTES, CONNECT_WAIT};
use crate::storage::disk;
use crate::sys;

pub const POLL_SECONDS: u64 = 50;

pub struct BotApi {
    client: Agent,
    base: String,
    token: String,
}

pub struct Refusal {
    /// Telegram's error code, or 0 if it did not answer.
    pub code: u64,
    pub description: String,
    pub retry_after: Option<Duration>,
    pub migrated_to: Option<i64>,
}

impl Refusal {
    pub fn unanswered(problem: &str) -> Refusal {
        Refusal {
            code: 0,
            description: mask(problem),
            retry_after: None,
            migrated_to: None,
        }
    }

    /// Trying again cannot help. A bad token is not final, since the owner can correct it.
    pub fn is_final(&self) -> bool {
        matches!(self.code, 400 | 403 | 413)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::preview(&self.description, 300))
    }
}

impl From<Refusal> for Setback {
    fn from(refusal: Refusal) -> Setback {
        let retry = if refusal.is_final() {
            Retry::Never
        } else {
            refusal.retry_after.map_or(Retry::Later, Retry::After)
        };
        Setback {
            message: refusal.to_string(),
            retry,
        }
    }
}

impl BotApi {
    pub fn new(telegram: &TelegramSection) -> Result<BotApi> {
        let base = telegram
            .base_url
            .as_deref()
            .unwrap_or("https://api.telegram.org")
            .trim()
            .trim_end_matches('/')
            .to_owned();
        let client = net::client(&base, None)
            .map_err(|problem| invalid(format!("Telegram cannot be reached: {problem}.")))?;
        let client = client
            .timeout_resolve(Some(CONNECT_WAIT))
            .build()
            .new_agent();
        Ok(BotApi {
            client,
            base,
            token: telegram.token.trim().to_owned(),
        })
    }

    fn post(
        &self,
        method: &str,
        wait: Duration,
    ) -> ureq::RequestBuilder<ureq::typestate::WithBody> {
        self.client
            .post(format!("{}/bot{}/{method}", self.base, self.token))
            .config()
            .timeout_global(Some(wait))
            .build()
    }

    /// A connection that has died silently is given up soon after the poll should have ended.
    pub fn call(&self, method: &str, parameters: &Value) -> Result<Value, Refusal> {
        let wait =
            CHANNEL_CALL_WAIT + Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0));
        result(
            self.post(method, wait)
                .content_type("application/json")
                .send(parameters.to_string()),
        )
    }

    pub fn upload(
        &self,
        method: &str,
        parameters: &Value,
        field: &str,
        name: &str,
        mut file: &File,
    ) -> Result<Value, Refusal> {
        file.rewind()
            .map_err(|cause| Refusal::unanswered(&cause.to_string()))?;
        let boundary = sys::random_hex(16);
        let part = |disposition: String| {
            format!("--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n")
        };
        let fields = parameters.as_object().into_iter().flatten();
        let mut start: String = fields
            .map(|(key, value)| format!("{}{value}\r\n", part(format!("name=\"{key}\""))))
            .collect();
        let name = name.replace(|c: char| c.is_control() || c == '"' || c == '\\', "_");
        start += &part(format!("name=\"{field}\"; filename=\"{name}\""));
        let end = format!("\r\n--{boundary}--\r\n");
        let length =
            file.metadata().map_or(0, |file| file.len()) + (start.len() + end.len()) as u64;
        let request = self
            .post(method, CHANNEL_FILE_WAIT)
            .content_type(format!("multipart/form-data; boundary={boundary}"));
        let mut body = Cursor::new(start).chain(file).chain(Cursor::new(end));
        result(
            request
                .header("content-length", length)
                .send(SendBody::from_reader(&mut body)),
        )
    }

    pub fn download(&self, file_id: &str) -> Result<impl Read + use<>, Refusal> {
        let file = self.call("getFile", &json!({"file_id": file_id}))?;
        let url = format!(
            "{}/file/bot{}/{}",
            self.base,
            self.token,
            file["file_path"].as_str().unwrap_or("")
        );
        match self
            .client
            .get(url)
            .config()
            .timeout_global(Some(CHANNEL_FILE_WAIT))
            .timeout_per_read(Some(CHANNEL_CALL_WAIT))
            .build()
            .call()
        {
            Ok(response) if response.status() == 200 => Ok(response.into_body().into_reader()),
            Ok(response) => Err(Refusal::unanswered(&format!(
                "the download gave HTTP {}",
                response.status()
            ))),
            Err(error) => Err(Refusal::unanswered(&net::describe(&error))),
        }
    }
}

fn result(response: Result<Response<Body>, ureq::Error>) -> Result<Value, Refusal> {
    let response = response.map_err(|error| Refusal::unanswered(&net::describe(&error)))?;
    let status = response.status();
    let read = disk::read_up_to(response.into_body().into_reader(), CHANNEL_REPLY_BYTES);
    let (body, _) = read.map_err(|cause| Refusal::unanswered(&cause.to_string()))?;
    let mut reply: Value = serde_json::from_slice(&body)
        .map_err(|_| Refusal::unanswered(&format!("HTTP {status} without JSON")))?;
    if reply["ok"] == true {
        return Ok(reply["result"].take());
    }
    Err(Refusal {
        code: reply["error_code"]
            .as_u64()
            .unwrap_or(status.as_u16().into()),
        description: mask(reply["description"].as_str().unwrap_or("no description")),
        retry_after: reply["parameters"]["retry_after"]
            .as_u64()
            .map(|seconds| Duration::from_secs(seconds.min(86_400))),
        migrated_to: reply["parameters"]["migrate_to_chat_id"].as_i64(),
    })
}
