//! Calls to the open platform. A free tenant has few of them a month, so none is made while idle.

use std::io::Read;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use peacrab::base::{Result, lock, percent_encode};
use serde_json::{Value, json};

use super::settings::FeishuSection;
use crate::ext::channels::{ApiError, Payload, RestClient, rest, text_in};

const BAD_TOKEN: [u64; 3] = [99_991_661, 99_991_663, 99_991_668];
/// Too fast for the app or for a chat, and the month's calls used up. They may come with HTTP 400.
const TOO_MANY: [u64; 4] = [99_991_400, 11_232, 230_020, 99_991_403];
/// The codes with which the long connection's endpoint says that it is busy.
const ENDPOINT_BUSY: [u64; 2] = [1, 1_000_040_343];

pub struct FeishuApi {
    rest: RestClient,
    pub app_id: String,
    app_secret: String,
    /// The header's value, and until when it is good.
    authorization: Mutex<Option<(String, Instant)>>,
}

pub fn code_of(error: &ApiError) -> u64 {
    error.body["code"].as_u64().unwrap_or(0)
}

impl FeishuApi {
    pub fn new(section: &FeishuSection) -> Result<FeishuApi> {
        Ok(FeishuApi {
            rest: RestClient::new(
                section
                    .base_url
                    .as_deref()
                    .unwrap_or("https://open.feishu.cn"),
            )?,
            app_id: section.app_id.trim().to_owned(),
            app_secret: section.app_secret.trim().to_owned(),
            authorization: Mutex::default(),
        })
    }

    /// A failure may come with HTTP 200.
    fn ask(
        &self,
        method: &str,
        path: &str,
        headers: rest::HeaderList,
        payload: Payload,
    ) -> Result<Value, ApiError> {
        let error = match self.rest.call(method, path, headers, payload) {
            Ok(body) if body["code"] == 0 => return Ok(body),
            Ok(body) => ApiError {
                status: 400,
                body,
                ..ApiError::no_response("no description")
            },
            Err(error) => error,
        };
        let mut error = error.explained("msg", |_| None);
        match code_of(&error) {
            0 => return Err(error),
            code if TOO_MANY.contains(&code) => error.status = 429,
            code if BAD_TOKEN.contains(&code) => error.status = 503,
            _ => {}
        }
        error.description += &format!(" (code {})", code_of(&error));
        Err(error)
    }

    /// For a call that sends the secret, a final error means that the credentials are wrong.
    fn present_secret(&self, path: &str, credentials: &Value) -> Result<Value, ApiError> {
        let answer = self.ask("POST", path, &[], Payload::Json(credentials));
        answer.map_err(|error| match code_of(&error) {
            code if ENDPOINT_BUSY.contains(&code) => ApiError {
                status: 503,
                ..error
            },
            1.. if error.is_final() => ApiError {
                status: 401,
                ..error
            },
            _ => error,
        })
    }

    /// The socket's `URL`, and its `ClientConfig`.
    pub fn endpoint(&self) -> Result<Value, ApiError> {
        let credentials = json!({"AppID": self.app_id, "AppSecret": self.app_secret});
        Ok(self.present_secret("/callback/ws/endpoint", &credentials)?["data"].take())
    }

    fn authorization(&self) -> Result<String, ApiError> {
        let mut known = lock(&self.authorization);
        if let Some((header, _)) = known.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(header.clone());
        }
        let credentials = json!({"app_id": self.app_id, "app_secret": self.app_secret});
        let given = self.present_secret(
            "/open-apis/auth/v3/tenant_access_token/internal",
            &credentials,
        )?;
        let lasts = Duration::from_secs(
            given["expire"]
                .as_u64()
                .unwrap_or(0)
                .min(86_400)
                .saturating_sub(600),
        );
        let header = format!("Bearer {}", text_in(&given["tenant_access_token"]));
        *known = Some((header.clone(), Instant::now() + lasts));
        Ok(header)
    }

    /// The whole answer. A token that is refused is dropped, so that the next try gets a new one.
    pub fn call(&self, method: &str, path: &str, payload: Payload) -> Result<Value, ApiError> {
        let answer = self.ask(
            method,
            &format!("/open-apis{path}"),
            &[("authorization", &self.authorization()?)],
            payload,
        );
        if answer
            .as_ref()
            .is_err_and(|error| BAD_TOKEN.contains(&code_of(error)))
        {
            lock(&self.authorization).take();
        }
        answer
    }

    pub fn bot(&self) -> Result<Value, ApiError> {
        Ok(self.call("GET", "/bot/v3/info", Payload::Nothing)?["bot"].take())
    }

    /// The message, and after it those that it forwards.
    pub fn message(&self, id: &str) -> Result<Value, ApiError> {
        let path = format!("/im/v1/messages/{}", percent_encode(id));
        Ok(self.call("GET", &path, Payload::Nothing)?["data"]["items"].take())
    }

    /// `resource` is the path that `content` made.
    pub fn download(&self, resource: &str) -> Result<Box<dyn Read>, String> {
        let authorization = self.authorization().map_err(|error| error.to_string())?;
        rest::download(
            &format!("{}/open-apis/im/v1/messages/{resource}", self.rest.base),
            &[("authorization", &authorization)],
        )
    }
}
