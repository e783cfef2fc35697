//! The command line.

use std::path::PathBuf;

use super::command::{self, Command};
use crate::base::{Error, Result, invalid, text};
use crate::config::home;
use crate::extension::{self, Name};

const SWITCHES: [&str; 3] = ["--json", "--help", "--version"];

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
            let value = if SWITCHES.contains(&flag) {
                Some(String::new())
            } else if command::all().any(|command| command.switches.contains(&flag)) {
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
        Ok(args)
    }

    fn without_value(&self, flag: &str) -> Error {
        let known =
            flag == "--home" || command::all().any(|command| command.options.contains(&flag));
        invalid(format!(
            "{flag} {}. See `peacrab --help`.",
            if known {
                "needs a value"
            } else {
                "is not an option"
            }
        ))
    }

    /// The command that is named, once its options and words have been checked.
    pub(super) fn find_command(&self) -> Result<&'static Command> {
        let command = self.command();
        let both_words = format!("{command} {}", self.words.get(1).map_or("", String::as_str));
        for name in [both_words.as_str(), command] {
            if let Some(missing) = extension::missing(Name::Command(name)) {
                return Err(invalid(missing.message()));
            }
            if let Some(found) = command::all().find(|own| own.name == name) {
                return self.check(found).map(|()| found);
            }
        }
        if command.is_empty() {
            return Err(invalid(command::usage()));
        }
        let guess = text::suggestion(command, command::all().map(|own| own.name));
        Err(invalid(format!(
            "There is no command `{command}`.{guess} See `peacrab --help`."
        )))
    }

    fn check(&self, found: &Command) -> Result<()> {
        let command = found.name;
        let own = found.options.iter().chain(found.switches).copied();
        let allowed = || own.clone().chain(["--home"]).chain(SWITCHES);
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
        match self.words.get(1).filter(|_| !found.takes_words) {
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

    /// The home, which must exist.
    pub fn home(&self) -> Result<PathBuf> {
        home::open(self.get("--home"))
    }

    /// For a command that stores something: the home, which is made if it is not there.
    pub fn make_home(&self) -> Result<PathBuf> {
        home::make(self.get("--home"))
    }

    pub fn agent(&self) -> &str {
        self.get("--agent").unwrap_or("main")
    }
}
