//! Decoding replies, classifying failures, and what follows from each.

#[allow(clippy::duplicate_mod, reason = "each folder's tests are private")]
#[path = "../../../../tests/support/mod.rs"]
mod support;

#[path = "../../../../tests/support/decoding.rs"]
mod decoding;

use std::time::Duration;

use self::decoding::decode;
use self::support::*;
use super::failover::{Next, Tried, after_failure};
use super::failure::{Class, ModelError, Sent, wait_in_headers};
use super::wire::completions::WIRE;
use super::wire::{Decoder, Piece, WireFormat};
use crate::config::Quirks;

#[test]
fn recorded_replies_decode_however_they_are_split() {
    decoding::check_captures(&WIRE, "openai");
}

#[test]
fn framing_and_call_variations_are_understood() {
    let delta = |delta: Value| format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}));
    let calls = |calls: &[Value]| {
        calls
            .iter()
            .map(|call| delta(json!({"tool_calls": [call]})))
            .collect::<String>()
            + "data: [DONE]\n\n"
    };
    let part = |index: Value, id: Value, name: Value, arguments: Value| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
    let whole = |index: Value, id: Value, n: u8| {
        part(index, id, json!("f"), json!(format!("{{\"n\":{n}}}")))
    };
    let (null, two) = (|| Value::Null, r#"Stop|||f{"n":1} f{"n":2}"#);
    let cases = [
        (": ping\r\nevent: x\rdata:{\"choices\":[{\"delta\":\r\ndata: {\"content\":\"語\"},\"finish_reason\":\"stop\"}]}".to_owned(), "Stop||語|"),
        (delta(json!({"content": [{"type": "thinking", "thinking": [{"text": "t"}]}, {"text": "a"}]})) + "data: [DONE]", "Stop|t|a|"),
        (delta(json!({"reasoning": "r", "reasoning_content": "r", "content": null})) + "data: {\"choices\":null,\"usage\":null}\n\ndata: [DONE]\n\n", "Stop|r||"),
        (json!({"choices": [{"message": {"content": "whole"}}]}).to_string(), "Stop||whole|"),
        (delta(json!({"content": "cut"})), "Transient"),
        ("data: {\"error\":{\"code\":429,\"message\":\"slow\"}}\n\ndata: [DONE]\n\n".into(), "RateLimit"),
        ("data: {\"x_groq\":{\"error\":\"over capacity\"}}\n\n".into(), "Transient"),
        ("<html>Bad gateway</html>".into(), "Transient"),
        (delta(json!({"refusal": "no"})), "Refusal"),
        (calls(&[whole(json!(0), json!("a"), 1), whole(json!(0), json!("b"), 2)]), two),
        (calls(&[whole(null(), null(), 1), whole(null(), null(), 2)]), two),
        (calls(&[whole(json!(0), json!("same"), 1), whole(json!(1), json!("same"), 2)]), two),
        (calls(&[whole(json!(0), null(), 1), part(json!(0), null(), json!("f"), json!({"n": 2}))]), two),
        (calls(&[part(json!(0), json!("a"), json!("f"), json!("{\"n\"")), part(json!(0), json!("a"), json!("f"), json!(":1}"))]), r#"Stop|||f{"n":1}"#),
        (calls(&[part(json!(0), json!("a"), json!("f"), null()), part(json!(0), json!(""), json!(""), json!(""))]), "Stop|||f{}"),
    ];
    for (body, expected) in cases {
        assert_eq!(decode(&WIRE, &body, 3), expected, "{body}");
    }
    assert_eq!(
        decode(&WIRE, &format!("data: {}", "x".repeat(3 << 20)), 1 << 16),
        "BadRequest"
    );
}

#[test]
fn no_field_lets_a_reply_grow_without_bound() {
    let big = "x".repeat(400_000);
    let call = |field: Value| json!({"tool_calls": [field]});
    let deltas = [
        json!({"content": big}),
        json!({"reasoning": big}),
        json!({"reasoning_details": [{"type": "reasoning.text", "text": big}]}),
        call(json!({"function": {"arguments": big}})),
        call(json!({"extra_content": {"google": {"thought_signature": big}}})),
    ];
    for delta in deltas {
        let body = format!("data: {}\n\n", json!({"choices": [{"delta": delta}]})).repeat(4)
            + "data: [DONE]\n\n";
        assert_eq!(decode(&WIRE, &body, 1 << 16), "BadRequest");
    }
}

#[test]
fn finish_reasons_fall_into_their_classes() {
    let finish = |reason: &str| json!({"choices": [{"delta": {"content": "I will."}, "finish_reason": reason}]});
    let cases = [
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "Transient"),
        ("MALFORMED_FUNCTION_CALL", "Transient"),
        ("abort", "Transient"),
        ("content_filter: PROHIBITED_CONTENT", "Refusal"),
        ("SAFETY", "Refusal"),
        ("MAX_TOKENS", "Length||I will.|"),
        ("model_length", "Length||I will.|"),
    ];
    for (reason, expected) in cases {
        let body = format!("data: {}\n\n", finish(reason));
        assert_eq!(decode(&WIRE, &body, 9), expected, "{reason}");
    }
}

#[test]
fn errors_fall_into_their_classes() {
    use Class::*;
    let overflow = |window, prompt| Overflow { window, prompt };
    let (llama, no_tools) = (
        capture("llama-openai/context-overflow"),
        capture("ollama-openai/tools-unsupported"),
    );
    let (loading, wrong_key, unknown) = (
        capture("llama-openai/loading-503"),
        capture("llama-openai/wrong-api-key"),
        capture("ollama-openai/unknown-model"),
    );
    let plain = Quirks::default();
    let cases = [
        (
            413,
            "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000 rate_limit_exceeded billing",
            overflow(None, None),
        ),
        (
            429,
            r#"[{"error":{"status":"RESOURCE_EXHAUSTED","quotaId":"RequestsPerDay"}}]"#,
            Billing,
        ),
        (
            429,
            "RESOURCE_EXHAUSTED check your plan and billing details",
            RateLimit,
        ),
        (
            429,
            "insufficient_quota Allocated quota exceeded",
            RateLimit,
        ),
        (429, r#"{"error":{"type":"insufficient_quota"}}"#, Billing),
        (429, r#"{"error":{"code":"1113"}}"#, Billing),
        (
            429,
            "Too many tokens, your quota resets soon; maximum context length",
            RateLimit,
        ),
        (402, "", Billing),
        (400, "Your credit balance is too low", Billing),
        (403, "Key limit exceeded", Billing),
        (400, &llama, overflow(Some(1024), Some(1409))),
        (
            400,
            "This model's maximum context length is 8192 tokens. Your messages resulted in 9000 tokens",
            overflow(Some(8192), Some(9000)),
        ),
        (
            400,
            "prompt is too long: 210000 tokens > 200000 maximum",
            overflow(Some(200_000), Some(210_000)),
        ),
        (413, "", overflow(None, None)),
        (400, "content_policy_violation", Refusal),
        (529, "overloaded_error", Transient),
        (429, r#"{"error":{"code":1305}}"#, Transient),
        (401, &wrong_key, Auth),
        (400, "API_KEY_INVALID", Auth),
        (404, &unknown, NotFound),
        (400, "Model Not Exist", NotFound),
        (
            400,
            &no_tools,
            Repairable(Quirks {
                no_tools: true,
                ..plain
            }),
        ),
        (
            422,
            "extra_forbidden stream_options",
            Repairable(Quirks {
                no_stream_options: true,
                ..plain
            }),
        ),
        (
            400,
            "Invalid `signature` in `thinking` block",
            Repairable(Quirks {
                no_signed_thinking: true,
                ..plain
            }),
        ),
        (
            500,
            "Conversation roles must alternate",
            Repairable(Quirks {
                needs_alternation: true,
                ..plain
            }),
        ),
        (400, "tool_use_failed", Transient),
        (400, "something new", BadRequest),
        (502, "<html>Bad gateway</html>", Transient),
        (503, &loading, Transient),
        (200, r#"{"error":{"code":401,"message":"x"}}"#, Auth),
    ];
    for (status, body, class) in cases {
        assert_eq!(
            ModelError::from_response(status, body, None, Sent::default()).class,
            class,
            "{status} {body}"
        );
    }
}

#[test]
fn wait_hints_are_read() {
    let millis = |wait: Option<Duration>| wait.map(|wait| wait.as_millis());
    let headers = [
        (Some("250"), Some("9"), Some(250)),
        (None, Some("1.5"), Some(1500)),
        (None, Some("-1"), None),
        (None, Some("NaN"), None),
    ];
    headers
        .into_iter()
        .for_each(|(ms, after, expected)| assert_eq!(millis(wait_in_headers(ms, after)), expected));
    assert_eq!(
        millis(wait_in_headers(None, Some("Fri, 01 Jan 2100 00:00:00 GMT"))),
        Some(86_400_000)
    );
    for (body, expected) in [
        ("Please try again in 1m2.5s.", 62_500),
        ("\"retryDelay\": \"20s\"", 20_000),
        ("try again in 250ms", 250),
    ] {
        assert_eq!(
            millis(ModelError::from_response(429, body, None, Sent::default()).wait),
            Some(expected)
        );
    }
}

#[test]
fn each_failure_has_its_next_step() {
    let (seconds, overflow) = (
        Duration::from_secs,
        Class::Overflow {
            window: None,
            prompt: None,
        },
    );
    // Class, hint, tries so far, whether there is a fallback, and the decision.
    let cases = [
        (Class::Transient, None, 0, true, Next::Retry(seconds(1))),
        (Class::Transient, None, 2, true, Next::Switch),
        (Class::Transient, None, 2, false, Next::Retry(seconds(4))),
        (Class::Transient, None, 3, false, Next::GiveUp),
        (
            Class::RateLimit,
            Some(30),
            0,
            false,
            Next::Retry(seconds(30)),
        ),
        (Class::RateLimit, Some(30), 0, true, Next::Switch),
        (Class::RateLimit, Some(600), 0, false, Next::GiveUp),
        (Class::Unreachable, None, 0, true, Next::Switch),
        (Class::Billing, None, 0, false, Next::GiveUp),
        (Class::BadRequest, None, 0, true, Next::Switch),
        (Class::Refusal, None, 0, true, Next::GiveUp),
        (Class::Local, None, 2, true, Next::GiveUp),
        (
            overflow,
            None,
            1,
            true,
            Next::Compact {
                window: None,
                prompt: None,
            },
        ),
        (overflow, None, 2, true, Next::Switch),
    ];
    for (class, hint, tries, has_fallback, next) in cases {
        let failure = ModelError {
            wait: hint.map(seconds),
            ..class.failure("")
        };
        let tried = Tried {
            keys: 0,
            retries: tries,
            repairs: tries,
            compactions: tries,
        };
        assert_eq!(
            after_failure(&failure, tried, has_fallback, seconds(1)),
            next,
            "{class:?} {tries}"
        );
    }
}
