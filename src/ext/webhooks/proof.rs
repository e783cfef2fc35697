//! Whether a caller has a webhook's secret.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use peacrab::base::{Code, Error, Result, same};
use peacrab::config::Config;
use peacrab::http::{HttpRequest, Proof};

use super::settings::{Webhook, Webhooks};

const SIGNATURE: &str = "x-hub-signature-256";

/// The same for an unknown name, so that names cannot be found by trying.
fn refusal() -> Error {
    Code::Unauthorized.error(
        "Check the webhook's name, and send its secret: as a bearer token, as Basic's password, as ?token=, or by X-Hub-Signature-256.",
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

/// Before the body is read.
pub fn admit(config: &Config, request: &HttpRequest) -> Result<Proof> {
    match config.section::<Webhooks>().get(super::name_in(request)) {
        Some(webhook) if shows_secret(request, webhook) => Ok(Proof::Given),
        _ if request.header(SIGNATURE).is_some() => Ok(Proof::InBody),
        _ => Err(refusal()),
    }
}

pub fn check<'a>(config: &'a Config, name: &str, request: &HttpRequest) -> Result<&'a Webhook> {
    let webhook = config.section::<Webhooks>().get(name);
    webhook
        .filter(|webhook| shows_secret(request, webhook) || is_signed(request, webhook))
        .ok_or_else(refusal)
}
