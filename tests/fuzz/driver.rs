//! Hands the target named by `FUZZ_TARGET` to libFuzzer.

#![no_main]

mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = targets::TARGETS.iter().find(|(name, _)| *name == wanted);
    found
        .expect("FUZZ_TARGET must name a target in targets.rs; use scripts/fuzz")
        .1
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));
