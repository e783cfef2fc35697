//! Images, attachments and spilled output, each stored once under a name made from its content.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use super::hash::Digest;
use super::message::{Attachment, Block};
use super::retention::Retention;
use super::{disk, text};
use crate::limits::{Limits, MEDIA_BYTES};
use crate::sys;

const OWNER: &str = "owner";

pub struct Store {
    pub folder: PathBuf,
    days: u32,
    bytes: u64,
    /// Bytes that may still be stored before the next sweep.
    allowance: AtomicI64,
    /// A folder for each owner, with an empty file for each stored one that is theirs.
    owners: PathBuf,
}

pub struct Stored {
    pub name: String,
    pub path: PathBuf,
    pub bytes: u64,
}

/// A file on its way into the store. Unless it is kept, it is deleted.
pub struct Spool<'a> {
    store: &'a Store,
    path: PathBuf,
    file: BufWriter<File>,
    digest: Digest,
    start: Vec<u8>,
    bytes: u64,
}

impl Store {
    pub fn new(home: &Path, limits: &Limits) -> Store {
        let (days, bytes) = (limits.file_days, limits.file_bytes);
        Store {
            folder: home.join("files"),
            days,
            bytes,
            allowance: AtomicI64::new(0),
            owners: home.join("file-owners"),
        }
    }

    /// The file called `name`, if that is a name of ours and the file has not expired.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let plain =
            !name.starts_with('.') && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'.');
        plain
            .then(|| self.folder.join(name))
            .filter(|path| path.is_file())
    }

    pub fn spool(&self) -> io::Result<Spool<'_>> {
        disk::make_folder(&self.folder)?;
        let path = self.folder.join(format!(".{}.tmp", sys::random_hex(6)));
        let file = BufWriter::new(disk::private().create_new(true).open(&path)?);
        Ok(Spool {
            store: self,
            path,
            file,
            digest: Digest::of(""),
            start: Vec::new(),
            bytes: 0,
        })
    }

    pub fn put(&self, content: impl Read, extension: &str) -> io::Result<Stored> {
        let mut spool = self.spool()?;
        if io::copy(&mut content.take(MEDIA_BYTES + 1), &mut spool)? > MEDIA_BYTES {
            return Err(io::Error::other(format!(
                "it is over the limit of {}",
                text::size(MEDIA_BYTES)
            )));
        }
        spool.keep(extension)
    }

    /// Stores a file that is to be sent to the user as `name`.
    pub fn attach(&self, content: impl Read, name: &str) -> io::Result<Attachment> {
        let stored = self.put(content, extension_of(name))?;
        let (mime_type, url) = (
            mime_type(&stored.name).into(),
            format!("/v1/files/{}", stored.name),
        );
        Ok(Attachment {
            name: text::preview(name, 200),
            mime_type,
            url,
        })
    }

    /// The file that a message refers to, if it is no image.
    pub fn referred_to(&self, reference: &Block) -> Option<PathBuf> {
        self.find(name_in(reference).filter(|_| reference.as_image().is_none())?)
    }

    pub fn attached(&self, attachment: &Attachment) -> Option<PathBuf> {
        self.find(attachment.url.rsplit('/').next()?)
    }

    /// Makes a file someone's. `None` is the home's owner. A claim that a power cut takes only costs the file its rank.
    pub fn claim(&self, name: &str, owner: Option<&str>) {
        let folder = self
            .owners
            .join(owner.map_or(OWNER.into(), |owner| Digest::of(owner).hex(8)));
        if self.find(name).is_some() {
            let _ = disk::make_folder(&folder)
                .and_then(|()| disk::private().create(true).open(folder.join(name)));
        }
    }

    /// Removes those of these files that are nobody's, and are not needed.
    pub(crate) fn discard(&self, names: &[&str], needed: &HashSet<String>) {
        let is_claimed =
            |name: &str| disk::entries(&self.owners).any(|owner| owner.join(name).exists());
        for path in names
            .iter()
            .filter(|name| !is_claimed(name) && !is_in(needed, name))
            .filter_map(|name| self.find(name))
        {
            let _ = fs::remove_file(path);
        }
    }

    pub(crate) fn is_sweep_due(&self) -> bool {
        self.allowance.load(SeqCst) < 0
    }

    /// Each owner has room of their own, in which the oldest go first. What is nobody's has the room that is left.
    /// `needed` gives the digests of the files that must stay in any case.
    pub(crate) fn sweep(&self, needed: &dyn Fn() -> HashSet<String>) {
        self.allowance.store((self.bytes / 16) as i64, SeqCst);
        let within = |bytes| Retention {
            bytes,
            ..Retention::days(self.days.into())
        };
        let (mut owned, mut expired) = (HashSet::new(), Vec::new());
        for owner in disk::entries(&self.owners) {
            let mut own: HashSet<_> = disk::entries(&owner)
                .filter_map(|claim| self.find(disk::file_name(&claim)))
                .collect();
            let bytes = if owner.ends_with(OWNER) {
                self.bytes
            } else {
                self.bytes / 4
            };
            for path in within(bytes).expired(own.iter().cloned()) {
                own.remove(&path);
                expired.push(path);
            }
            for claim in
                disk::entries(&owner).filter(|claim| self.find(disk::file_name(claim)).is_none())
            {
                let _ = fs::remove_file(claim);
            }
            owned.extend(own);
        }
        let used: u64 = owned
            .iter()
            .flat_map(|path| path.metadata())
            .map(|stats| stats.len())
            .sum();
        let (unfinished, kept): (Vec<_>, Vec<_>) =
            disk::entries(&self.folder).partition(|path| disk::is_unfinished(path));
        Retention::days(1).apply(unfinished.into_iter());
        let mut expired: HashSet<_> = expired
            .into_iter()
            .filter(|path| !owned.contains(path))
            .collect();
        let unowned = kept
            .into_iter()
            .filter(|path| !owned.contains(path) && !expired.contains(path));
        expired
            .extend(within(self.bytes.saturating_sub(used).max(self.bytes / 4)).expired(unowned));
        if !expired.is_empty() {
            let needed = needed();
            for path in expired
                .iter()
                .filter(|path| !is_in(&needed, disk::file_name(path)))
            {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// A reference as it reads in this home, if it was made at another path.
    pub(crate) fn moved(&self, reference: &Block) -> Option<Block> {
        let (name, text) = (name_in(reference)?, reference.as_text()?);
        let path = self.folder.join(name);
        let (kind, rest) = text.split_once(": /")?;
        let (_, size) = rest.split_once(&format!("/files/{name}"))?;
        let text =
            Some(format!("{kind}: {}{size}", path.display())).filter(|moved| moved != text)?;
        Some(Block::Text {
            text,
            image: reference.as_image().map(str::to_owned),
        })
    }
}

impl Spool<'_> {
    /// An image gets the extension of its real format, whatever `extension` says.
    pub fn keep(mut self, extension: &str) -> io::Result<Stored> {
        let extension = match image_extension(&self.start) {
            Some(real) => real,
            None if mime_type(extension).starts_with("image/") => "bin",
            None => extension,
        };
        let name = format!("{}.{extension}", self.digest.clone().hex(16));
        let path = self.store.folder.join(&name);
        self.file.flush()?;
        self.file.get_ref().sync_data()?;
        fs::rename(&self.path, &path)?;
        disk::sync_parent(&path)?;
        self.store
            .allowance
            .fetch_sub(self.bytes.max(4096) as i64, SeqCst);
        Ok(Stored {
            name,
            path,
            bytes: self.bytes,
        })
    }
}

impl Write for Spool<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.start.extend(bytes.iter().take(12 - self.start.len()));
        self.digest.add(bytes);
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for Spool<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Stored {
    /// The short text that stands for this file in a conversation.
    pub fn reference(&self) -> Block {
        let is_image = mime_type(&self.name).starts_with("image/");
        let kind = if is_image { "image" } else { "file" };
        let text = format!(
            "[{kind}: {}, {}]",
            self.path.display(),
            text::size(self.bytes)
        );
        Block::Text {
            text,
            image: is_image.then(|| self.name.clone()),
        }
    }
}

/// The name of the stored file that a block refers to.
pub fn name_in(reference: &Block) -> Option<&str> {
    reference.as_image().or_else(|| {
        let (path, _size) = reference
            .as_text()?
            .strip_prefix("[file: ")?
            .rsplit_once(", ")?;
        Some(disk::file_name(Path::new(path)))
    })
}

/// The format of an image that starts with these bytes, if models can take it.
pub fn image_extension(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [0xff, 0xd8, 0xff, ..] => Some("jpg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("gif"),
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => Some("webp"),
        _ => None,
    }
}

/// The extension of an untrusted name, if it is harmless in a path.
pub fn extension_of(name: &str) -> &str {
    let extension = Path::new(name)
        .extension()
        .and_then(|extension| extension.to_str());
    extension
        .filter(|e| (1..=8).contains(&e.len()) && e.bytes().all(|b| b.is_ascii_alphanumeric()))
        .unwrap_or("bin")
}

/// Of a stored file's name.
pub fn is_pdf(name: &str) -> bool {
    name.ends_with(".pdf")
}

/// For a name that someone else chose.
pub fn mime_type_of(name: &str) -> &'static str {
    mime_type(
        &extension_of(name)
            .to_ascii_lowercase()
            .replace("jpeg", "jpg"),
    )
}

pub fn mime_type(name: &str) -> &'static str {
    match name.rsplit('.').next().unwrap_or("") {
        "png" => "image/png",
        "jpg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "pdf" => "application/pdf",
        "json" => "application/json",
        "csv" => "text/csv",
        "md" => "text/markdown",
        "txt" | "log" => "text/plain",
        _ => "application/octet-stream",
    }
}

fn is_in(digests: &HashSet<String>, name: &str) -> bool {
    digests.contains(name.split('.').next().unwrap_or(name))
}
