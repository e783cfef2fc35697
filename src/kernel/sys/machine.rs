//! The kernel's randomness and clock.

use std::io;

use super::errno::checked;

/// `bytes` (at most 256) random bytes from the kernel, in hex.
pub fn random_hex(bytes: usize) -> String {
    let mut random = vec![0u8; bytes];
    loop {
        // SAFETY: the pointer and length describe `random`.
        match checked(unsafe { libc::getrandom(random.as_mut_ptr().cast(), bytes, 0) }) {
            Ok(_) => break,
            Err(cause) => assert!(
                cause.kind() == io::ErrorKind::Interrupted,
                "no randomness: {cause}"
            ),
        }
    }
    hex(&random)
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// Whether a time daemon has told the kernel that its clock is right.
pub fn clock_is_synchronised() -> bool {
    // SAFETY: all zeroes is a valid `timex`, and with `modes` zero the call only reads the clock's state.
    let state = unsafe { libc::adjtimex(&mut std::mem::zeroed()) };
    state >= 0 && state != libc::TIME_ERROR
}
