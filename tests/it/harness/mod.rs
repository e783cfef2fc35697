//! A throw-away home with a mock model, and the real binary on it.

#[cfg(feature = "telegram")]
pub mod bot_api;
pub mod kernel;
pub mod mock;
mod server;
pub mod wire;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub use kernel::Kernel;
pub use mock::{Gate, Mock, Step, call, exec, http, text};
pub use server::{Run, Server};

pub use crate::support::*;

pub const TOKEN: &str = "the-owners-token";
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n and the rest of a picture";

pub fn base64(bytes: &[u8]) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)
}

/// Says that a check cannot run here. In CI that is a failure.
pub fn skip(reason: &str) {
    assert!(
        std::env::var_os("CI").is_none(),
        "CI may skip nothing, but {reason}"
    );
    // Written past the test runner's capture, so that it is seen.
    let _ = writeln!(std::io::stderr(), "\nSKIPPED: {reason}");
}

pub fn has_jail() -> bool {
    let has = Kernel::usual() != kernel::NEITHER;
    if !has {
        skip("this kernel allows no jail, so no command is tried in the sandbox");
    }
    has
}

pub fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z"))
}

pub struct Home {
    pub model: Mock,
    pub path: PathBuf,
    pub program: PathBuf,
    pub env: Vec<(&'static str, String)>,
    pub kernel: Kernel,
    _folder: tempfile::TempDir,
}

pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Output {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("no JSON: {} {}", self.out, self.err))
    }
}

fn merge(base: &mut Value, more: Value) {
    match more {
        Value::Object(fields) if base.is_object() => fields
            .into_iter()
            .for_each(|(key, value)| merge(&mut base[key], value)),
        other => *base = other,
    }
}

impl Home {
    pub fn new() -> Home {
        Home::with(json!({}))
    }

    pub fn with(config: Value) -> Home {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("home");
        let home = Home {
            model: Mock::start(false),
            path,
            program: std::env::var_os("PEACRAB_BIN")
                .unwrap_or(env!("CARGO_BIN_EXE_peacrab").into())
                .into(),
            env: Vec::new(),
            kernel: Kernel::usual(),
            _folder: folder,
        };
        home.configure(config);
        home
    }

    /// Commands run in the sandbox, as they do for users.
    pub fn configure(&self, more: Value) {
        let exec = if has_jail() { "sandbox" } else { "full" };
        let mut config = json!({
            "providers": {"mock": {"baseUrl": self.model.url()}},
            "agents": {"main": {"model": "mock/m", "exec": exec, "autoNotes": false}},
            "limits": {"retrySeconds": 0.001},
        });
        merge(&mut config, more);
        self.write("config.json", config.to_string());
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Empty if the file is missing.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path.join(name)).unwrap_or_default()).into_owned()
    }

    /// The processes in the workspace that know themselves by this id, as `$$` gives it in a jail.
    pub fn processes(&self, id: &str) -> Vec<String> {
        let is_it = |process: &PathBuf| {
            let status = fs::read_to_string(process.join("status")).unwrap_or_default();
            let own = status
                .lines()
                .find(|line| line.starts_with("NSpid:"))
                .and_then(|line| line.split('\t').next_back());
            own == Some(id.trim())
                && process
                    .join("cwd")
                    .read_link()
                    .is_ok_and(|folder| folder.starts_with(&self.path))
        };
        let all = peacrab::base::disk::entries("/proc".as_ref()).filter(is_it);
        all.map(|process| peacrab::base::disk::file_name(&process).to_owned())
            .collect()
    }

    pub fn is_running(&self, id: &str) -> bool {
        !self.processes(id).is_empty()
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let mut files: Vec<_> = peacrab::base::disk::entries(&self.path.join(folder)).collect();
        files.sort();
        files
    }

    pub fn transcript_path(&self) -> PathBuf {
        let files = self.files("agents/main/sessions");
        assert_eq!(files.len(), 1, "{files:?}");
        files[0].clone()
    }

    /// The only session's entries, each of which must parse.
    pub fn transcript(&self) -> Vec<Value> {
        fs::read_to_string(self.transcript_path())
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        if self.kernel != Kernel::usual() || std::env::var_os("PEACRAB_TEST_JAIL").is_some() {
            self.kernel.apply(&mut command);
        }
        command
            .args(args)
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("TZ", "UTC");
        command
            .env("PEACRAB_HOME", &self.path)
            .env("PEACRAB_TOKEN", TOKEN)
            .envs(self.env.iter().cloned());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn cli(&self, args: &[&str]) -> Output {
        self.pipe(args, b"")
    }

    pub fn pipe(&self, args: &[&str], input: &[u8]) -> Output {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input);
        finish(child)
    }

    pub fn serve(&self) -> Server {
        Server::start(self.command(&["serve", "--listen", "127.0.0.1:0"]))
    }
}

pub fn finish(child: std::process::Child) -> Output {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output {
        code: output.status.code().unwrap_or(-1),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// Signals a process that this test started.
pub fn signal(pid: u32, name: &str) {
    // An id from inside a jail names another process out here.
    let started = |id| peacrab::sandbox::procfs::stat(id).map(|process| process.started);
    assert!(
        started(pid) >= started(std::process::id()),
        "{pid} is older than this test"
    );
    assert!(
        Command::new("/bin/sh")
            .args(["-c", &format!("kill -{name} {pid}")])
            .status()
            .unwrap()
            .success()
    );
}

/// Has the model make one call, and returns the result that the model is sent.
pub fn tool(home: &Home, server: &Server, step: Step) -> String {
    home.model.reply([step]);
    let key = format!("tool-{}", home.model.requests().len());
    assert_eq!(
        server
            .run(json!({"message": "go", "sessionKey": key}))
            .result["status"],
        "ok"
    );
    let request = home.model.last();
    request
        .messages()
        .iter()
        .rfind(|message| message["role"] == "tool")
        .unwrap()["content"]
        .as_str()
        .unwrap()
        .to_owned()
}

pub fn no() -> Value {
    json!({"allow": false})
}

pub fn once() -> Value {
    json!({"allow": true})
}

pub fn always() -> Value {
    json!({"allow": true, "always": true})
}

/// The owner says `message` in the session `main`, and the model makes one call in each round. Returns
/// what was asked, and the last result.
pub fn converse(
    home: &Home,
    server: &Server,
    message: &str,
    steps: impl IntoIterator<Item = Step>,
    answer: Value,
) -> (Vec<Value>, String) {
    steps
        .into_iter()
        .for_each(|step| _ = home.model.reply([step]));
    let asked = server.run_answering(TOKEN, json!({"message": message}), answer);
    (asked, home.model.last().newest().to_owned())
}

pub fn fetch(url: impl ToString) -> Step {
    call("web_fetch", json!({"url": url.to_string()}))
}

/// Stands in for the internet, as the proxy of the server itself. Its hosts are addresses that are kept
/// for documentation, so that nothing is looked up.
#[derive(Clone, Default)]
pub struct Internet(std::sync::Arc<std::sync::Mutex<Vec<String>>>);

impl Internet {
    /// `page` gives the headers and the body for an address. With a `Location`, that is a redirect.
    pub fn for_home(
        home: &mut Home,
        page: impl Fn(&str) -> (String, String) + Send + Sync + 'static,
    ) -> Internet {
        let internet = Internet::default();
        let log = internet.clone();
        let port = wire::serve(false, move |mut seen, mut socket| {
            if seen.method == "CONNECT" {
                socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                let Some(inner) = wire::read_request(&mut socket) else {
                    return;
                };
                seen = wire::Seen {
                    path: format!("http://{}{}", seen.path.trim_end_matches(":80"), inner.path),
                    ..inner
                };
            }
            log.0
                .lock()
                .unwrap()
                .push(format!("{} {}", seen.path, seen.raw).trim().to_owned());
            let (headers, body) = page(&seen.path);
            wire::respond(
                socket,
                if headers.contains("Location") {
                    302
                } else {
                    200
                },
                &headers,
                body,
            );
        });
        home.env
            .push(("HTTP_PROXY", format!("http://127.0.0.1:{port}")));
        home.env
            .push(("HTTPS_PROXY", format!("http://127.0.0.1:{port}")));
        internet
    }

    /// Each address that was asked for, with any body.
    pub fn requests(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}
