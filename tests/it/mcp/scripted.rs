//! A legacy HTTP server whose calls a test answers.

use crate::harness::wire::{self, Seen, Socket};
use crate::harness::*;

pub const EVENTS: &str = "Content-Type: text/event-stream\r\n";

pub fn reply(seen: &Seen, result: impl std::fmt::Display) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#,
        seen.json["id"]
    )
}

pub fn answer(seen: &Seen, socket: &mut dyn Socket, result: impl std::fmt::Display) {
    wire::respond(socket, 200, "", reply(seen, result));
}

pub fn words(text: impl ToString) -> Value {
    json!({"type": "text", "text": text.to_string()})
}

/// Answers all but a call, for which it returns false.
pub fn greet(seen: &Seen, socket: &mut dyn Socket, tools: &Value) -> bool {
    match seen.json["method"].as_str().unwrap() {
        "initialize" => answer(seen, socket, json!({"protocolVersion": "2025-06-18"})),
        "tools/list" => answer(seen, socket, json!({"tools": tools})),
        "tools/call" => return false,
        _ => wire::respond(socket, 202, "", ""),
    }
    true
}

pub fn at(port: u16) -> Value {
    json!({"url": format!("http://127.0.0.1:{port}/mcp")})
}

/// Returns the server's entry for the config.
pub fn listing(
    tools: Value,
    on_call: impl Fn(&Seen, &mut dyn Socket) + Send + Sync + 'static,
) -> Value {
    at(wire::serve(false, move |seen, socket| {
        if !greet(&seen, socket, &tools) {
            on_call(&seen, socket);
        }
    }))
}

/// A running peacrab that knows the tools of all these servers.
pub fn connected(servers: Value) -> (Home, Server) {
    let home = Home::with(json!({"mcpServers": servers}));
    let server = home.serve();
    for name in servers.as_object().unwrap().keys() {
        until("its tools are known", || {
            home.path.join(format!("mcp/{name}.json")).exists()
        });
    }
    (home, server)
}
