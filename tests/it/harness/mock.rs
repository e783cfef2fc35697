//! A scripted model that speaks all three APIs, and is as strict as real ones.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::wire::{self, Seen, Socket};
use super::{strict, until};

/// Holds a reply at one point until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(AtomicUsize, AtomicBool)>);

impl Gate {
    pub fn open(&self) {
        self.0.1.store(true, SeqCst);
    }

    pub fn arrivals(&self) -> usize {
        self.0.0.load(SeqCst)
    }

    pub fn reached(&self) {
        until("the gate is reached", || self.arrivals() > 0);
    }

    pub fn step(&self) -> Step {
        Step::Wait(self.clone())
    }

    pub fn pass(&self) {
        self.0.0.fetch_add(1, SeqCst);
        while !self.0.1.load(SeqCst) && Arc::strong_count(&self.0) > 1 {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    }
}

#[derive(Clone)]
pub enum Step {
    Text(String),
    /// Reasoning, which Anthropic and Responses also sign.
    Think(String),
    Call(String, String),
    Wait(Gate),
    /// Says nothing until the client closes the connection, and then passes the gate.
    Hang(Gate),
    Drop,
    Length,
    Usage(usize),
    Raw(String),
    Http(u16, &'static str, String),
}

pub fn text(text: impl Into<String>) -> Step {
    Step::Text(text.into())
}

pub fn call(name: &str, arguments: Value) -> Step {
    Step::Call(name.into(), arguments.to_string())
}

pub fn exec(command: &str) -> Step {
    call("exec", json!({"command": command}))
}

pub fn http(status: u16, body: &str) -> Step {
    Step::Http(status, "", body.into())
}

type Rule = Arc<dyn Fn(&Seen) -> Vec<Step> + Send + Sync>;

#[derive(Default)]
struct State {
    script: VecDeque<Vec<Step>>,
    otherwise: Option<Rule>,
    seen: Vec<Seen>,
    pages: Vec<(String, String)>,
    probes: Vec<String>,
    window: Option<usize>,
    invalid: Vec<String>,
    overflows: usize,
}

pub struct Mock {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub fn start(tls: bool) -> Mock {
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        Mock {
            port: wire::serve(tls, move |seen, socket| answer(&shared, seen, socket)),
            state,
        }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
    }

    /// Adds one reply to the script. When that runs out, the reply is `otherwise`, or "ok".
    pub fn reply(&self, steps: impl Into<Vec<Step>>) -> &Mock {
        self.state.lock().unwrap().script.push_back(steps.into());
        self
    }

    pub fn otherwise(&self, rule: impl Fn(&Seen) -> Vec<Step> + Send + Sync + 'static) {
        self.state.lock().unwrap().otherwise = Some(Arc::new(rule));
    }

    pub fn page(&self, path: &str, body: String) {
        self.state.lock().unwrap().pages.push((path.into(), body));
    }

    pub fn window(&self, tokens: usize) {
        self.state.lock().unwrap().window = Some(tokens);
    }

    pub fn overflows(&self) -> usize {
        self.state.lock().unwrap().overflows
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.state.lock().unwrap().seen.clone()
    }

    /// The paths of the requests that asked about a model, and not for a reply.
    pub fn probes(&self) -> Vec<String> {
        self.state.lock().unwrap().probes.clone()
    }

    pub fn last(&self) -> Seen {
        self.requests().pop().expect("the model was asked")
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        let invalid = std::mem::take(&mut self.state.lock().unwrap().invalid);
        assert!(
            invalid.is_empty() || std::thread::panicking(),
            "invalid requests: {invalid:?}"
        );
    }
}

impl Seen {
    pub fn messages(&self) -> &[Value] {
        self.json["messages"]
            .as_array()
            .or(self.json["input"].as_array())
            .unwrap()
    }

    /// The last message's text, in Chat Completions.
    pub fn newest(&self) -> &str {
        self.messages().last().unwrap()["content"]
            .as_str()
            .unwrap_or("")
    }

    pub fn system(&self) -> &str {
        self.messages()[0]["content"].as_str().unwrap()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.json["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }

    pub fn is_summary(&self) -> bool {
        self.raw.contains("You summarise a conversation")
    }
}

fn answer(shared: &Mutex<State>, seen: Seen, socket: &mut dyn Socket) {
    let mut state = shared.lock().unwrap();
    if seen.method == "GET" || ["/api/show", "/api/generate"].contains(&seen.path.as_str()) {
        state.probes.push(seen.path.clone());
        let page = state.pages.iter().rfind(|(path, _)| *path == seen.path);
        return wire::respond(
            socket,
            if page.is_some() { 200 } else { 404 },
            "",
            page.map_or("", |(_, body)| body),
        );
    }
    if let Err(problem) = strict::check(&seen.json) {
        state.invalid.push(problem);
    }
    let tokens = strict::tokens(&seen.json);
    state.seen.push(seen.clone());
    if let Some(window) = state.window.filter(|&window| tokens > window) {
        state.overflows += 1;
        let error = json!({"error": {"type": "exceed_context_size_error", "message": "too long", "n_prompt_tokens": tokens, "n_ctx": window}});
        return wire::respond(socket, 400, "", error.to_string());
    }
    let (scripted, rule, number) = (
        state.script.pop_front(),
        state.otherwise.clone(),
        state.seen.len(),
    );
    drop(state);
    let steps = scripted
        .or_else(|| rule.map(|rule| rule(&seen)))
        .unwrap_or(vec![text("ok")]);
    let _ = stream(&seen.path, steps, tokens, number, socket);
}

fn stream(
    path: &str,
    steps: Vec<Step>,
    mut tokens: usize,
    number: usize,
    socket: &mut dyn Socket,
) -> std::io::Result<()> {
    if let [Step::Http(status, headers, body)] = &steps[..] {
        wire::respond(socket, *status, headers, body);
        return Ok(());
    }
    socket.write_all(
        b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/event-stream\r\n\r\n",
    )?;
    let (api, mut cut) = (path.rsplit('/').next().unwrap(), false);
    let send = |socket: &mut dyn Socket, events: Vec<Value>| {
        events
            .iter()
            .try_for_each(|event| socket.write_all(format!("data: {event}\n\n").as_bytes()))
            .and_then(|()| socket.flush())
    };
    let mut written = Written {
        number,
        ..Written::default()
    };
    for (index, step) in steps.into_iter().enumerate() {
        match step {
            Step::Wait(gate) => gate.pass(),
            Step::Hang(gate) => {
                let _ = socket.read(&mut [0]);
                gate.open();
                gate.pass();
                return Ok(());
            }
            Step::Drop => return Ok(()),
            Step::Length => cut = true,
            Step::Usage(reported) => tokens = reported,
            Step::Raw(bytes) => socket.write_all(bytes.as_bytes())?,
            content => send(socket, events(api, &content, index, &mut written))?,
        }
    }
    send(socket, ending(api, cut, tokens))?;
    socket.write_all(if api == "completions" {
        b"data: [DONE]\n\n"
    } else {
        b""
    })?;
    socket.flush()
}

/// The reply so far. Its signatures and ids say where they stood, for `strict` to check.
#[derive(Default)]
struct Written {
    number: usize,
    blocks: usize,
    in_text: bool,
    reasoning_id: String,
}

fn events(api: &str, step: &Step, index: usize, written: &mut Written) -> Vec<Value> {
    let id = format!("call_{}_{index}", written.number);
    let (position, is_text) = (written.blocks, matches!(step, Step::Text(_)));
    written.blocks += usize::from(!(is_text && written.in_text));
    written.in_text = is_text;
    if matches!(step, Step::Think(_)) {
        written.reasoning_id = format!("rs_{}_{index}", written.number);
    }
    let reasoning_id = &written.reasoning_id;
    let chunk = |delta: Value| json!({"choices": [{"index": 0, "delta": delta}]});
    let block = |block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let item = |item: Value| json!({"type": "response.output_item.done", "item": item});
    match (api, step) {
        ("completions", Step::Text(text)) => vec![chunk(json!({"content": text}))],
        ("completions", Step::Think(text)) => vec![chunk(json!({"reasoning_content": text}))],
        ("completions", Step::Call(name, arguments)) => vec![
            chunk(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name}}]})),
            chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]})),
        ],
        ("messages", Step::Text(text)) => vec![delta(json!({"type": "text_delta", "text": text}))],
        ("messages", Step::Think(text)) => vec![
            delta(json!({"type": "thinking_delta", "thinking": text})),
            delta(json!({"type": "signature_delta", "signature": format!("SIGNED@{position}")})),
        ],
        ("messages", Step::Call(name, arguments)) => vec![
            block(json!({"type": "tool_use", "id": id, "name": name, "input": {}})),
            delta(json!({"type": "input_json_delta", "partial_json": arguments})),
        ],
        (_, Step::Text(text)) => vec![json!({"type": "response.output_text.delta", "delta": text})],
        (_, Step::Think(text)) => vec![
            json!({"type": "response.reasoning_summary_text.delta", "delta": text}),
            item(
                json!({"type": "reasoning", "id": reasoning_id, "summary": [], "encrypted_content": "SIGNED"}),
            ),
        ],
        (_, Step::Call(name, arguments)) => {
            vec![item(
                json!({"type": "function_call", "id": format!("fc_{id}@{reasoning_id}"), "status": "completed", "call_id": id, "name": name, "arguments": arguments}),
            )]
        }
        _ => unreachable!("not content"),
    }
}

fn ending(api: &str, cut: bool, tokens: usize) -> Vec<Value> {
    let usage = json!({"input_tokens": tokens, "output_tokens": 5});
    let pick = |whole, short| if cut { short } else { whole };
    match api {
        "completions" => vec![
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": pick("stop", "length")}]}),
            json!({"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": 5}}),
        ],
        "messages" => vec![
            json!({"type": "message_delta", "delta": {"stop_reason": pick("end_turn", "max_tokens")}, "usage": usage}),
            json!({"type": "message_stop"}),
        ],
        _ => vec![
            json!({"type": pick("response.completed", "response.incomplete"), "response": {"status": pick("completed", "incomplete"), "usage": usage}}),
        ],
    }
}
