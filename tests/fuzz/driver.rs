//! Hands the target named by `FUZZ_TARGET` to libFuzzer.

#![no_main]

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../src/main.rs"]
mod program;
mod targets;

use std::sync::LazyLock;

use program::{EXTENSIONS, ext};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    peacrab::cli::install(EXTENSIONS);
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = targets::TARGETS.iter().find(|(name, _)| *name == wanted);
    found
        .expect("FUZZ_TARGET must name a target in targets.rs; use scripts/fuzz")
        .1
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));
