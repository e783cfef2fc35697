//! A server that is stuck holds up only its own call, and only once.

use super::scripted::*;
use crate::harness::*;

/// After BLOCK it reads nothing more. After JAM it still lists its tools, but answers no call.
const STICKY: &str = r#"echo $$ >> starts
while read -r line; do
  id=$(echo "$line" | sed -n 's/^{"id":\([0-9]*\),.*/\1/p')
  reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"; }
  case $line in
    *'"initialize"'*) reply '{"protocolVersion":"2024-11-05"}';;
    *tools/list*) reply '{"tools":[{"name":"t"}]}';;
    *BLOCK*) touch blocked; sleep 600;;
    *JAM*) jammed=yes;;
    *LARGE*) reply "{\"content\":[{\"text\":\"$(yes word | head -n 600000 | tr '\n' ' ')\"}]}";;
    *tools/call*) [ "$jammed" ] || reply '{"content":[{"text":"fine"}]}';;
  esac
done"#;

fn sticky(seconds: u32) -> Value {
    json!({"command": "sh", "args": ["-c", STICKY], "timeoutSeconds": seconds})
}

fn order(word: &str) -> Step {
    call("s__t", json!({"word": word}))
}

#[test]
fn a_stdio_server_that_hung_works_again() {
    let (home, server) = connected(json!({"s": sticky(2)}));
    let work = |word| tool(&home, &server, order(word));
    has(work("BLOCK"), "did not answer in time");
    assert_eq!(work("hello"), "fine");
    assert!(!is_running(home.read("starts").lines().next().unwrap()));
    has(work("JAM"), "did not answer in time");
    has(work("hello"), "did not answer in time");
    assert_eq!(work("hello"), "fine");
    assert_eq!(home.read("starts").lines().count(), 3);
}

#[test]
fn a_hung_call_can_be_stopped_and_the_server_works_again() {
    let (home, server) = connected(json!({"s": sticky(600)}));
    home.model.reply([order("BLOCK")]);
    let run = server.accept("go");
    until("it hangs", || home.path.join("blocked").exists());
    server.say("/stop");
    assert_eq!(server.attach(&run).result["status"], "aborted");
    assert_eq!(tool(&home, &server, order("hello")), "fine");
}

#[test]
fn half_a_large_message_holds_no_room() {
    let gate = Gate::default();
    let held = gate.clone();
    let stalling = listing(json!([{"name": "t"}]), move |seen, socket| {
        let whole = reply(seen, json!({"content": [words("word ".repeat(1_500_000))]}));
        let (start, end) = whole.split_at(whole.len() - 10);
        write!(
            socket,
            "HTTP/1.1 200 OK\r\nConnection: close\r\n{EVENTS}\r\ndata: {start}"
        )
        .unwrap();
        held.pass();
        writeln!(socket, "{end}\n").unwrap();
    });
    let (home, server) = connected(json!({"slow": stalling, "s": sticky(600)}));
    home.model.reply([call("slow__t", json!({}))]);
    let run = server.accept("go");
    gate.reached();
    has(
        tool(&home, &server, order("LARGE")),
        "[Cut: 2929 KiB in all",
    );
    gate.open();
    assert_eq!(server.attach(&run).result["tools"][0]["status"], "ok");
}

#[test]
fn a_chat_without_a_server_starts_an_mcp_server_once() {
    let mut server = sticky(60);
    server["alwaysAllow"] = json!(["t"]);
    let home = Home::with(
        json!({"mcpServers": {"s": server, "off": {"command": "none", "disabled": true}}}),
    );
    home.model.reply([order("hello")]);
    home.model.reply([text("Done.")]);
    home.model.reply([order("hello")]);
    home.model.reply([text("Done.")]);
    let chat = home.pipe(&["chat"], b"one\ntwo\n");
    has(chat.out, "Done.");
    assert_eq!(home.model.last().newest(), "fine");
    let starts = home.read("starts");
    assert_eq!(starts.lines().count(), 1);
    // Its watcher ends it once the command has left.
    until("the server is gone", || !is_running(starts.trim()));
}
