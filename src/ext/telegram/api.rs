//! Calls to the Bot API.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use peacrab::base::Result;
use serde_json::{Value, json};

use super::settings::TelegramSection;
use crate::ext::channels::{ApiError, Payload, RestClient, rest, text_in};

pub struct BotApi {
    rest: RestClient,
    token: String,
}

impl BotApi {
    pub fn new(telegram: &TelegramSection) -> Result<BotApi> {
        Ok(BotApi {
            rest: RestClient::new(
                telegram
                    .base_url
                    .as_deref()
                    .unwrap_or("https://api.telegram.org"),
            )?,
            token: telegram.token.trim().to_owned(),
        })
    }

    fn post(&self, method: &str, payload: Payload) -> Result<Value, ApiError> {
        let path = format!("/bot{}/{method}", self.token);
        let mut error = match self.rest.call("POST", &path, &[], payload) {
            Ok(mut reply) if reply["ok"] == true => return Ok(reply["result"].take()),
            Ok(body) => ApiError {
                status: body["error_code"].as_u64().unwrap_or(0) as u16,
                body,
                ..ApiError::no_response("no description")
            },
            Err(error) => error,
        };
        // Telegram gives 404 for a token of the wrong form.
        if error.status == 404 {
            error.status = 401;
        }
        Err(error.explained("description", |body| {
            body["parameters"]["retry_after"].as_f64()
        }))
    }

    pub fn call(&self, method: &str, parameters: &Value) -> Result<Value, ApiError> {
        let hold = Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0));
        self.post(method, Payload::PollWith(parameters, hold))
    }

    pub fn send_document(
        &self,
        address: &Value,
        name: &str,
        content: &File,
    ) -> Result<Value, ApiError> {
        let fields = address.as_object().into_iter().flatten();
        let fields = fields
            .map(|(key, value)| (key.as_str(), value.to_string()))
            .collect();
        self.post(
            "sendDocument",
            Payload::Form {
                fields,
                file_field: "document",
                name,
                content,
            },
        )
    }

    pub fn download(&self, file_id: &str) -> Result<Box<dyn Read>, String> {
        let file = self.call("getFile", &json!({"file_id": file_id}));
        let file = file.map_err(|error| error.to_string())?;
        let path = text_in(&file["file_path"]);
        rest::download(
            &format!("{}/file/bot{}/{path}", self.rest.base, self.token),
            &[],
        )
    }
}
