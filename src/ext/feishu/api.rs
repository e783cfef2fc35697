//! Calls to the open platform. A free tenant has few of them a month, so none is made while idle.

use std::io::Read;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use peacrab::base::{Result, lock, percent_encode};
use serde_json::{Value, json};

use super::settings::FeishuSection;
use crate::ext::channels::{Cargo, Refusal, Rest, rest, text_in};

const BAD_TOKEN: [u64; 3] = [99_991_661, 99_991_663, 99_991_668];
/// Too fast for the app or for a chat, and the month's calls used up. They may come with HTTP 400.
const TOO_MANY: [u64; 3] = [99_991_400, 230_020, 99_991_403];
/// The codes with which the long connection's endpoint says that it is busy.
const ENDPOINT_BUSY: [u64; 2] = [1, 1_000_040_343];

pub struct FeishuApi {
    rest: Rest,
    pub app_id: String,
    app_secret: String,
    /// The header's value, and until when it is good.
    authorization: Mutex<Option<(String, Instant)>>,
}

pub fn code_of(refusal: &Refusal) -> u64 {
    refusal.body["code"].as_u64().unwrap_or(0)
}

impl FeishuApi {
    pub fn new(section: &FeishuSection) -> Result<FeishuApi> {
        Ok(FeishuApi {
            rest: Rest::new(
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
        cargo: Cargo,
    ) -> Result<Value, Refusal> {
        let refusal = match self.rest.call(method, path, headers, cargo) {
            Ok(body) if body["code"] == 0 => return Ok(body),
            Ok(body) => Refusal {
                status: 400,
                body,
                ..Refusal::unanswered("no description")
            },
            Err(refusal) => refusal,
        };
        let mut refusal = refusal.explained("msg", |_| None);
        match code_of(&refusal) {
            0 => return Err(refusal),
            code if TOO_MANY.contains(&code) => refusal.status = 429,
            code if BAD_TOKEN.contains(&code) => refusal.status = 503,
            _ => {}
        }
        refusal.description += &format!(" (code {})", code_of(&refusal));
        Err(refusal)
    }

    /// Where the secret is shown, a final refusal is one of the credentials.
    fn present_secret(&self, path: &str, credentials: &Value) -> Result<Value, Refusal> {
        let answer = self.ask("POST", path, &[], Cargo::Json(credentials));
        answer.map_err(|refusal| match code_of(&refusal) {
            code if ENDPOINT_BUSY.contains(&code) => Refusal {
                status: 503,
                ..refusal
            },
            1.. if refusal.is_final() => Refusal {
                status: 401,
                ..refusal
            },
            _ => refusal,
        })
    }

    /// The socket's `URL`, and its `ClientConfig`.
    pub fn endpoint(&self) -> Result<Value, Refusal> {
        let credentials = json!({"AppID": self.app_id, "AppSecret": self.app_secret});
        Ok(self.present_secret("/callback/ws/endpoint", &credentials)?["data"].take())
    }

    fn authorization(&self) -> Result<String, Refusal> {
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
    pub fn call(&self, method: &str, path: &str, cargo: Cargo) -> Result<Value, Refusal> {
        let answer = self.ask(
            method,
            &format!("/open-apis{path}"),
            &[("authorization", &self.authorization()?)],
            cargo,
        );
        if answer
            .as_ref()
            .is_err_and(|refusal| BAD_TOKEN.contains(&code_of(refusal)))
        {
            lock(&self.authorization).take();
        }
        answer
    }

    pub fn bot(&self) -> Result<Value, Refusal> {
        Ok(self.call("GET", "/bot/v3/info", Cargo::Nothing)?["bot"].take())
    }

    /// The message, and after it those that it forwards.
    pub fn message(&self, id: &str) -> Result<Value, Refusal> {
        let path = format!("/im/v1/messages/{}", percent_encode(id));
        Ok(self.call("GET", &path, Cargo::Nothing)?["data"]["items"].take())
    }

    /// `resource` is the path that `content` made.
    pub fn download(&self, resource: &str) -> Result<Box<dyn Read>, String> {
        let authorization = self
            .authorization()
            .map_err(|refusal| refusal.to_string())?;
        rest::download(
            &format!("{}/open-apis/im/v1/messages/{resource}", self.rest.base),
            &[("authorization", &authorization)],
        )
    }
}
