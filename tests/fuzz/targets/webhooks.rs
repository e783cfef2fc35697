//! How a webhook's caller shows its secret.

use std::path::Path;

use crate::ext::webhooks::proof::{admit, check};
use aws_lc_rs::hmac;
use peacrab::config::Config;
use peacrab::http::request::HttpRequest;
use peacrab::http::{Proof, framing};

const SECRET: &str = "the-alarms-own-secret";

/// A call opens only the webhook whose secret it has. `admit` and `check` agree on that, and a
/// signature vouches for its own body alone.
pub fn proof(data: &[u8]) {
    let mut body = data;
    let Ok(head) = framing::read_head(&mut body) else {
        return;
    };
    // Nothing that the fuzzer could have copied from a seed opens the second.
    let unknown = peacrab::base::hash::Digest::of(data).hex(16);
    let webhooks = serde_json::json!({"alarm": {"secret": SECRET}, "other": {"secret": unknown}});
    let source = serde_json::json!({"owner": "session:main", "webhooks": webhooks}).to_string();
    let config = Config::parse(&source, Path::new("/nonexistent"));
    let config = config.expect("a valid config");
    let mut lines = head.forwarded.lines();
    let target = lines.next().and_then(|line| line.split(' ').nth(1));
    let headers = lines
        .filter_map(|line| line.split_once(':'))
        .map(|(name, value)| (name.to_ascii_lowercase(), value.trim().to_owned()));
    let mut request = HttpRequest {
        method: "POST".into(),
        target: target.expect("a request line").into(),
        headers: headers.collect(),
        body: body.to_vec(),
    };
    let opens = |name: &str, request: &HttpRequest| check(&config, name, request).is_ok();
    assert!(!opens("other", &request) && !opens("missing", &request));
    let is_proven = opens("alarm", &request);
    let is_for_alarm = request.target.split('?').next() == Some("/v1/webhooks/alarm");
    match admit(&config, &request) {
        Ok(Proof::Given) => assert!(is_proven && is_for_alarm),
        Ok(Proof::NotNeeded) | Err(_) => assert!(!(is_proven && is_for_alarm)),
        Ok(Proof::InBody) => {}
    }

    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), body);
    let digits: String = tag
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    request.target = "/v1/webhooks/alarm".into();
    request.headers = vec![("x-hub-signature-256".into(), format!("sha256={digits}"))];
    assert!(opens("alarm", &request));
    request.body.push(b' ');
    assert!(!opens("alarm", &request));
}
