//! Child processes that get a clean environment and never outlive us.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::command::CommandSpec;
use super::handle::SupervisorHandle;
use super::supervisor::ATTACHED;
use crate::base::{Cancel, Stop, text, variable};
use crate::limits::TEXT_FILE_BYTES;
use crate::sys;

/// What ordinary programs need. Nothing else of our environment is passed on.
const PASSED: [&str; 11] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "TZ",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NO_PROXY",
    "no_proxy",
];
/// Passed only when they hold no password.
const PROXIES: [&str; 4] = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"];

static HOME: std::sync::OnceLock<std::path::PathBuf> = std::sync::OnceLock::new();

/// The programs that this process starts are told its home, so that a peacrab among them works on the same.
pub(crate) fn set_home(home: &Path) {
    let _ = HOME.set(home.to_owned());
}

pub fn command(program: impl AsRef<OsStr>) -> CommandSpec {
    let mut command = CommandSpec::new(program);
    command.env("TERM", "dumb");
    command.envs(HOME.get().map(|home| ("PEACRAB_HOME", home)));
    for name in PASSED.into_iter().chain(PROXIES) {
        match std::env::var(name) {
            Ok(value) if !(PROXIES.contains(&name) && value.contains('@')) => {
                command.env(name, value)
            }
            _ => continue,
        };
    }
    command
}

/// A program named in the config, started in the home: `./check` lies there, and `check` on the PATH.
pub fn configured(program: &str, arguments: &[String], home: &Path) -> CommandSpec {
    let mut command = if program.contains('/') {
        command(home.join(program))
    } else {
        command(program)
    };
    command.args(arguments).current_dir(home);
    command
}

pub(crate) fn is_runnable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// Whether `configured` would find a file that may be run.
pub fn can_start(program: &str, home: &Path) -> bool {
    if program.contains('/') {
        return is_runnable(&home.join(program));
    }
    std::env::split_paths(&variable("PATH").unwrap_or_default())
        .any(|folder| is_runnable(&folder.join(program)))
}

/// Models write for bash, so it is preferred where it is installed.
pub fn shell(script: &str) -> CommandSpec {
    let program = if Path::new("/bin/bash").exists() {
        "/bin/bash"
    } else {
        "/bin/sh"
    };
    let mut command = command(program);
    // A service's user has no login shell, and tmux would start that.
    command.arg("-c").arg(script).env("SHELL", program);
    command
}

/// Starts `command` with `stdio` as its input, output and errors. All that is in its session is
/// killed when the handle is dropped, or when we crash.
pub fn spawn(command: &CommandSpec, stdio: [OwnedFd; 3]) -> io::Result<SupervisorHandle> {
    SupervisorHandle::spawn(&ATTACHED, command, stdio)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChildExit {
    /// As a shell reports it: 128 plus the number of a fatal signal.
    Code(i32),
    TimedOut,
    /// Its sink would take no more.
    Refused,
    Stopped(Stop),
}

pub enum Stderr<'a> {
    WithStdout,
    /// Only its end is kept, here.
    Tail(&'a mut String),
}

/// Runs `command` to its end, giving its output to `sink` for as long as that returns true.
/// While the command is silent, `sink` is given nothing about twenty times a second.
pub fn run(
    command: CommandSpec,
    stderr: Stderr,
    timeout: Duration,
    cancel: &Cancel,
    sink: &mut dyn FnMut(&[u8]) -> bool,
) -> io::Result<ChildExit> {
    let input = File::open("/dev/null")?;
    run_with_input(&command, input, stderr, timeout, cancel, sink)
}

fn run_with_input(
    command: &CommandSpec,
    input: File,
    mut stderr: Stderr,
    timeout: Duration,
    cancel: &Cancel,
    sink: &mut dyn FnMut(&[u8]) -> bool,
) -> io::Result<ChildExit> {
    let (mut output, writer) = io::pipe()?;
    let (errors, mut error_writer) = io::pipe()?;
    if matches!(stderr, Stderr::WithStdout) {
        error_writer = writer.try_clone()?;
    }
    let mut handle = spawn(command, [input.into(), writer.into(), error_writer.into()])?;
    let mut exit_code = || {
        let code = handle.exit_code()?;
        if let Stderr::Tail(tail) = &mut stderr {
            let mut buffer = [0; 4096];
            // A pipe holds sixteen of these.
            for _ in (0..16).take_while(|_| sys::readable(&errors, Duration::ZERO)) {
                let read = (&errors).read(&mut buffer)?;
                let said = format!("{tail}{}", String::from_utf8_lossy(&buffer[..read]));
                **tail = text::tail(&said, 300).to_owned();
            }
        }
        Ok(code)
    };
    follow(&mut output, &mut exit_code, timeout, cancel, sink)
}

/// As `run`, for a command that has been started. It kills nothing.
pub fn follow(
    output: &mut (impl Read + AsFd),
    exit_code: &mut dyn FnMut() -> io::Result<Option<i32>>,
    timeout: Duration,
    cancel: &Cancel,
    sink: &mut dyn FnMut(&[u8]) -> bool,
) -> io::Result<ChildExit> {
    let deadline = Instant::now() + timeout;
    let mut buffer = vec![0; 16 << 10];
    let mut nap = Duration::from_micros(100);
    let mut exited: Option<(ChildExit, Instant)> = None;
    loop {
        if let Err(stop) = cancel.check() {
            return Ok(ChildExit::Stopped(stop));
        }
        if exited.is_none() {
            exited = exit_code()?.map(|code| (ChildExit::Code(code), Instant::now()));
        }
        let ready = sys::readable(
            &*output,
            Duration::from_millis(if exited.is_some() { 0 } else { 50 }),
        );
        // A terminal's end comes as an error.
        let read = if ready {
            output.read(&mut buffer).unwrap_or(0)
        } else {
            0
        };
        if (read > 0 || exited.is_none()) && !sink(&buffer[..read]) {
            return Ok(ChildExit::Refused);
        }
        match exited {
            // A background process may hold the pipe open, so its end is not waited for.
            Some((exit, at)) if read == 0 || at.elapsed() > Duration::from_millis(300) => {
                return Ok(exit);
            }
            None if Instant::now() >= deadline => return Ok(ChildExit::TimedOut),
            None if ready && read == 0 => {
                std::thread::sleep(nap);
                nap = (nap * 2).min(Duration::from_millis(50));
            }
            _ => {}
        }
    }
}

/// A file in memory, which a program can read at its own pace.
pub fn as_input(input: &[u8]) -> io::Result<File> {
    let mut file = sys::memory_file()?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(file)
}

/// Runs a program of the owner's with `input`. Its standard output, or why it failed and what it had printed.
pub fn capture(
    command: CommandSpec,
    input: &[u8],
    timeout: Duration,
    cancel: &Cancel,
) -> Result<String, String> {
    let (mut output, mut errors) = (Vec::new(), String::new());
    let exit = as_input(input).and_then(|file| {
        run_with_input(
            &command,
            file,
            Stderr::Tail(&mut errors),
            timeout,
            cancel,
            &mut |bytes| {
                output.extend_from_slice(bytes);
                output.len() <= TEXT_FILE_BYTES
            },
        )
    });
    let output = String::from_utf8_lossy(&output).trim().to_owned();
    match exit {
        Ok(ChildExit::Code(0)) => Ok(output),
        Ok(ChildExit::Code(code)) => Err(format!("exit code {code} {output} {errors}")
            .trim()
            .to_owned()),
        Ok(ChildExit::TimedOut) => Err(format!("no answer within {timeout:?}")),
        Ok(ChildExit::Refused) => Err("too much output".to_owned()),
        Ok(ChildExit::Stopped(_)) => Err("stopped".to_owned()),
        Err(cause) => Err(format!("could not start: {cause}")),
    }
}

/// Removes a folder that a command could write. `rm` copes with any depth, and `find`
/// opens folders that were made read-only.
pub fn remove_tree(folder: &Path) {
    if !folder.exists() || fs::remove_dir(folder).is_ok() {
        return;
    }
    let script = r#"rm -rf "$0" || { find "$0" -type d -exec chmod u+rwx {} \; ; rm -rf "$0"; }"#;
    // It has no supervisor, whose lower limit on tasks would stop it just when commands have used that up.
    let _ = command("/bin/sh")
        .args(["-c", script])
        .arg(folder)
        .to_std()
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .status();
}
