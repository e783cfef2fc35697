//! The command line.

use crate::base::error::{Error, Result, invalid};
use crate::base::text;

pub const USAGE: &str = "\
peacrab: a personal AI agent server

Usage: peacrab [--home DIR] COMMAND

  agent [-m TEXT] [--session-key K] [--agent ID] [--model P/M] [--image FILE] [--json]
                          One run, streamed. Without -m, the message is read from standard input
  chat [--session-key K] [--agent ID] [--model P/M]
                          A conversation in the terminal
  serve [--listen ADDR]   The server: HTTP, the web page, chats and schedules
  link                    The web page's address, with the token in it
  init [--model P/M] [--base-url URL] [--key-variable NAME] [--search PROVIDER|URL]
                          Write a first config
  import openclaw [--from DIR] [--dry-run] [--json]
                          Bring over an OpenClaw home: config, files, jobs and conversations
  doctor [--json]         Check config, models, skills, sandbox, disk and clock
  tune [--model P/M] [--json]
                          Try everyday tasks in each tool style, and say which is best
  status [--json]          Look at the running server
  reload [--json]         Have it read the config again
  trace [RUN] [--json]    What the model was given in the last run, and what happened then
  usage [--days N] [--json]
                          Tokens and cost by day, model, person and job
  undo [RUN] [--json]     Put back the files that the last run changed
  sessions list | search TEXT | show KEY | delete KEY [--agent ID] [--json]
                          Stored conversations
  skills [--agent ID] [--json]
                          Every skill found, and why one is not offered
  skills add DIR-OR-GIT-URL | remove NAME [--json]
                          Skills for all agents. Nothing of one is run
  prompt [--agent ID] [--model P/M] [--json]
                          What the model is sent, with the size of each part
  jobs add (--at T | --every D | --cron EXPR) -m TEXT [--agent ID] [--to TARGET]
           [--tz ZONE] [--model P/M] [--check CMD [--on-change]] [--once]
  jobs update ID [the options of add]
  jobs list | log ID | pause ID | resume ID | remove ID | run ID [--json]
                          Scheduled runs
  processes list | log ID | kill ID [--json]
                          Background commands and sub-agents
  send --to TARGET [--file FILE] TEXT
                          Deliver to <channel>:<peer>, person:<name> or session:<key>, with no model call
  pair NAME [--role owner|member|guest] [--json]
                          A one-time code. Whoever sends it to the bot becomes that person
  people list | remove NAME [--json]
                          Who is served
  backup [FILE | FOLDER | -] [--json]
                          The home as a tar archive, also while the server runs

  -h, --help              This text
  -V, --version           The version

The home is --home, else PEACRAB_HOME, else ~/.peacrab.
Exit codes: 0 success, 1 the work failed, 2 wrong usage or config, 130 Ctrl-C.";

const COMMANDS: &[(&str, &[&str])] = &[
    (
        "agent",
        &[
            "--message",
            "--session-key",
            "--agent",
            "--model",
            "--image",
        ],
    ),
    ("chat", &["--session-key", "--agent", "--model"]),
    ("serve", &["--listen"]),
    ("link", &[]),
    (
        "init",
        &["--model", "--base-url", "--key-variable", "--search"],
    ),
    ("undo", &[]),
    ("doctor", &[]),
    ("tune", &["--model"]),
    ("status", &[]),
    ("reload", &[]),
    ("trace", &[]),
    ("usage", &["--days"]),
    ("sessions", &["--agent"]),
    ("skills", &["--agent"]),
    ("prompt", &["--agent", "--model"]),
    (
        "jobs",
        &[
            "--at",
            "--every",
            "--cron",
            "--message",
            "--agent",
            "--to",
            "--check",
            "--tz",
            "--model",
            "--on-change",
            "--once",
        ],
    ),
    ("send", &["--to", "--file", "--message"]),
    ("pair", &["--role"]),
    ("people", &[]),
    ("backup", &[]),
    ("import", &["--from", "--dry-run"]),
    ("processes", &[]),
    ("help", &[]),
];
const SWITCHES: [&str; 3] = ["--json", "--help", "--version"];
/// They take no value either, unless it is attached, as in `--once=false`.
const JOB_SWITCHES: [&str; 2] = ["--on-change", "--once"];

#[derive(Default)]
pub struct Args {
    /// The command, then its other words.
    words: Vec<String>,
    flags: Vec<(String, String)>,
}

impl Args {
    pub fn parse() -> Result<Args> {
        let not_text =
            |_| invalid("An argument is not valid UTF-8. Check the terminal's encoding.");
        let given: Result<Vec<String>> = std::env::args_os()
            .skip(1)
            .map(|word| word.into_string().map_err(not_text))
            .collect();
        let mut given = given?.into_iter();
        let mut args = Args::default();
        while let Some(word) = given.next() {
            let (flag, attached) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(flag, value)| {
                    (flag, Some(value.to_owned()))
                });
            let flag = match flag {
                "--" => break,
                "-m" => "--message",
                "-h" => "--help",
                "-V" => "--version",
                flag if flag.starts_with('-') && flag.len() > 1 && !flag.contains(' ') => flag,
                _ => {
                    args.words.push(word);
                    continue;
                }
            };
            let value = if SWITCHES.contains(&flag) || flag == "--dry-run" {
                Some(String::new())
            } else if JOB_SWITCHES.contains(&flag) {
                attached.or(Some("true".into()))
            } else {
                attached.or_else(|| given.next())
            };
            args.flags.push((
                flag.to_owned(),
                value.ok_or_else(|| args.without_value(flag))?,
            ));
        }
        args.words.extend(given);
        args.check().map(|()| args)
    }

    fn without_value(&self, flag: &str) -> Error {
        let known = flag == "--home" || COMMANDS.iter().any(|(_, flags)| flags.contains(&flag));
        invalid(format!(
            "{flag} {}. See `peacrab --help`.",
            if known {
                "needs a value"
            } else {
                "is not an option"
            }
        ))
    }

    fn check(&self) -> Result<()> {
        if self.has("--help") || self.has("--version") {
            return Ok(());
        }
        let command = self.command();
        let Some((_, flags)) = COMMANDS.iter().find(|(name, _)| *name == command) else {
            let guess = text::suggestion(command, COMMANDS.iter().map(|(name, _)| *name));
            let unknown = format!("There is no command `{command}`.{guess} See `peacrab --help`.");
            return Err(invalid(if command.is_empty() { USAGE } else { &unknown }));
        };
        let allowed = || flags.iter().copied().chain(["--home"]).chain(SWITCHES);
        if let Some((flag, _)) = self
            .flags
            .iter()
            .find(|(flag, _)| !allowed().any(|allowed| allowed == flag))
        {
            let guess = text::nearest(flag, allowed())
                .map_or(String::new(), |near| format!(" Did you mean {near}?"));
            return Err(invalid(format!(
                "`{command}` has no option {flag}.{guess} See `peacrab --help`."
            )));
        }
        let is_repeated = |flag: &&str| self.all(flag).count() > 1;
        if let Some(flag) = ["--message", "--to", "--file"]
            .into_iter()
            .find(is_repeated)
        {
            return Err(invalid(format!("{flag} is given twice. Give it once.")));
        }
        match self.words.get(1).filter(|_| {
            !matches!(
                command,
                "sessions"
                    | "jobs"
                    | "send"
                    | "pair"
                    | "people"
                    | "backup"
                    | "import"
                    | "processes"
                    | "skills"
                    | "undo"
                    | "trace"
                    | "help"
            )
        }) {
            Some(word) if command == "agent" => Err(invalid(format!(
                "Give the message with -m, as in: peacrab agent -m {word:?}"
            ))),
            Some(word) => Err(invalid(format!(
                "`{command}` does not take `{word}`. See `peacrab --help`."
            ))),
            None => Ok(()),
        }
    }

    pub fn command(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub fn rest(&self) -> Vec<&str> {
        self.words.iter().skip(1).map(String::as_str).collect()
    }

    pub fn all<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(move |(name, _)| name == flag)
            .map(|(_, value)| value.as_str())
    }

    pub fn get<'a>(&'a self, flag: &'a str) -> Option<&'a str> {
        self.all(flag).last()
    }

    pub fn has(&self, flag: &str) -> bool {
        self.get(flag).is_some()
    }

    pub fn agent(&self) -> &str {
        self.get("--agent").unwrap_or("main")
    }
}
