//! A running `peacrab serve`, and a client that checks every stream against the interface's promises.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::{TOKEN, until};

pub struct Server {
    pub child: Child,
    pub address: String,
    log: Arc<Mutex<String>>,
}

pub struct Run {
    pub events: Vec<Value>,
    pub result: Value,
}

impl Run {
    pub fn collect(events: impl Iterator<Item = Value>) -> Run {
        let events: Vec<Value> = events.collect();
        let [earlier @ .., lifecycle, end] = &events[..] else {
            panic!("too few events: {events:?}")
        };
        assert_eq!(
            (&lifecycle["phase"], &end["stream"]),
            (&json!("end"), &json!("end")),
            "{events:?}"
        );
        assert_eq!(lifecycle["status"], end["result"]["status"]);
        assert!(
            earlier
                .iter()
                .all(|event| event["phase"] != "end" && event["stream"] != "end")
        );
        assert!(events.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));
        let mut shown = String::new();
        for event in earlier {
            match event["stream"].as_str().unwrap() {
                "text" => shown += event["delta"].as_str().unwrap(),
                "reset" => shown = event["text"].as_str().unwrap().to_owned(),
                _ => {}
            }
        }
        assert_eq!(end["result"]["reply"], shown);
        Run {
            result: end["result"].clone(),
            events,
        }
    }

    pub fn reply(&self) -> &str {
        assert_eq!(self.result["status"], "ok", "{}", self.result);
        self.result["reply"].as_str().unwrap()
    }

    pub fn error(&self) -> (&str, &str) {
        let part = |name| {
            self.result["error"][name]
                .as_str()
                .unwrap_or_else(|| panic!("no error in {}", self.result))
        };
        (part("code"), part("message"))
    }

    /// One field of the events of one stream, or the messages of one kind of notice.
    pub fn all(&self, stream: &str, field: &str) -> Vec<&str> {
        let events = self
            .events
            .iter()
            .filter(|event| event["stream"] == stream || event["kind"] == stream);
        events.map(|event| event[field].as_str().unwrap()).collect()
    }

    pub fn notices(&self, kind: &str) -> String {
        self.all(kind, "message").join("\n")
    }
}

impl Server {
    pub fn start(mut command: Command) -> Server {
        let mut child = command.spawn().unwrap();
        let (log, stderr) = (
            Arc::<Mutex<String>>::default(),
            child.stderr.take().map(BufReader::new),
        );
        let shared = Arc::clone(&log);
        let logger = std::thread::spawn(move || {
            stderr
                .into_iter()
                .flat_map(BufRead::lines)
                .map_while(Result::ok)
                .for_each(|line| *shared.lock().unwrap() += &(line + "\n"))
        });
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let Some(address) = line.trim().strip_prefix("listening on http://") else {
            child.wait().unwrap();
            logger.join().unwrap();
            panic!("the server did not start: {}", log.lock().unwrap());
        };
        Server {
            address: address.to_owned(),
            child,
            log,
        }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn logs(&self, part: &str) {
        until(&format!("the log says {part:?}"), || {
            self.log().contains(part)
        });
    }

    pub fn send(
        &self,
        token: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> ureq::http::Response<ureq::Body> {
        let client = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(300)));
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address));
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        client
            .build()
            .new_agent()
            .run(
                request
                    .header("authorization", format!("Bearer {token}"))
                    .body(body)
                    .unwrap(),
            )
            .unwrap()
    }

    pub fn call_as(&self, token: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let response = self.send(token, method, path, &body);
        let (status, text) = (
            response.status().as_u16(),
            response.into_body().read_to_string().unwrap(),
        );
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    }

    pub fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.call_as(TOKEN, "POST", path, body)
    }

    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.call_as(TOKEN, "GET", path, Value::Null);
        assert_eq!(status, 200, "{body}");
        body
    }

    pub fn events(
        &self,
        method: &str,
        path: &str,
        body: Value,
    ) -> impl Iterator<Item = Value> + use<> {
        self.events_as(TOKEN, method, path, body)
    }

    pub fn events_as(
        &self,
        token: &str,
        method: &str,
        path: &str,
        body: Value,
    ) -> impl Iterator<Item = Value> + use<> {
        let response = self.send(token, method, path, &body);
        assert_eq!(
            response.status(),
            200,
            "{}",
            response.into_body().read_to_string().unwrap()
        );
        BufReader::new(response.into_body().into_reader())
            .lines()
            .map_while(Result::ok)
            .map(|line| serde_json::from_str(&line).unwrap())
    }

    pub fn run(&self, request: Value) -> Run {
        Run::collect(self.events("POST", "/v1/runs", request))
    }

    pub fn say(&self, message: &str) -> Run {
        self.run(json!({"message": message}))
    }

    /// Returns the run's id.
    pub fn accept(&self, request: impl Into<Value>) -> String {
        let mut request = match request.into() {
            Value::String(message) => json!({"message": message}),
            request => request,
        };
        request["respond"] = "accepted".into();
        let (status, accepted) = self.post("/v1/runs", request);
        assert_eq!(status, 202, "{accepted}");
        accepted["runId"].as_str().unwrap().to_owned()
    }

    pub fn attach(&self, id: &str) -> Run {
        Run::collect(self.events("GET", &format!("/v1/runs/{id}/events"), Value::Null))
    }

    /// Fires a job, and waits for its run to end.
    pub fn run_job(&self, job: &Value) -> Run {
        let path = format!("/v1/jobs/{}/run", job["id"].as_str().unwrap());
        self.attach(self.post(&path, Value::Null).1["runId"].as_str().unwrap())
    }

    /// A session's stored messages, as JSON text. Empty if it has none.
    pub fn conversation(&self, key: &str) -> String {
        let (_, page) = self.call_as(
            super::TOKEN,
            "GET",
            &format!("/v1/sessions/{key}/messages"),
            Value::Null,
        );
        page["items"]
            .as_array()
            .map_or(String::new(), |items| json!(items).to_string())
    }

    #[track_caller]
    pub fn hears(&self, key: &str, part: &str) {
        until(&format!("{key} hears {part:?}"), || {
            self.conversation(key).contains(part)
        });
    }

    pub fn settles(&self) {
        until("no run is open", || {
            self.get("/v1/status")["queues"] == json!([])
        });
    }

    pub fn pending_approval(&self) -> Value {
        until("an approval is pending", || {
            self.get("/v1/approvals")["items"][0].is_object()
        });
        self.get("/v1/approvals")["items"][0].clone()
    }

    pub fn answer(&self, approval: &Value, allow: bool) {
        let path = format!("/v1/approvals/{}", approval["id"].as_str().unwrap());
        assert_eq!(self.post(&path, json!({"allow": allow})).0, 200);
    }

    /// Runs a message as the holder of `token`, and gives each approval of that run this answer.
    /// Returns those approvals.
    pub fn run_answering(&self, token: &str, request: Value, answer: Value) -> Vec<Value> {
        let mut asked = Vec::new();
        for event in self.events_as(token, "POST", "/v1/runs", request) {
            if let Some(id) = event["approvalId"].as_str() {
                let (status, reply) = self.call_as(
                    token,
                    "POST",
                    &format!("/v1/approvals/{id}"),
                    answer.clone(),
                );
                assert_eq!(status, 200, "{reply}");
                asked.push(event["approval"].clone());
            }
        }
        asked
    }

    pub fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(&self.address).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(300)))
            .unwrap();
        socket
    }

    /// Sends these very bytes, and returns all that comes back.
    pub fn raw(&self, request: impl AsRef<[u8]>) -> String {
        let (mut socket, mut reply) = (self.connect(), Vec::new());
        let _ = socket
            .write_all(request.as_ref())
            .and_then(|()| socket.shutdown(std::net::Shutdown::Write));
        let _ = socket.read_to_end(&mut reply);
        String::from_utf8_lossy(&reply).into_owned()
    }

    pub fn threads(&self, name: &str) -> usize {
        let tasks =
            peacrab::base::disk::entries(format!("/proc/{}/task", self.child.id()).as_ref());
        tasks
            .filter(|task| {
                std::fs::read_to_string(task.join("comm")).is_ok_and(|comm| comm.trim() == name)
            })
            .count()
    }
}

/// As a power cut would.
impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!(
                "server log:\n{}",
                peacrab::base::text::tail(&self.log(), 2000)
            );
        }
    }
}
