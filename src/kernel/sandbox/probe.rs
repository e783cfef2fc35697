//! Which jail this system allows. It is found by running one, since some systems refuse only its last steps.

use std::io;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::child::{self, ChildExit, Stderr};
use super::path_rules;
use crate::base::{Cancel, lock};
use crate::limits::PROBE_WAIT;
use crate::sys::landlock;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JailKind {
    pub has_namespaces: bool,
    /// Its version.
    pub landlock: Option<u32>,
}

#[derive(Clone)]
pub struct Probe {
    /// `None` if there is no jail.
    pub kind: Option<JailKind>,
    /// Why there are no namespaces.
    pub refusal: Option<String>,
}

/// An error means that the system is too busy to tell, which must not pass for a weaker jail.
pub fn probe() -> io::Result<Probe> {
    static FOUND: Mutex<Option<Probe>> = Mutex::new(None);
    let mut found = lock(&FOUND);
    if let Some(found) = &*found {
        return Ok(found.clone());
    }
    let refusal = try_jail(true)?;
    let has_jail = refusal.is_none() || try_jail(false)?.is_none();
    let kind = has_jail.then(|| JailKind {
        has_namespaces: refusal.is_none(),
        // Its first version refuses every rename between folders.
        landlock: landlock::version().filter(|version| *version > 1 || refusal.is_some()),
    });
    Ok(found.insert(Probe { kind, refusal }).clone())
}

/// Returns why it was refused, if it was.
fn try_jail(has_namespaces: bool) -> io::Result<Option<String>> {
    let mut command = child::command("/bin/sh");
    // The jail asks for Landlock's version itself.
    let kind = JailKind {
        has_namespaces,
        landlock: None,
    };
    command.args(["-c", ":"]).jail.confinement = Some(path_rules::for_probe(kind));
    command.jail.network = super::CommandNetwork::None;
    let mut errors = String::new();
    let exit = child::run(
        command,
        Stderr::Tail(&mut errors),
        PROBE_WAIT,
        &Cancel::default(),
        &mut |_| true,
    );
    let passes = [libc::EAGAIN, libc::ENOMEM, libc::EMFILE, libc::ENFILE];
    match exit {
        Ok(ChildExit::Code(0)) => Ok(None),
        Ok(ChildExit::Code(code)) => Ok(Some(format!("exit code {code} {}", errors.trim()))),
        Ok(_) => Err(io::ErrorKind::TimedOut.into()),
        Err(cause)
            if cause
                .raw_os_error()
                .is_none_or(|errno| passes.contains(&errno)) =>
        {
            Err(cause)
        }
        Err(cause) => Ok(Some(cause.to_string())),
    }
}
