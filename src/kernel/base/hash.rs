//! Names and fingerprints that are made from content.

use aws_lc_rs::digest::{Context, SHA256};

/// SHA-256, of bytes that may come in pieces.
#[derive(Clone)]
pub struct Digest(Context);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Digest {
        Digest(Context::new(&SHA256)).and(bytes)
    }

    pub fn of_all(mut source: impl std::io::Read) -> std::io::Result<Digest> {
        let (mut digest, mut buffer) = (Digest::of(""), [0; 16 << 10]);
        while let read @ 1.. = source.read(&mut buffer)? {
            digest.add(&buffer[..read]);
        }
        Ok(digest)
    }

    pub fn and(mut self, bytes: impl AsRef<[u8]>) -> Digest {
        self.add(bytes.as_ref());
        self
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The first `bytes` bytes, in hex.
    pub fn hex(self, bytes: usize) -> String {
        let digest = self.0.finish();
        crate::sys::hex(&digest.as_ref()[..bytes.min(32)])
    }
}

/// For tables in memory: it may differ from one release to the next.
pub fn fingerprint(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// FNV-1a in hex. It is easily forged, and serves only names that are released and so cannot
/// change: transcripts of format 1, a chat token's sessions, and external tools' shortened names.
pub fn released_hash(text: &str) -> String {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// Takes the same time wherever the two differ.
pub fn same(given: &str, token: &str) -> bool {
    aws_lc_rs::constant_time::verify_slices_are_equal(given.as_bytes(), token.as_bytes()).is_ok()
}
