//! Whether a caller has a webhook's secret.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use peacrab::base::{Code, Error, Result, clock, same};
use peacrab::config::Config;
use peacrab::http::{HttpRequest, Proof};

use super::limits::SIGNATURE_SECONDS;
use super::settings::{Webhook, Webhooks};

const SIGNATURE: &str = "x-hub-signature-256";

/// The same for an unknown name, so that names cannot be found by trying.
fn refusal() -> Error {
    Code::Unauthorized.error(
        "Check the webhook's name, and send its secret: as a bearer token, as Basic's password, as ?token=, as X-Gitlab-Token, by X-Hub-Signature-256, or by a Standard Webhooks signature with the present time.",
    )
}

fn shows_secret(request: &HttpRequest, webhook: &Webhook) -> bool {
    let authorization = request
        .header("authorization")
        .and_then(|header| header.split_once(' '));
    let in_header =
        authorization.and_then(
            |(scheme, rest)| match scheme.to_ascii_lowercase().as_str() {
                "bearer" => Some(rest.to_owned()),
                "basic" => {
                    let pair = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
                    Some(pair.split_once(':')?.1.to_owned())
                }
                _ => None,
            },
        );
    in_header
        .into_iter()
        .chain(request.query("token"))
        .chain(request.header("x-gitlab-token").map(str::to_owned))
        .any(|given| same(given.trim(), webhook.secret.trim()))
}

fn is_signed(request: &HttpRequest, webhook: &Webhook) -> bool {
    request.header(SIGNATURE).is_some_and(|given| {
        let key = hmac::Key::new(hmac::HMAC_SHA256, webhook.secret.trim().as_bytes());
        let digits: String = hmac::sign(&key, &request.body)
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        same(&given.to_ascii_lowercase(), &format!("sha256={digits}"))
    })
}

/// Svix sends the headers of Standard Webhooks under its own name.
fn standard_header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    let header = |family| request.header(&format!("{family}-{name}"));
    header("webhook").or_else(|| header("svix"))
}

/// As Standard Webhooks has it. The time is signed too, so that an old call cannot be sent again.
fn has_standard_signature(request: &HttpRequest, webhook: &Webhook) -> bool {
    let [Some(id), Some(time), Some(given)] =
        ["id", "timestamp", "signature"].map(|name| standard_header(request, name))
    else {
        return false;
    };
    let is_recent = |at: i64| at.abs_diff(clock::now() / 1000) <= SIGNATURE_SECONDS;
    let signs_with = |key: &[u8]| {
        let mut signing = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key));
        signing.update(format!("{id}.{time}.").as_bytes());
        signing.update(&request.body);
        let wanted = format!("v1,{}", BASE64_STANDARD.encode(signing.sign()));
        given.split(' ').any(|one| same(one, &wanted))
    };
    // The key is the secret read as base64, but some senders take its text.
    let secret = webhook.secret.trim();
    let decoded = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret));
    time.parse().is_ok_and(is_recent)
        && (decoded.is_ok_and(|key| signs_with(&key)) || signs_with(secret.as_bytes()))
}

/// Before the body is read.
pub fn admit(config: &Config, request: &HttpRequest) -> Result<Proof> {
    match config.section::<Webhooks>().get(super::name_in(request)) {
        Some(webhook) if shows_secret(request, webhook) => Ok(Proof::Given),
        _ if request.header(SIGNATURE).is_some() => Ok(Proof::InBody),
        _ if standard_header(request, "signature").is_some() => Ok(Proof::InBody),
        _ => Err(refusal()),
    }
}

pub fn check<'a>(config: &'a Config, name: &str, request: &HttpRequest) -> Result<&'a Webhook> {
    let webhook = config.section::<Webhooks>().get(name);
    webhook
        .filter(|webhook| {
            shows_secret(request, webhook)
                || is_signed(request, webhook)
                || has_standard_signature(request, webhook)
        })
        .ok_or_else(refusal)
}
