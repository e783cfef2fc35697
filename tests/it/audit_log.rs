//! The log's lines for commands, changed files and hosts.

use crate::harness::*;

#[test]
fn each_command_file_and_host_has_a_line_with_its_run_and_person_and_no_content() {
    if !has_jail() {
        return;
    }
    const KARI: &str = "the-token-of-kari";
    let mut home = Home::with(json!({
        "people": {"kari": {"role": "member", "token": KARI}}, "agents": {"main": {"allowHosts": ["203.0.113.1", "203.0.113.2"]}},
    }));
    Internet::for_home(&mut home, |_| (String::new(), "content of a page".into()));
    let server = home.serve();
    for step in [
        call(
            "write",
            json!({"path": "a \"b\".txt", "content": "content of a file"}),
        ),
        exec("echo content of a command > made.txt"),
        exec("WORD=content curl -s http://203.0.113.2/content"),
        fetch("http://203.0.113.1/content?of=query"),
    ] {
        home.model.reply([step]);
    }
    let (_, result) = server.call_as(
        KARI,
        "POST",
        "/v1/runs",
        json!({"message": "go", "respond": "final"}),
    );
    let (id, folder) = (
        result["runId"].as_str().unwrap(),
        home.path.join("people/kari/main"),
    );
    server.logs(&format!("run {id} session"));
    let (log, start) = (server.log(), format!("audit run={id} person=kari "));
    let lines: Vec<_> = log
        .lines()
        .filter_map(|line| Some(line.split_once(&start)?.1))
        .collect();
    assert_eq!(
        lines,
        [
            &format!("file={:?}", folder.join("a \"b\".txt")),
            "command=\"echo\"",
            &format!("file={:?}", folder.join("made.txt")),
            "command=\"sh\"",
            "host=\"203.0.113.2\"",
            "host=\"203.0.113.1\"",
        ]
    );
    lacks(&log, "content");
}
