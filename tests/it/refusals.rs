//! Nothing that a provider refuses wedges a session, whatever the error's words.

use crate::harness::*;

/// The model fails like this whenever its request holds `part`.
fn refuse(home: &Home, part: &str, failure: Step) {
    let part = part.to_owned();
    home.model
        .otherwise(move |seen| match seen.raw.contains(&part) {
            true => vec![failure.clone()],
            false => vec![text("ok")],
        });
}

/// After a restart, one request brings an answer. Returns it.
fn next_request(home: &Home) -> String {
    let asked = home.model.requests().len();
    assert_eq!(home.serve().say("and now?").reply(), "ok");
    assert_eq!(home.model.requests().len(), asked + 1);
    home.model.last().raw
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_refused_pdf_is_left_out() {
    let failures = [
        (400, "The PDF specified is password protected."),
        (400, "A maximum of 100 PDF pages may be provided."),
        (400, "prompt is too long"),
        (415, ""),
    ];
    for (status, words) in failures {
        let mut home =
            Home::with(json!({"providers": {"mock": {"api": "anthropic-messages", "pdf": true}}}));
        home.env.push(("PATH", "/nowhere".into()));
        let data = base64(b"%PDF-1.4 locked");
        refuse(&home, &data, http(status, words));
        let run = home
            .serve()
            .run(json!({"message": "What is due?", "files": [{"name": "a.pdf", "data": data}]}));
        assert_eq!(run.reply(), "ok", "{words}");
        has(run.notices("warning"), &format!("a PDF (HTTP {status}"));
        has(next_request(&home), "You cannot see this file");
    }
}

#[test]
fn a_refused_message_fails_alone() {
    let in_stream = Step::Raw("data: {\"error\":{\"message\":\"nope\"}}\n\n".into());
    let failures = [
        http(400, "Content Exists Risk"),
        http(403, "<html>Blocked</html>"),
        http(400, "cannot take: insufficient balance"),
        http(451, ""),
        http(500, "template error"),
        in_stream,
        text(""),
    ];
    for failure in failures {
        let home = Home::new();
        refuse(&home, "odd words", failure);
        let server = home.serve();
        server.say("the roof leaks").reply();
        assert_eq!(server.say("odd words").error().0, "all_models_failed");
        has(server.say("hi").notices("warning"), "an unanswered message");
        has(json!(home.transcript()), "odd words");
        drop(server);
        has(next_request(&home), "the roof leaks");
    }
}

#[test]
fn a_refused_result_is_left_out_and_its_run_goes_on() {
    let home = Home::new();
    home.write("workspace/page.txt", "odd words");
    home.model
        .reply([call("read", json!({"path": "page.txt"}))]);
    refuse(&home, "odd words", http(400, "no"));
    let run = home.serve().say("read it");
    assert_eq!(run.reply(), "ok");
    has(run.notices("warning"), "a tool's result");
    has(next_request(&home), "provider refused this");
}

#[test]
fn what_was_once_taken_and_is_now_refused_is_set_aside_at_the_third_message() {
    for words in ["no", "content_policy_violation"] {
        let home = Home::new();
        let server = home.serve();
        server.say("/pin Be kind.");
        server.say("odd words").reply();
        refuse(&home, "odd words", http(400, words));
        for message in ["one", "two"] {
            has(server.say(message).error().1, words);
        }
        has(
            server.say("three").notices("warning"),
            "the earlier conversation",
        );
        drop(server);
        let request = next_request(&home);
        has(&request, "three");
        has(&request, "Be kind.");
    }
}

#[test]
fn nothing_is_left_out_if_that_did_not_help() {
    let home = Home::with(json!({"providers": {"mock": {"vision": true}}}));
    let server = home.serve();
    server.say("first").reply();
    refuse(&home, "messages", http(400, "the server is set up wrongly"));
    server.say("second").error();
    server.say("third").error();
    server
        .run(json!({"message": "see", "images": [{"mimeType": "image/png", "data": base64(PNG)}]}))
        .error();
    drop(server);
    home.model.otherwise(|_| vec![text("ok")]);
    let request = next_request(&home);
    for part in ["\"first", "\"second", "\"third", &base64(PNG)] {
        has(&request, part);
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_stalled_upload_holds_up_no_session() {
    use std::io::Write;
    let home = Home::new();
    home.serve().say("hi").reply();
    let padding = json!({"type": "custom", "customType": "other", "data": "x".repeat(90_000)});
    let file = std::fs::OpenOptions::new()
        .append(true)
        .open(home.transcript_path());
    file.unwrap()
        .write_all(format!("{padding}\n").repeat(100).as_bytes())
        .unwrap();
    let server = home.serve();
    let mut upload = server.connect();
    write!(
        upload,
        "POST /v1/runs HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {}\r\n\r\n{{",
        6 << 20
    )
    .unwrap();
    let held = || server.get("/v1/status")["memory"]["heldBytes"].as_u64();
    until("the upload has its memory", || held() >= Some(6 << 20));
    assert_eq!(server.say("again").reply(), "ok");
    assert!(held() >= Some(6 << 20), "the upload was still open");
}
