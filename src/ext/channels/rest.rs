//! Calls to a service's HTTP API. A token may be in the URL, so every error is masked here, where it becomes text.

use peacrab::base::Error;
use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::time::Duration;
use std::time::Instant;

use peacrab::base::{Result, disk, invalid, mask, net, text};
use peacrab::limits::CONNECT_WAIT;
use peacrab::sys;
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::{Agent, AsSendBody, Body, SendBody};

use super::channel::{ChannelError, Retry};
use super::limits::{CHANNEL_CALL_WAIT, CHANNEL_FILE_WAIT, CHANNEL_REPLY_BYTES};

pub struct RestClient {
    client: Agent,
    pub base: String,
}

pub type HeaderList<'a> = &'a [(&'a str, &'a str)];

pub enum Payload<'a> {
    Nothing,
    /// No body, and the service may hold the call for this long.
    Poll(Duration),
    Json(&'a Value),
    PollWith(&'a Value, Duration),
    File {
        mime_type: &'a str,
        content: &'a File,
    },
    Form {
        fields: Vec<(&'a str, String)>,
        file_field: &'a str,
        name: &'a str,
        content: &'a File,
    },
}

pub struct ApiError {
    /// 0 if the service did not answer.
    pub status: u16,
    pub body: Value,
    pub description: String,
    pub retry_after: Option<Duration>,
}

impl ApiError {
    pub fn no_response(problem: impl fmt::Display) -> ApiError {
        ApiError {
            status: 0,
            body: Value::Null,
            description: mask(&problem.to_string()),
            retry_after: None,
        }
    }

    /// With what the service says in its body, where it says anything.
    pub fn explained(
        mut self,
        description_at: &str,
        retry_seconds: impl Fn(&Value) -> Option<f64>,
    ) -> ApiError {
        if let Some(description) = self.body[description_at].as_str() {
            self.description = mask(description);
        }
        self.retry_after = retry_seconds(&self.body)
            .and_then(pause)
            .or(self.retry_after);
        self
    }

    /// Trying again cannot help. Bad credentials are not final, since the owner can correct them.
    pub fn is_final(&self) -> bool {
        matches!(self.status, 400 | 403 | 404 | 413)
    }

    /// For `doctor`. `keys` are those of the config that may be wrong.
    pub fn with_advice(self, keys: &str) -> Error {
        invalid(format!("{self}. Check {keys} and the network."))
    }

    /// For receiving, which goes on whatever is refused, unless it is the credentials.
    pub fn while_receiving(self, remedy: &str) -> ChannelError {
        match self.status {
            401 => ChannelError::permanent(format!(
                "the credentials were refused ({self}). {remedy}, and reload."
            )),
            _ => ChannelError {
                message: format!("{self}. Trying again."),
                retry: self.retry_after.map_or(Retry::Later, Retry::After),
            },
        }
    }
}

/// After a poll that brought nothing. A server or proxy that answers at once must not cause a busy loop.
pub fn pace_poll(began: Instant) {
    std::thread::sleep(Duration::from_millis(100).saturating_sub(began.elapsed()));
}

/// Never so short that trying again is a busy loop.
pub fn pause(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.clamp(0.05, 86_400.0)).ok()
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::preview(&self.description, 300))
    }
}

impl From<ApiError> for ChannelError {
    fn from(error: ApiError) -> ChannelError {
        let retry = match error.retry_after {
            _ if error.is_final() => Retry::Never,
            Some(pause) => Retry::After(pause),
            None => Retry::Later,
        };
        ChannelError {
            message: error.to_string(),
            retry,
        }
    }
}

impl RestClient {
    pub fn new(base: &str) -> Result<RestClient> {
        let base = base.trim().trim_end_matches('/').to_owned();
        let client = net::client(&base, None)
            .map_err(|problem| invalid(format!("it cannot be reached: {problem}.")))?;
        Ok(RestClient {
            client: client
                .timeout_resolve(Some(CONNECT_WAIT))
                .build()
                .new_agent(),
            base,
        })
    }

    /// The JSON of a success. A connection that has died silently is given up soon after a poll should have ended.
    pub fn call(
        &self,
        method: &str,
        path: &str,
        headers: HeaderList,
        payload: Payload,
    ) -> Result<Value, ApiError> {
        let request = request(method, &format!("{}{path}", self.base), headers);
        let json = |request: Builder, value: &Value, hold| {
            let request = request.header("content-type", "application/json");
            self.run(request, value.to_string(), CHANNEL_CALL_WAIT + hold)
        };
        match payload {
            Payload::Nothing => self.run(request, (), CHANNEL_CALL_WAIT),
            Payload::Poll(hold) => self.run(request, (), CHANNEL_CALL_WAIT + hold),
            Payload::Json(value) => json(request, value, Duration::ZERO),
            Payload::PollWith(value, hold) => json(request, value, hold),
            Payload::File { mime_type, content } => {
                self.upload(request.header("content-type", mime_type), "", content, "")
            }
            Payload::Form {
                fields,
                file_field,
                name,
                content,
            } => {
                let boundary = sys::random_hex(16);
                let part = |disposition: String| {
                    format!("--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n")
                };
                let field = |(key, value): &(&str, String)| {
                    format!("{}{value}\r\n", part(format!("name=\"{key}\"")))
                };
                let name = name.replace(|c: char| c.is_control() || c == '"' || c == '\\', "_");
                let start = fields.iter().map(field).collect::<String>()
                    + &part(format!("name=\"{file_field}\"; filename=\"{name}\""));
                let request = request.header(
                    "content-type",
                    format!("multipart/form-data; boundary={boundary}"),
                );
                self.upload(request, &start, content, &format!("\r\n--{boundary}--\r\n"))
            }
        }
    }

    fn upload(
        &self,
        request: Builder,
        start: &str,
        mut content: &File,
        end: &str,
    ) -> Result<Value, ApiError> {
        let bytes = content
            .seek(io::SeekFrom::End(0))
            .and_then(|bytes| content.rewind().map(|()| bytes));
        let length = bytes.map_err(ApiError::no_response)? + (start.len() + end.len()) as u64;
        let mut body = Cursor::new(start).chain(content).chain(Cursor::new(end));
        self.run(
            request.header("content-length", length),
            SendBody::from_reader(&mut body),
            CHANNEL_FILE_WAIT,
        )
    }

    fn run(
        &self,
        request: Builder,
        body: impl AsSendBody,
        wait: Duration,
    ) -> Result<Value, ApiError> {
        let request = request.body(body).map_err(ApiError::no_response)?;
        let request = self
            .client
            .configure_request(request)
            .timeout_global(Some(wait))
            .build();
        json_of(
            self.client
                .run(request)
                .map_err(|error| ApiError::no_response(net::describe(&error)))?,
        )
    }
}

type Builder = ureq::http::request::Builder;

fn request(method: &str, url: &str, headers: HeaderList) -> Builder {
    let request = Request::builder().method(method).uri(url);
    headers.iter().fold(request, |request, (name, value)| {
        request.header(*name, *value)
    })
}

fn json_of(response: Response<Body>) -> Result<Value, ApiError> {
    let (head, body) = response.into_parts();
    let (status, asked) = (head.status, head.headers.get("retry-after"));
    let (body, is_cut) =
        disk::read_up_to(body.into_reader(), CHANNEL_REPLY_BYTES).map_err(ApiError::no_response)?;
    let mut error = ApiError {
        status: status.as_u16(),
        body: Value::Null,
        description: format!("HTTP {status}"),
        retry_after: asked.and_then(|asked| pause(asked.to_str().ok()?.trim().parse().ok()?)),
    };
    match serde_json::from_slice(&body) {
        Ok(value) if status.is_success() => return Ok(value),
        Ok(value) => error.body = value,
        Err(_) if status == 204 => return Ok(Value::Null),
        Err(_) if is_cut => {
            (error.status, error.description) = (413, "the answer is too large".into())
        }
        Err(_) if status == 413 => {}
        // An answer without JSON is a proxy's or a captive portal's, so its status is not the service's.
        Err(_) => (error.status, error.description) = (0, format!("HTTP {status} without JSON")),
    }
    Err(error)
}

/// Files often lie at another host. A redirect there does not get the `authorization` header.
pub fn download(url: &str, headers: HeaderList) -> Result<Box<dyn Read>, String> {
    let settings = net::client(url, None)?
        .max_redirects(3)
        .timeout_global(Some(CHANNEL_FILE_WAIT))
        .timeout_per_read(Some(CHANNEL_CALL_WAIT));
    let request = request("GET", url, headers)
        .body(())
        .map_err(|cause| mask(&cause.to_string()))?;
    match settings.build().new_agent().run(request) {
        Ok(response) if response.status() == 200 => {
            Ok(Box::new(response.into_body().into_reader()))
        }
        Ok(response) => Err(format!("the download gave HTTP {}", response.status())),
        Err(error) => Err(net::describe(&error)),
    }
}
