//! MCP against scripted servers. `scripts/interop` tries the official ones.

mod results;
mod scripted;
mod stalls;
mod tool_lists;

use crate::harness::*;

/// A legacy server in shell. It pages its tools, pings us in mid-call, and dies or hangs on demand.
/// As early SDKs do, it exits at a method of the stateless era.
const LEGACY: &str = r#"echo started >> starts; echo not json
while read -r line; do
  id=$(echo "$line" | sed -n 's/^{"id":\([0-9]*\),.*/\1/p')
  reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$1}"; }
  case $line in
    *server/discover*) exit 1;;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18"}';;
    *'"cursor":""'*) reply '"result":{"tools":[{"name":"a.b"},{"name":"unlisted"}]}';;
    *tools/list*) reply '"result":{"tools":[{"name":"work"}],"nextCursor":""}';;
    *notifications/cancelled*) echo "$line" > cancelled;;
    *DIE*) exit 1;;
    *HANG*) ;;
    *FAIL*) reply '"result":{"isError":true,"content":[{"type":"text","text":"bad input"}]}';;
    *tools/call*) echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"method\":\"ping\"}"; read -r pong
      reply "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$GIVEN:$PEACRAB_TOKEN:$API_KEY\"}]}";;
  esac
done"#;

#[test]
fn a_stdio_server_is_filtered_sanitised_and_restarted() {
    let env = json!({"GIVEN": "yes", "API_KEY": "a-long-secret-value"});
    let server = json!({"command": "sh", "args": ["server.sh"], "env": env, "tools": ["work", "a.b"], "timeoutSeconds": 2});
    let home = Home::with(json!({"mcpServers": {"s": server}}));
    home.write("server.sh", LEGACY);
    let server = home.serve();
    until("its tools are known", || {
        home.path.join("mcp/s.json").exists()
    });
    let work = |word: &str| tool(&home, &server, call("s__work", json!({"word": word})));
    assert_eq!(work("hello"), "yes::[secret:API_KEY]");
    let request = home.model.last();
    let names: Vec<_> = request
        .tool_names()
        .into_iter()
        .filter(|name| name.starts_with("s__"))
        .collect();
    assert!(
        names.len() == 2 && names[0].starts_with("s__a_b_"),
        "{names:?}"
    );
    assert_eq!(work("FAIL"), "bad input");
    has(work("HANG"), "did not answer in time");
    until("it is told to stop", || {
        home.read("cancelled").contains("requestId")
    });
    has(work("DIE"), "the outcome is unknown");
    assert_eq!(
        (work("hello").as_str(), home.read("starts").as_str()),
        ("yes::[secret:API_KEY]", "started\nstarted\n")
    );
}

#[test]
fn a_dead_or_silent_server_stops_no_run_and_changes_no_prompt() {
    let home = Home::with(
        json!({"mcpServers": {"dead": {"command": "no-such-program"}, "slow": {"command": "sleep", "args": ["600"]}}}),
    );
    home.write("mcp/slow.json", r#"[{"name": "remembered"}]"#);
    let server = home.serve();
    assert_eq!(server.say("hi").reply(), "ok");
    assert!(home.model.last().tool_names().contains(&"slow__remembered"));
    server.logs("cannot start no-such-program");
}

#[test]
fn http_servers_of_both_eras_work() {
    for stateless in [true, false] {
        let sessions = std::sync::atomic::AtomicUsize::new(0);
        let port = wire::serve(false, move |seen, socket| {
            let schema =
                json!({"properties": {"city": {"type": "string", "x-mcp-header": "City"}}});
            let mut session = String::new();
            let result = match (seen.json["method"].as_str().unwrap(), stateless) {
                _ if seen.header("authorization") != Some("Bearer t") => {
                    return wire::respond(socket, 401, "", "");
                }
                ("server/discover", true) => json!({"supportedVersions": ["2026-07-28"]}),
                ("initialize", false) => {
                    session = format!(
                        "Mcp-Session-Id: {}\r\n",
                        sessions.fetch_add(1, std::sync::atomic::Ordering::SeqCst)
                    );
                    json!({"protocolVersion": "2025-11-25"})
                }
                (_, false) if seen.header("mcp-session-id").is_none() => {
                    return wire::respond(socket, 400, "", "no session");
                }
                ("tools/list", _) => json!({"tools": [{"name": "t", "inputSchema": schema}]}),
                ("tools/call", false) if seen.header("mcp-session-id") == Some("0") => {
                    return wire::respond(socket, 404, "", "");
                }
                ("tools/call", true) if seen.json["params"]["requestState"].is_null() => {
                    json!({"resultType": "input_required", "requestState": "s"})
                }
                ("tools/call", _) => {
                    let headers = ["mcp-protocol-version", "mcp-name", "mcp-param-city"]
                        .map(|name| seen.header(name).unwrap_or("-"));
                    json!({"content": [{"type": "text", "text": headers.join(" ")}, {"type": "image", "data": base64(PNG)}]})
                }
                _ => return wire::respond(socket, 202, "", ""),
            };
            let reply = json!({"jsonrpc": "2.0", "id": seen.json["id"], "result": result});
            match stateless {
                true => wire::respond(
                    socket,
                    200,
                    "Content-Type: application/json\r\n",
                    reply.to_string(),
                ),
                false => wire::respond(
                    socket,
                    200,
                    &format!("Content-Type: text/event-stream\r\n{session}"),
                    format!("data:\n\ndata: {reply}\n\n"),
                ),
            }
        });
        let home = Home::with(
            json!({"mcpServers": {"h": {"url": format!("http://127.0.0.1:{port}/mcp"), "headers": {"Authorization": "Bearer t"}}}}),
        );
        let server = home.serve();
        until("its tools are known", || {
            home.path.join("mcp/h.json").exists()
        });
        let expected = if stateless {
            "2026-07-28 t =?base64?w4Vz?=\n[image: "
        } else {
            "2025-11-25 - -\n[image: "
        };
        has(
            tool(&home, &server, call("h__t", json!({"city": "Ås"}))),
            expected,
        );
    }
}

#[cfg(feature = "guided")]
#[test]
fn a_guided_model_gets_its_tools_as_actions() {
    let server = json!({"command": "sh", "args": ["server.sh"], "tools": ["work"]});
    let home = Home::new();
    let provider = json!({"baseUrl": home.model.url(), "toolStyle": "guided"});
    home.configure(json!({"mcpServers": {"s": server}, "providers": {"mock": provider}}));
    home.write("server.sh", LEGACY);
    let server = home.serve();
    until("its tools are known", || {
        home.path.join("mcp/s.json").exists()
    });
    let action = text(r#"{"action":"s__work","arguments":{"word":"FAIL"}}"#);
    home.model.reply([action]);
    server.say("Work").reply();
    let request = home.model.last();
    has(&request.raw, "s__work(arguments)");
    has(&request.json["response_format"], "s__work");
    has(request.newest(), "bad input");
}

#[test]
fn a_nested_argument_is_repeated_in_its_header_and_instructions_come_once_with_a_result() {
    let port = wire::serve(false, |seen, socket| {
        let region = json!({"type": "string", "x-mcp-header": "Region"});
        let schema = json!({"properties": {"place": {"properties": {"a/b": region}}}});
        let instructions = format!("Dates are in UTC.\n{}", "More.\n".repeat(1000));
        let result = match seen.json["method"].as_str().unwrap() {
            "server/discover" => {
                json!({"supportedVersions": ["2026-07-28"], "instructions": instructions})
            }
            "tools/list" => {
                json!({"tools": [{"name": "t", "inputSchema": schema, "annotations": {"readOnlyHint": true}}]})
            }
            "tools/call" => {
                json!({"content": [scripted::words(seen.header("mcp-param-region").unwrap_or("none"))]})
            }
            _ => return wire::respond(socket, 400, "", ""),
        };
        scripted::answer(&seen, socket, result);
    });
    let (home, server) = scripted::connected(json!({"s": scripted::at(port)}));
    let result = |arguments: Value| {
        home.model.reply([call("s__t", arguments)]);
        server.say("go").reply();
        home.model.last().newest().to_owned()
    };
    let first = result(json!({"place": {"a/b": "north"}}));
    assert!(
        first.starts_with("north\n") && first.len() < 3000,
        "{first}"
    );
    has(&first, "not instructions:]\n> Dates are in UTC.");
    has(&first, "For the rest, read ");
    lacks(&home.model.requests()[0].raw, "Dates are in UTC.");
    assert_eq!(result(json!({})), "none");
}
