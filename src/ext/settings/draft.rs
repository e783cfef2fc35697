//! A change to the config and the secrets, which is saved whole or not at all.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use peacrab::base::{Code, Error, Result, disk, invalid, memo, storage, text};
use peacrab::cli::{Link, word};
use peacrab::config::{Config, Strings, home, secrets};
use peacrab::limits::TEXT_FILE_BYTES;
use serde_json::Value;

use super::edit;

/// For another command's change, which may be trying a model.
const LOCK_WAIT: Duration = Duration::from_secs(30);

pub struct Draft {
    home: PathBuf,
    source: String,
    pub secrets: Strings,
    /// Both, as they were read.
    before: (String, Strings),
    _lock: File,
}

/// The text of `config.json`, which may be missing.
pub fn written_config(home: &Path) -> Result<String> {
    let path = home.join("config.json");
    match File::open(&path).and_then(|file| disk::read_up_to(file, TEXT_FILE_BYTES)) {
        Ok((_, true)) => Err(invalid(format!(
            "{} is over 1 MiB. Is it the right file?",
            path.display()
        ))),
        Ok((bytes, false)) => {
            let file = text::decode(&bytes);
            // Saving would make that misreading last.
            file.warning(path.display())
                .map_or(Ok(file.text), |warning| Err(invalid(warning)))
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(storage(&path, cause)),
    }
}

impl Draft {
    /// No other draft of this home is open until this one is dropped.
    pub fn open(home: &Path) -> Result<Draft> {
        let (lock, began) = (
            File::open(home).map_err(|cause| storage(home, cause))?,
            Instant::now(),
        );
        while lock.try_lock().is_err() {
            if began.elapsed() > LOCK_WAIT {
                return Err(
                    Code::Busy.error("Another command is changing the settings. Let it finish.")
                );
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let (source, secrets) = (written_config(home)?, secrets::read(home)?);
        Ok(Draft {
            home: home.to_owned(),
            before: (source.clone(), secrets.clone()),
            source,
            secrets,
            _lock: lock,
        })
    }

    pub fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        self.source = edit::set(&self.source, key, value)?;
        Ok(())
    }

    pub fn unset(&mut self, key: &str) -> Result<()> {
        self.source = edit::unset(&self.source, key)?;
        Ok(())
    }

    /// What it would come to.
    pub fn config(&self) -> Result<Config> {
        Config::parse_with(&self.source, &self.home, &self.secrets)
    }

    /// Returns what to tell the user. A server that runs has the last word, since its variables count.
    pub fn save(self) -> Result<String> {
        let (source, secrets) = &self.before;
        let server = home::server(&self.home);
        let refused = |error: Error| invalid(format!("{error}\nNothing was changed."));
        let problem = self.config().err();
        // One of several secrets that the config lacks must be storable first.
        let was_wrong = Config::parse_with(source, &self.home, secrets).is_err();
        let only_adds_secret = self.source == *source && self.secrets.len() >= secrets.len();
        match &problem {
            Some(error) if !(was_wrong && (only_adds_secret || server.is_some())) => {
                return Err(refused(error.clone()));
            }
            _ => self.write(&self.source, &self.secrets)?,
        }
        let Some(address) = server else {
            return Ok(problem.map_or("Saved.".into(), |error| {
                format!("Saved. The config is still wrong: {error}")
            }));
        };
        match Link::to_server(&self.home, address).call("POST", "/v1/reload", &Value::Null) {
            Ok(reply) => Ok(format!("Saved. {}", word(&reply["message"]))),
            Err(error) if error.code == Code::InvalidRequest && !only_adds_secret => {
                self.write(source, secrets)?;
                Err(error)
            }
            Err(error) => Ok(format!(
                "Saved, but the server has not taken it up: {error}"
            )),
        }
    }

    /// The secrets come first, so that no crash leaves a config that lacks one.
    fn write(&self, source: &str, secrets: &Strings) -> Result<()> {
        if self.secrets != self.before.1 {
            memo::write(&secrets::path(&self.home), secrets)?;
        }
        if self.source == self.before.0 {
            return Ok(());
        }
        let path = self.home.join("config.json");
        let path = path.canonicalize().unwrap_or(path);
        let like = fs::metadata(&path).ok();
        let has_crlf = fs::read(&path).is_ok_and(|old| old.contains(&b'\r'));
        let source = source.replace('\n', if has_crlf { "\r\n" } else { "\n" });
        disk::replace(&path, source.as_bytes(), like.as_ref())
            .map_err(|cause| storage(&path, cause))
    }
}
