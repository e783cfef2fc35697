//! The home folder: its token, its lock, and the address of the server that holds it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::SocketAddr;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::{
    Code, Result, disk, expand_tilde, invalid, masks, reserve, storage, text, variable,
};
use crate::limits::LOCK_WAIT;
use crate::sys;

/// Where the home is to be: `given`, else `PEACRAB_HOME`, else `~/.peacrab`. It need not exist.
pub fn locate(given: Option<&str>) -> Result<PathBuf> {
    if given.is_none() && variable("PEACRAB_SANDBOXED").is_some() {
        return Err(invalid(
            "The home is closed to a command in the sandbox. Run this one outside it, with elevated: true.",
        ));
    }
    let named = given
        .map(str::to_owned)
        .or_else(|| variable("PEACRAB_HOME"));
    expand_tilde(named.as_deref().unwrap_or("~/.peacrab"))
        .ok_or_else(|| invalid("HOME is not set. Pass --home DIR or set PEACRAB_HOME."))
}

/// The home that `locate` finds, with links resolved. It must exist.
pub fn open(given: Option<&str>) -> Result<PathBuf> {
    let path = locate(given)?;
    let real = path.canonicalize().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => invalid(format!("There is no home at {}. Name yours with --home, or start one with `peacrab init` or `peacrab serve`.", path.display())),
        _ => unusable(&path, &cause),
    })?;
    crate::sandbox::child::set_home(&real);
    Ok(real)
}

/// As `open`, but it is made if need be.
pub fn make(given: Option<&str>) -> Result<PathBuf> {
    let path = locate(given)?;
    let made = std::path::absolute(&path).and_then(|path| disk::make_folder(&path));
    made.map_err(|cause| unusable(&path, &cause))
        .and_then(|()| open(given))
}

fn unusable(path: &Path, cause: &io::Error) -> crate::base::Error {
    invalid(format!(
        "Cannot use {} as the home: {cause}. Name another with --home.",
        path.display()
    ))
}

/// The owner's token, if there is one yet.
pub fn token(home: &Path) -> Option<String> {
    let stored = fs::read(home.join("token")).ok();
    let stored = stored.map(|bytes| text::decode(&bytes).text.trim().to_owned());
    let tokens = [variable("PEACRAB_TOKEN"), stored]
        .into_iter()
        .flatten()
        .filter(|token| !token.is_empty());
    let tokens: Vec<String> = tokens
        .inspect(|token| masks::register("token", token))
        .collect();
    tokens.into_iter().next()
}

/// Proof that this process alone writes to the home. The kernel releases it however the process ends.
pub struct Lock {
    home: PathBuf,
    file: File,
    address: Option<File>,
}

pub enum Holder {
    Us(Lock),
    Server(SocketAddr),
}

/// Takes the home, or finds the server that has it. Another command that has it is waited for,
/// for as long as `pause` (which is given the time to sleep) returns true.
pub fn claim(home: &Path, mut pause: impl FnMut(Duration) -> bool) -> Result<Holder> {
    let path = home.join("lock");
    // On a read-only disk nobody can write, and a shared lock keeps writers out once that changes.
    let writable = disk::private().create(true).open(&path);
    let exclusive = writable.is_ok();
    let file = writable
        .or_else(|cause| File::open(&path).or(Err(cause)))
        .map_err(|cause| storage(&path, cause))?;
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        if sys::try_lock(&file, exclusive).map_err(|cause| storage(&path, cause))? {
            return Ok(Holder::Us(Lock {
                home: home.to_owned(),
                file,
                address: None,
            }));
        }
        if let Some(address) = server(home) {
            return Ok(Holder::Server(address));
        }
        if Instant::now() >= deadline || !pause(Duration::from_millis(10)) {
            let home = home.display();
            return Err(Code::Busy.error(format!(
                "Another peacrab command is using {home}. Let it finish, or run `peacrab serve` so that both can."
            )));
        }
    }
}

/// Where this home's server listens. The file counts only while that server holds a lock on it.
pub fn server(home: &Path) -> Option<SocketAddr> {
    let mut file = File::open(home.join("address"))
        .ok()
        .filter(sys::is_locked_by_another)?;
    let mut address = String::new();
    file.read_to_string(&mut address).ok()?;
    address.trim().parse().ok()
}

impl Lock {
    /// The owner's token, made now if there is none.
    pub fn token(&self) -> Result<String> {
        token(&self.home).map(Ok).unwrap_or_else(|| {
            let (path, token) = (self.home.join("token"), sys::random_hex(24));
            disk::replace(&path, format!("{token}\n").as_bytes(), None)
                .map_err(|e| storage(&path, e))?;
            masks::register("token", &token);
            Ok(token)
        })
    }

    /// Tells other commands to go through the server at `address`. Call it again and again: it does
    /// nothing unless the lock or the address has been removed or changed, or could not be written.
    pub fn publish(&mut self, address: SocketAddr) -> io::Result<()> {
        let (lock, published) = (self.home.join("lock"), self.home.join("address"));
        // A file that we hold is never opened twice, since closing either would release its lock.
        let take = |path: &Path| {
            disk::make_folder(&self.home)?;
            let file = disk::private().create(true).open(path)?;
            let is_ours = sys::try_lock(&file, true)?;
            if is_ours {
                Ok(file)
            } else {
                Err(io::Error::other("another peacrab has taken the home"))
            }
        };
        if !disk::is_at(&self.file, &lock) {
            self.file = take(&lock)?;
        }
        let file = match self
            .address
            .take()
            .filter(|file| disk::is_at(file, &published))
        {
            Some(held) => self.address.insert(held),
            None => self.address.insert(take(&published)?),
        };
        let (line, mut present) = (format!("{:<63}\n", address.to_string()), [0; 64]);
        if file.read_exact_at(&mut present, 0).is_err() || present != line.as_bytes() {
            // Overwritten in place, which needs no free space.
            reserve::or_spend(|| file.write_all_at(line.as_bytes(), 0))?;
        }
        Ok(())
    }
}
