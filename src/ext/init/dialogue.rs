//! The whole set-up. Each step is saved once it has worked, so stopping loses nothing.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use peacrab::base::{Code, Event, Result, exhausted, invalid};
use peacrab::cli::{Args, Exit, Link, eprint_line, load_config, print, word};
use peacrab::config::{Config, home};
use peacrab::{extension, sys};
use serde_json::json;

use super::questions::{agrees, until_right};
use super::{model, pairing, zone};
use crate::ext::people::HasDirectory;
use crate::ext::service::account;
use crate::ext::service::install::{Manager, has_systemd, install};

const SERVICE_QUESTION: &str = "Run peacrab as a service, so that it starts with this machine?";
const GREETING: &str = "Hello! I have just set you up. Greet me in one sentence.";
const START_WAIT: Duration = Duration::from_secs(30);

pub fn run(args: &Args) -> Result<Exit> {
    let is_first = !account::names_a_home(args) && !home::locate(None)?.exists();
    if is_first && account::services_home().is_some() {
        return Err(invalid(
            "peacrab is installed as a service. Run `sudo peacrab init`, or name a home of your own with --home.",
        ));
    }
    // Root is asked first, since all the rest is then done as the service's user.
    if is_first && sys::is_root() && has_systemd() && agrees(SERVICE_QUESTION)? {
        let home = Path::new(account::HOMES[0]);
        eprint_line(&install(&Manager::System, false)?);
        await_server(home)?;
        return Err(account::restart(home, false));
    }
    let home = &args.make_home()?;
    load_config(home)?;
    super::give_advice(home);
    eprint_line(
        "Enter takes what stands in [brackets], and `skip` leaves a step out. Each step is saved at once.",
    );
    until_right(|| model::choose(home))?;
    until_right(|| zone::choose(home))?;
    for setup in extension::rows() {
        until_right(|| pairing::choose_bot(home, setup))?;
    }
    let may_install =
        has_systemd() && !sys::is_root() && account::services_home().as_ref() != Some(home);
    until_right(|| {
        if may_install && home::server(home).is_none() && agrees(&format!("\n{SERVICE_QUESTION}"))?
        {
            eprint_line(&install(&Manager::User(home.clone()), false)?);
            await_server(home)?;
        }
        Ok(())
    })?;

    let lasts = home::server(home).is_some();
    let needs_pairing = pairing::is_needed(&Config::load(home)?);
    let _server = (needs_pairing && !lasts)
        .then(|| TemporaryServer::start(home))
        .transpose()?;
    let link = Link::open(home, None)?;
    if needs_pairing {
        until_right(|| pairing::pair_owner(home, &link))?;
    }
    let exit = greet(&Config::load(home)?, &link)?;
    if !lasts && link.is_server() {
        await_outbox(&link);
    }
    eprint_line(if lasts {
        "\npeacrab is running. `peacrab link` gives the web page, and `peacrab chat` talks here."
    } else {
        "\n`peacrab chat` talks here. The bot, reminders and the web page need `peacrab serve` to be running."
    });
    Ok(exit)
}

/// A real run, whose reply also goes to the owner's chat.
fn greet(config: &Config, link: &Link) -> Result<Exit> {
    if config.agent("main")?.model.is_none() {
        eprint_line("\nNo model is set yet. Run `peacrab init` again when you have one.");
        return Ok(Exit::Success);
    }
    eprint_line(&format!("\nYou: {GREETING}"));
    let to = config
        .directory()
        .owners_chat()
        .filter(|_| link.is_server());
    let run = json!({"message": GREETING, "sessionKey": "init", "respond": "accepted", "unattended": true, "to": to});
    let id = word(&link.call("POST", "/v1/runs", &run)?["runId"]);
    for event in link.events(&id)? {
        if let Event::End { result } = event {
            print(&format!("peacrab: {}", result.text))?;
            return Ok(result.error.map_or(Exit::Success, |_| Exit::Failed));
        }
    }
    Err(Code::Internal.error("The server has stopped."))
}

fn await_outbox(link: &Link) {
    let is_busy =
        |status: serde_json::Value| status["outbox"] != 0 || status["queues"] != json!([]);
    let began = Instant::now();
    while began.elapsed() < START_WAIT
        && link
            .call("GET", "/v1/status", &json!(null))
            .is_ok_and(is_busy)
    {
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn await_server(home: &Path) -> Result<()> {
    let began = Instant::now();
    while home::server(home).is_none() {
        if began.elapsed() > START_WAIT {
            return Err(
                Code::Internal.error("The server has not started. `peacrab serve` shows why.")
            );
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// Hears the pairing code where no service runs. Ctrl-C reaches it too.
struct TemporaryServer(Child);

impl TemporaryServer {
    fn start(home: &Path) -> Result<TemporaryServer> {
        let mut command = Command::new(std::env::current_exe().map_err(exhausted)?);
        command
            .arg("--home")
            .arg(home)
            .args(["serve", "--listen", "127.0.0.1:0"]);
        let quiet = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let server = TemporaryServer(quiet.spawn().map_err(exhausted)?);
        await_server(home).map(|()| server)
    }
}

impl Drop for TemporaryServer {
    /// What it has not sent yet is on disk, and goes out when a server next runs.
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
