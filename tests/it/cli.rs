//! The commands, through pipes and through a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};

use crate::harness::*;

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn usage_and_exit_codes() {
    let home = Home::new();
    home.model.otherwise(|_| vec![http(401, "no")]);
    let cases: [(&[&str], i32, &str); 11] = [
        (&["--version"], 0, "peacrab 0."),
        (&["agent", "--help"], 0, "Usage:"),
        (&[], 2, "Usage:"),
        (&["agnet"], 2, "Did you mean `agent`?"),
        (&["agent", "--modle", "x"], 2, "Did you mean --model?"),
        (&["agent", "-m"], 2, "needs a value"),
        (&["agent"], 2, "empty"),
        (&["agent", "-m", "x", "--agent", "nobody"], 2, "no agent"),
        (&["agent", "-m", "x"], 1, "HTTP 401"),
        (&["sessions", "show", "nothing"], 1, "no session"),
        (&["status"], 1, "peacrab serve"),
    ];
    for (args, code, words) in cases {
        let output = home.cli(args);
        assert_eq!(output.code, code, "{args:?}");
        has(if code == 0 { output.out } else { output.err }, words);
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_pipe_gets_only_attempts_that_succeeded_with_or_without_a_server() {
    let home = Home::new();
    for server in [false, true] {
        let server = server.then(|| home.serve());
        home.model
            .reply([text("Wrong"), Step::Drop])
            .reply([text("One"), exec("true")])
            .reply([text("\x1b]0;x\x07Two")]);
        let output = home.pipe(&["agent"], b"from a pipe\r\n");
        assert_eq!(
            (output.code, output.out.as_str()),
            (0, "One\n\n\\u{1b}]0;x\\u{7}Two\n")
        );
        has(&output.err, "✓ exec true, exit 0");
        lacks(&output.err, "\x1b");
        assert_eq!(
            home.cli(&["agent", "-m", "hi", "--json"]).json()["reply"],
            "ok"
        );
        if let Some(server) = server {
            server.logs("tools=1");
            has(home.cli(&["status"]).out, "2 ok");
            has(
                home.cli(&["link"]).out,
                &format!("{}/#token={TOKEN}", server.address),
            );
            has(home.cli(&["serve"]).err, "already running");
        }
    }
}

#[test]
fn two_commands_at_once_both_succeed_in_turn() {
    let home = Home::new();
    let gate = Gate::default();
    home.model.reply([gate.step(), text("first")]);
    let first = home.command(&["agent", "-m", "one"]).spawn().unwrap();
    gate.reached();
    let second = home.command(&["agent", "-m", "two"]).spawn().unwrap();
    gate.open();
    assert_eq!(
        [first, second].map(|child| finish(child).out),
        ["first\n", "ok\n"]
    );
    assert_eq!(home.model.last().messages().len(), 4);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn ctrl_c_stops_the_run_and_a_closed_pipe_is_no_panic() {
    let home = Home::new();
    home.model.reply([exec("sleep 600 & echo $! > pid; wait")]);
    let child = home.command(&["agent", "-m", "go"]).spawn().unwrap();
    let pid = crate::run_control::tool_pid(&home);
    signal(child.id(), "INT");
    assert_eq!(finish(child).code, 130);
    until("the tool is dead", || !home.is_running(&pid));
    for args in [
        &["agent", "-m", "hi"][..],
        &["sessions", "show", "main"],
        &["prompt"],
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = finish(home.command(args).stdout(closed).spawn().unwrap());
        assert_eq!((output.code, output.err.as_str()), (0, ""));
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn init_writes_a_config_that_doctor_accepts_and_never_overwrites() {
    let home = Home::new();
    std::fs::remove_file(home.path.join("config.json")).unwrap();
    assert_eq!(home.cli(&["init", "--model", "mine/m"]).code, 2);
    assert_eq!(
        home.cli(&["init", "--model", "mine/m", "--base-url", &home.model.url()])
            .code,
        0
    );
    let written = home.read("config.json");
    assert_eq!(
        (
            home.cli(&["init", "--model", "openai/x"]).code,
            home.read("config.json")
        ),
        (1, written)
    );
    home.model
        .reply([call("read", json!({"path": "notes.txt"}))])
        .reply([http(404, "no such model")]);
    let healthy = home.cli(&["doctor"]);
    assert_eq!(healthy.code, 0, "{}", healthy.out);
    [
        "calls tools",
        "skills of main",
        "sandbox of main",
        "permissions",
        "disk",
        "clock",
    ]
    .into_iter()
    .for_each(|part| has(&healthy.out, part));
    let broken = home.cli(&["doctor"]);
    assert_eq!(broken.code, 1);
    has(
        broken.out,
        "✗ model mine/m: HTTP 404: no such model. Check the model's name",
    );
}

pub struct Terminal {
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
    pub child: std::process::Child,
}

impl Terminal {
    #[allow(unsafe_code)]
    pub fn start(mut command: std::process::Command) -> Terminal {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: `openpty` fills two new descriptors, which the files then own. The closure makes system calls only.
        let (keys, theirs) = unsafe {
            assert_eq!(
                libc::openpty(
                    &mut ours,
                    &mut theirs,
                    std::ptr::null_mut(),
                    std::ptr::null(),
                    std::ptr::null()
                ),
                0
            );
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            });
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let child = command
            .stdin(theirs.try_clone().unwrap())
            .stdout(theirs.try_clone().unwrap())
            .stderr(theirs)
            .spawn()
            .unwrap();
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (shared, output) = (
            Arc::clone(&screen),
            std::io::BufReader::new(keys.try_clone().unwrap()),
        );
        std::thread::spawn(move || {
            output
                .bytes()
                .map_while(Result::ok)
                .for_each(|byte| shared.lock().unwrap().push(byte))
        });
        Terminal {
            keys,
            screen,
            child,
        }
    }

    /// Waits for `part`, and returns and forgets all that was shown up to it.
    pub fn shows(&self, part: &str) -> String {
        let end = || {
            self.screen
                .lock()
                .unwrap()
                .windows(part.len())
                .position(|window| window == part.as_bytes())
        };
        until(&format!("the screen shows {part:?}"), || end().is_some());
        let end = end().unwrap() + part.len();
        String::from_utf8_lossy(self.screen.lock().unwrap().drain(..end).as_slice()).into_owned()
    }

    pub fn types(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    fn enters(&mut self, keys: &str) {
        self.shows("\x1b[?2004h> ");
        self.types(keys);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn chat_in_a_terminal() {
    for with_server in [false, true] {
        let mut home = Home::with(json!({"agents": {"main": {"exec": "ask"}}}));
        home.env
            .extend(with_server.then(|| ("NO_COLOR", "1".into())));
        let _server = with_server.then(|| home.serve());
        let mut terminal = Terminal::start(home.command(&["chat"]));

        home.model
            .reply([text("streamed \x1b[2J"), Step::Hang(Gate::default())]);
        terminal.enters("日本語\x7f人\r");
        terminal.shows("streamed \\u{1b}[2J");
        terminal.shows("\x1b7"); // the sign of life
        assert!(home.model.last().newest().starts_with("日本人\n"));
        terminal.types("\x03");
        terminal.shows("Stopped.");

        home.model.reply([exec("echo approved > ran")]);
        terminal.enters("\x1b[200~line one\rline two\x1b[201~\r");
        terminal.shows("echo approved > ran");
        assert!(
            home.model
                .last()
                .newest()
                .starts_with("line one\nline two\n")
        );
        terminal.shows("[y/N]");
        terminal.types("y\r");
        assert_eq!(terminal.shows("✓ exec").contains("\x1b[2m"), !with_server);
        assert_eq!(home.read("workspace/ran"), "approved\n");

        terminal.enters("\x04");
        assert_eq!(terminal.child.wait().unwrap().code(), Some(0));
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_command_drops_no_input_and_hides_no_failure() {
    let home = Home::new();
    let to = ["send", "--to", "session:main"];
    has(
        home.cli(&[&to[..], &["--to", "session:b", "hi"]].concat())
            .err,
        "--to is given twice",
    );
    has(
        home.cli(&[&to[..], &["-m", "one", "two"]].concat()).err,
        "in quotes",
    );

    home.model.reply([text("ok")]);
    home.cli(&["agent", "-m", "two words"]);
    let listed = |agent| {
        home.cli(&["sessions", "list", "--json", "--agent", agent])
            .json()
    };
    assert_eq!(
        (listed("other"), listed("main").as_array().unwrap().len()),
        (json!([]), 1)
    );
    for arguments in [&["sessions", "list", "--json"][..], &["prompt"]] {
        let full = std::fs::File::create("/dev/full").unwrap();
        assert!(
            !home
                .command(arguments)
                .stdout(full)
                .status()
                .unwrap()
                .success()
        );
    }
    home.model.reply([http(401, "no")]);
    assert_eq!(home.pipe(&["chat"], b"hi\n").code, 1);
    let found = home.serve().get("/v1/sessions?title=two+words");
    assert_eq!(found["items"].as_array().unwrap().len(), 1);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn doctor_names_a_hook_that_cannot_start() {
    let hooks =
        json!([{"on": "runEnd", "command": ["./guard"]}, {"on": "runEnd", "command": ["true"]}]);
    let home = Home::with(json!({ "hooks": hooks }));
    home.write("guard", "#!/bin/sh\n");
    let report = home.cli(&["doctor"]).out;
    has(&report, "✗ hook: ./guard is missing, or not executable");
    lacks(&report, "hook: true");
}
