//! Why an attempt failed. Providers agree on neither status nor wording, so the whole body is searched.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::field;
use crate::base::{Halt, clock, mask, text};
use crate::config::{Model, Quirks};
use crate::limits::LEAST_OUTPUT_TOKENS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Transient,
    /// A kept-alive connection turned out to be closed.
    Stale,
    Unreachable,
    Timeout,
    Empty,
    RateLimit,
    Billing,
    Auth,
    NotFound,
    /// With the window and the prompt's real size, where the error names them.
    Overflow {
        window: Option<usize>,
        prompt: Option<usize>,
    },
    Refusal,
    /// The same request, written with these quirks, should pass.
    Repairable(Quirks),
    BadRequest,
    /// Our own machine's fault, which no other model would cure.
    Local,
}

#[derive(Clone, Debug)]
pub struct ModelError {
    pub class: Class,
    pub message: String,
    /// The server's HTTP status, which is 200 for an error inside a stream. 0 if it sent no error.
    pub status: u16,
    /// How long the server asked us to wait.
    pub wait: Option<Duration>,
}

/// How far a failure points to what the conversation holds, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suspicion {
    None,
    /// Compaction did not make it fit, so only a file can be too large.
    Size,
    /// It may pass by itself, or concern the newest message alone.
    IfRepeated,
    Likely,
}

/// Why an attempt brought no answer: the model failed, or the run itself must end.
pub enum AttemptError {
    Failed(ModelError),
    Halted(Halt),
}

impl From<ModelError> for AttemptError {
    fn from(failure: ModelError) -> AttemptError {
        AttemptError::Failed(failure)
    }
}

impl<Cause: Into<Halt>> From<Cause> for AttemptError {
    fn from(cause: Cause) -> AttemptError {
        AttemptError::Halted(cause.into())
    }
}

/// What we know of the request that failed.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    pub quirks: Quirks,
    pub has_images: bool,
    pub has_external_tools: bool,
    pub has_format: bool,
}

/// An error's body, or the object within it. Nothing is parsed that is not needed.
#[derive(Clone, Copy, Default, Deserialize)]
struct ErrorBody<'a> {
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    code: Option<&'a RawValue>,
    message: Option<&'a RawValue>,
    metadata: Option<&'a RawValue>,
    /// In OpenRouter's metadata: what the vendor behind it said.
    raw: Option<&'a RawValue>,
}

impl Class {
    pub fn failure(self, message: impl AsRef<str>) -> ModelError {
        ModelError {
            class: self,
            message: text::preview(&mask(message.as_ref()), 400),
            status: 0,
            wait: None,
        }
    }
}

impl ModelError {
    /// `status` is 200 for an error inside a stream; `wait` comes from the headers.
    pub(crate) fn from_response(
        status: u16,
        body: &str,
        wait: Option<Duration>,
        sent: Sent,
    ) -> ModelError {
        // Gemini wraps its error in a list.
        let first = body.trim_start().trim_start_matches('[');
        let outer = ErrorBody::deserialize(&mut serde_json::Deserializer::from_str(first));
        let outer = outer.unwrap_or_default();
        let error: ErrorBody = field(outer.error).unwrap_or(outer);
        let code = field::<u64>(error.code)
            .or_else(|| field::<String>(error.code)?.parse().ok())
            .unwrap_or(0);
        let status = if status == 200 && (400..600).contains(&code) {
            code as u16
        } else {
            status
        };
        let mut lower = body.to_ascii_lowercase();
        // These fields, which come last, repeat what the model or the user wrote. A quotation mark
        // tells the key, plain or inside a string, from a message that names it.
        for echo in [
            "failed_generation\"",
            "failed_generation\\",
            "flagged_input",
        ] {
            lower.truncate(lower.find(echo).unwrap_or(lower.len()));
        }
        let said: Option<String> = field(error.message).or_else(|| field(outer.error));
        let is_page = body.trim_start().starts_with('<');
        let said = said
            .as_deref()
            .unwrap_or(if is_page { "an HTML page" } else { body });
        let behind = field::<ErrorBody>(error.metadata).and_then(|more| field::<String>(more.raw));
        let said = format!("{said} {}", behind.unwrap_or_default());
        let message = if status == 200 {
            said
        } else {
            format!("HTTP {status}: {said}")
        };
        let class = classify(status, code, &lower, wait.is_some(), sent);
        ModelError {
            status: if lower.contains("overloaded") {
                529
            } else {
                status
            },
            wait: wait.or_else(|| wait_in_body(&lower)),
            ..class.failure(message)
        }
    }

    /// Whether something in the conversation may have caused it. Only trying without can tell.
    pub(crate) fn suspicion(&self) -> Suspicion {
        match (self.class, self.status) {
            (Class::Overflow { .. }, _) => Suspicion::Size,
            (Class::BadRequest | Class::Repairable(_), 1..) => Suspicion::Likely,
            // A firewall answers 403 to words that it dislikes, and a local server 500.
            (Class::Refusal | Class::Empty, _) | (_, 200 | 400 | 403 | 422 | 500) => {
                Suspicion::IfRepeated
            }
            _ => Suspicion::None,
        }
    }

    /// What the user can do about it.
    pub fn remedy(&self, model: &Model) -> String {
        let provider = &model.provider;
        match self.class {
            Class::Unreachable => {
                format!(
                    "Check that the server at {} is running and can be reached.",
                    mask(&model.base_url)
                )
            }
            Class::Timeout => {
                format!(
                    "If it is only slow, raise providers.{provider}.firstTokenSeconds or stallSeconds."
                )
            }
            Class::Auth if model.api_key.is_none() => {
                format!("Put your key in {}.", model.key_source)
            }
            Class::Auth => format!("Check the key in {}.", model.key_source),
            Class::Billing => "Check the account's credit and spending limits.".into(),
            Class::NotFound if provider == "ollama" => {
                format!("Run `ollama pull {}`, or check the name.", model.id)
            }
            Class::NotFound => format!(
                "Check the model's name and the base URL, {}.",
                model.base_url
            ),
            Class::Overflow { .. } => {
                "Send less, start afresh with /new, or use a model with a larger window.".into()
            }
            Class::Empty => "Send the message again, or use another model.".into(),
            Class::Refusal => "Reword the message; it is left out of later requests.".into(),
            Class::BadRequest | Class::Repairable(_) => {
                format!(
                    "Reword the message, check providers.{provider} in the config, or start afresh with /new."
                )
            }
            Class::Transient | Class::Stale | Class::RateLimit | Class::Local => {
                "Try again in a little while.".into()
            }
        }
    }
}

/// The first rule that matches wins. Rate-limit messages mention quota, billing and tokens too.
fn classify(status: u16, code: u64, body: &str, has_retry_after: bool, sent: Sent) -> Class {
    let has = |fragments: &[&str]| fragments.iter().any(|fragment| body.contains(fragment));
    let exhausted = has(&["resource_exhausted"]);
    let over_minute_limit = number_after(body, &["requested "]) > number_after(body, &["limit "]);
    // Inside a stream, only the error's name says that the request was at fault.
    let status = if status == 200 && has(BAD_REQUEST) {
        400
    } else {
        status
    };
    let without_external_tools = Class::Repairable(Quirks {
        no_external_tools: true,
        ..sent.quirks
    });
    let without_format = Class::Repairable(Quirks {
        no_response_format: true,
        ..sent.quirks
    });
    if let Some(cap) = allowed_output(body)
        && sent.quirks.output_cap.is_none_or(|sent| cap < sent)
    {
        return Class::Repairable(Quirks {
            output_cap: Some(cap),
            ..sent.quirks
        });
    }
    match status {
        _ if has(&["request too large"]) && has(&["tokens per min"]) && over_minute_limit => {
            Class::Overflow {
                window: None,
                prompt: None,
            }
        }
        _ if exhausted && has(&["limit: 0", "perday"]) => Class::Billing,
        _ if exhausted || has(&["allocated quota exceeded"]) => Class::RateLimit,
        402 if has_retry_after => Class::RateLimit,
        _ if status == 402 || has(BILLING) || matches!(code, 1113 | 1308..=1311) => Class::Billing,
        _ if status != 429 && (has(OVERFLOW) || code == 1261) => Class::Overflow {
            window: number_after(body, WINDOW_IS).filter(|&window| window >= 256),
            prompt: number_after(body, PROMPT_IS),
        },
        _ if has(&["rate_limit_exceeded"]) => Class::RateLimit,
        413 if sent.has_images => Class::BadRequest,
        _ if status == 413 || has(&["request_too_large"]) => Class::Overflow {
            window: None,
            prompt: None,
        },
        // The error may quote the schema, whose words could match any of the rules below.
        400 | 422 | 500 if sent.has_external_tools && has(BAD_TOOL) => without_external_tools,
        200 | 400 | 422 | 500 | 501 if sent.has_format && has(BAD_FORMAT) => without_format,
        _ if has(REFUSAL) || code == 1301 => Class::Refusal,
        _ if status == 529 || has(&["overloaded_error", "tool_use_failed"]) || code == 1305 => {
            Class::Transient
        }
        _ if status == 429 || has(&["rate_limit_error"]) => Class::RateLimit,
        _ if matches!(status, 401 | 403) || has(AUTH) => Class::Auth,
        _ if has(&["support tool use"]) && !sent.quirks.no_tools => Class::Repairable(Quirks {
            no_tools: true,
            ..sent.quirks
        }),
        // No repair would help, so none is tried before the file is left out.
        _ if sent.has_images
            && matches!(status, 200 | 400 | 404 | 422 | 500)
            && has(&["image"]) =>
        {
            Class::BadRequest
        }
        _ if status == 404 || has(NOT_FOUND) || code == 1211 => Class::NotFound,
        400 | 422 | 500 if repaired(body, sent.quirks) != sent.quirks => {
            Class::Repairable(repaired(body, sent.quirks))
        }
        // Wordings are many, and trying costs one request. A repair that does not help is undone.
        400 | 422 if sent.has_external_tools => without_external_tools,
        400 | 422 if sent.has_format => without_format,
        408 | 409 | 498 => Class::Transient,
        300..500 => Class::BadRequest,
        _ => Class::Transient,
    }
}

/// A lower limit on the output that the error asks for.
fn allowed_output(body: &str) -> Option<usize> {
    // Each reply lowers the balance, so asking for all of it would fail again next time.
    let affordable = number_after(body, &["can only afford "]).map(|tokens| tokens - tokens / 4);
    let at_anthropic = || {
        let (before, _) = body.split_once(", which is the maximum allowed number of output")?;
        before.rsplit(' ').next()?.parse().ok()
    };
    let elsewhere = || number_after(body, OUTPUT_IS).filter(|_| body.contains("max_"));
    let cap = affordable.or_else(at_anthropic).or_else(elsewhere)?;
    (cap >= LEAST_OUTPUT_TOKENS).then_some(cap)
}

const OUTPUT_IS: &[&str] = &[
    "model supports at most ",
    "range of max_tokens is [1, ",
    "range of max_tokens should be [1, ",
];
const BAD_REQUEST: &[&str] = &["invalid_request_error", "data_residency_mismatch"];
const BAD_TOOL: &[&str] = &[
    "input_schema",
    "invalid_function_parameters",
    "invalid schema",
    "function_declarations",
    "function.parameters",
    "schema conversion",
    "parse grammar",
    "tools[",
    "invalid 'tools'",
    "too many tools",
];
const BAD_FORMAT: &[&str] = &["response_format", "schema", "grammar"];
const BILLING: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "billing_error",
    "reached your specified",
    "arrearage",
    "credit balance is too low",
    "exceeded_current_quota_error",
    "key limit exceeded",
    "blocked_api_access",
    "insufficient balance",
];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "longer than the context length",
    "range of input length",
    "context_window_exceeded",
    "exceeds the context",
    "maximum context length",
    "prompt is too long",
    "exceed context limit",
    "input token count",
    "reduce the length of the messages",
    "exceeded model token limit",
    "greater than the context length",
    "exceeds the available context size",
    "context size has been exceeded",
    ">= n_ctx",
    "context length of only",
];
const WINDOW_IS: &[&str] = &[
    "\"n_ctx\":",
    "maximum context length is ",
    "available context size (",
    "tokens > ",
    "tokens allowed (",
    "model token limit: ",
    "should be [1, ",
    "context length of only ",
    ">= n_ctx (",
    ">= n_ctx: ",
];
const PROMPT_IS: &[&str] = &[
    "\"n_prompt_tokens\":",
    "resulted in ",
    "prompt is too long: ",
    "input token count (",
    "n_keep (",
    "n_keep: ",
    "trying to keep the first ",
];
const REFUSAL: &[&str] = &[
    "content_filter",
    "content_policy_violation",
    "requires moderation",
    "data_inspection_failed",
    "invalid_prompt",
    "bio_policy",
    "cyber_policy",
    "misalignment_policy_violation",
];
const AUTH: &[&str] = &[
    "authentication_error",
    "permission_error",
    "api_key_invalid",
    "valid api key",
];
const NOT_FOUND: &[&str] = &[
    "not_found_error",
    "model_not_found",
    "model not exist",
    "not a valid model",
    "invalid_model",
    "model_decommissioned",
];

const STALE_THINKING: &[&str] = &[
    "signature",
    "different conversation",
    "encrypted_content",
    "cannot be modified",
    "without its required",
    "duplicate item found",
];

/// The quirks with the one change that the error asks for.
fn repaired(body: &str, mut quirks: Quirks) -> Quirks {
    let has = |fragments: &[&str]| fragments.iter().any(|fragment| body.contains(fragment));
    match () {
        _ if has(&[
            "does not support tools",
            "requires --jinja",
            "--enable-auto-tool-choice",
        ]) =>
        {
            quirks.no_tools = true
        }
        _ if has(&["stream_options"]) => quirks.no_stream_options = true,
        _ if has(&["cache_control"]) => quirks.no_cache_control = true,
        _ if has(&["tool_choice"]) => quirks.no_tool_choice = true,
        _ if has(&["max_completion_tokens"]) => quirks.max_completion_tokens ^= true,
        _ if has(&["reasoning_effort"]) => quirks.no_reasoning_effort = true,
        _ if has(&["reasoning_content"]) => quirks.needs_reasoning_content ^= true,
        _ if has(&["thought_signature"]) && !quirks.needs_thought_signature => {
            quirks.needs_thought_signature = true
        }
        _ if has(STALE_THINKING) => quirks.no_signed_thinking = true,
        _ if has(&["tool_use.id", "tool call id", "].call_id", "].id'"]) => {
            quirks.needs_portable_ids = true
        }
        _ if has(&["must alternate", "after role 'tool'"]) => quirks.needs_alternation = true,
        _ => {}
    }
    quirks
}

fn number_after(body: &str, leads: &[&str]) -> Option<usize> {
    leads.iter().find_map(|lead| {
        let after = body.split_once(lead)?.1.trim_start();
        after
            .split(|c: char| !c.is_ascii_digit() && c != ',')
            .next()?
            .replace(',', "")
            .parse()
            .ok()
    })
}

fn wait_in_body(body: &str) -> Option<Duration> {
    ["retrydelay\":", "retry in ", "try again in "]
        .iter()
        .find_map(|lead| {
            let after = body.split_once(lead)?.1.trim_start_matches([' ', '"']);
            clock::duration(
                after
                    .split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
                    .next()?
                    .trim_end_matches('.'),
            )
        })
}

/// `retry-after-ms`, else `Retry-After` as seconds or as a date.
pub(crate) fn wait_in_headers(millis: Option<&str>, after: Option<&str>) -> Option<Duration> {
    let seconds = |text: &str| text.trim().parse::<f64>().ok();
    let until = |date: &str| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(date)
            .ok()?;
        Some((date.as_millisecond() - clock::now()) as f64 / 1000.0)
    };
    let wait = millis
        .and_then(seconds)
        .map(|millis| millis / 1000.0)
        .or_else(|| seconds(after?).or_else(|| until(after?)));
    Duration::try_from_secs_f64(wait?.min(86_400.0))
        .ok()
        .filter(|_| wait.is_some_and(f64::is_finite))
}
