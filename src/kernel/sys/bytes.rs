//! The C library's search in bytes. The standard library has none, and its search in text is far slower.

/// Where `needle` first starts in `haystack`.
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let start = haystack.as_ptr();
    // SAFETY: each pointer and length describes its slice, and neither is written to.
    let found = unsafe {
        libc::memmem(
            start.cast(),
            haystack.len(),
            needle.as_ptr().cast(),
            needle.len(),
        )
    };
    (!found.is_null()).then(|| found.addr() - start.addr())
}
