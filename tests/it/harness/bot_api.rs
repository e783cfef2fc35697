//! A strict fake of Telegram's Bot API: offsets, length and markup errors, and refusals on demand.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::visible;
use super::wire::{self, Seen};
use super::{PNG, until};

pub const BOT_TOKEN: &str = "42:the-bots-secret-token";

#[derive(Default)]
pub struct State {
    pub unconfirmed: Vec<Value>,
    /// Confirmations are forgotten, as when we die before the poll that makes them.
    pub forgetful: bool,
    pub down: bool,
    /// For the next call of a method: its error code, or 0 to drop the connection.
    pub refusals: VecDeque<(&'static str, u16)>,
    /// Calls of this method wait here.
    pub gate: Option<(&'static str, super::Gate)>,
    pub calls: Vec<(String, Seen)>,
    next_id: i64,
    /// The update that no poll gives yet.
    held: Option<i64>,
}

pub struct BotApi {
    pub port: u16,
    pub state: Arc<Mutex<State>>,
}

impl BotApi {
    pub fn start() -> BotApi {
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        let port = wire::serve(false, move |seen, socket| match answer(&shared, &seen) {
            _ if seen.path == format!("/file/bot{BOT_TOKEN}/photo") => {
                wire::respond(socket, 200, "", PNG)
            }
            _ if seen.method == "GET" => wire::respond(socket, 200, "", "file content"),
            Ok(result) => wire::respond(
                socket,
                200,
                "",
                json!({"ok": true, "result": result}).to_string(),
            ),
            Err((0, _)) => {}
            Err((code, why)) => {
                let parameters = if code == 429 {
                    json!({"retry_after": 1})
                } else {
                    json!({})
                };
                let refusal = json!({"ok": false, "error_code": code, "description": format!("{why} at {}", seen.path), "parameters": parameters});
                wire::respond(socket, code, "", refusal.to_string());
            }
        });
        BotApi { port, state }
    }

    pub fn push(&self, mut update: Value) {
        let mut state = self.state.lock().unwrap();
        state.next_id += 1;
        update["update_id"] = state.next_id.into();
        state.unconfirmed.push(update);
    }

    /// Leaves it out of the next poll.
    pub fn push_after_poll(&self, update: Value) {
        self.push(update);
        let mut state = self.state.lock().unwrap();
        state.held = Some(state.next_id);
    }

    pub fn calls(&self, method: &str) -> Vec<Seen> {
        self.state
            .lock()
            .unwrap()
            .calls
            .iter()
            .filter(|(name, _)| name == method)
            .map(|(_, seen)| seen.clone())
            .collect()
    }

    /// Waits for the `count`th accepted call of a method.
    pub fn nth(&self, method: &str, count: usize) -> Seen {
        until(&format!("{method} number {count}"), || {
            self.calls(method).len() >= count
        });
        self.calls(method)[count - 1].clone()
    }

    pub fn all_confirmed(&self) {
        until("all updates are confirmed", || {
            self.state.lock().unwrap().unconfirmed.is_empty()
        });
    }
}

fn answer(shared: &Mutex<State>, seen: &Seen) -> Result<Value, (u16, &'static str)> {
    let method = seen
        .path
        .strip_prefix(&format!("/bot{BOT_TOKEN}/"))
        .ok_or((401, "Unauthorized"))?;
    let gate = shared.lock().unwrap().gate.clone();
    gate.filter(|(name, _)| *name == method)
        .inspect(|(_, gate)| gate.pass());
    let mut state = shared.lock().unwrap();
    if state.down && method.starts_with("send") {
        return Err((0, ""));
    }
    if let Some(at) = state.refusals.iter().position(|(name, _)| *name == method) {
        return Err((state.refusals.remove(at).unwrap().1, "refused"));
    }
    let result = match method {
        "getMe" => json!({"id": 42, "username": "Crab_bot"}),
        "getFile" => json!({"file_path": seen.json["file_id"]}),
        "getUpdates" => {
            let (offset, forgetful) = (seen.json["offset"].as_i64().unwrap_or(0), state.forgetful);
            let is_new = |update: &Value| update["update_id"].as_i64().unwrap() >= offset;
            let held = state.held.take();
            state
                .unconfirmed
                .retain(|update| forgetful || is_new(update));
            drop(state);
            let waiting = || {
                shared
                    .lock()
                    .unwrap()
                    .unconfirmed
                    .iter()
                    .filter(|update| is_new(update) && update["update_id"].as_i64() != held)
                    .cloned()
                    .collect::<Vec<_>>()
            };
            for _ in (0..200).take_while(|_| waiting().is_empty()) {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            return Ok(waiting().into());
        }
        "sendMessage" => {
            let text = seen.json["text"].as_str().unwrap();
            let shown = if seen.json["parse_mode"] == "HTML" {
                visible(text).ok_or((400, "can't parse entities"))?
            } else {
                text.to_owned()
            };
            if shown.trim().is_empty() || shown.encode_utf16().count() > 4096 {
                return Err((400, "message is too long or empty"));
            }
            json!({"message_id": 1})
        }
        _ => json!(true),
    };
    state.calls.push((method.to_owned(), seen.clone()));
    Ok(result)
}
