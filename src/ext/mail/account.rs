//! Running `account.py`. It comes from the binary and gets the password on its standard input, so
//! neither lies in a file, a variable or an argument.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use peacrab::base::Counted;
use peacrab::sandbox::{SupervisorHandle, child};
use serde_json::Value;

use super::limits::REQUESTS;
use super::settings::Mail;
use crate::ext::services::ServiceResponse;

static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// Dropping it ends the program.
struct Output {
    pipe: PipeReader,
    _program: SupervisorHandle,
    _running: Counted<'static>,
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.pipe.read(buffer)
    }
}

/// The program prints a status of three digits, and then the body. It ends by itself in time.
pub fn run(home: &Path, mail: &Mail, mut task: Value) -> Result<ServiceResponse, String> {
    if !child::can_start("python3", home) {
        return Err("mail needs python3; on Debian: apt install python3".into());
    }
    let running = Counted::new(&RUNNING);
    if RUNNING.load(SeqCst) > REQUESTS {
        return Err(format!(
            "at most {REQUESTS} requests for mail may run at once"
        ));
    }
    let mut start = || -> io::Result<_> {
        task["account"] = serde_json::to_value(mail)?;
        let input = child::as_input(task.take().to_string().as_bytes())?;
        let mut command = child::command("python3");
        // With -I it imports nothing from its folder or the user's.
        command
            .args(["-Ic", include_str!("account.py")])
            .current_dir(home);
        let (mut pipe, writer) = io::pipe()?;
        let errors = File::options().write(true).open("/dev/null")?;
        let program = child::spawn(&command, [input.into(), writer.into(), errors.into()])?;
        let mut digits = [0; 3];
        pipe.read_exact(&mut digits)?;
        let status = String::from_utf8_lossy(&digits)
            .parse()
            .map_err(io::Error::other)?;
        Ok((status, pipe, program))
    };
    let (status, pipe, program) = start().map_err(|cause| {
        format!("python3, which must be 3.9 or later, gave no answer for mail ({cause})")
    })?;
    Ok(ServiceResponse {
        status,
        headers: vec![("content-type".into(), "text/plain".into())],
        body: Box::new(Output {
            pipe,
            _program: program,
            _running: running,
        }),
    })
}
