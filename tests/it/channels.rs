//! Every channel that is built, through the one contract in `scripts/lib/channels`.

use std::process::Command;

use crate::checkout::root;
use crate::harness::skip;

fn keeps_the_contract(channel: &str) {
    let binary = std::env::var("PEACRAB_BIN").unwrap_or(env!("CARGO_BIN_EXE_peacrab").into());
    let ran = Command::new("python3")
        .args(["-B", "-m", "channels", channel])
        .env("PYTHONPATH", root("scripts/lib"))
        .env("PEACRAB_BIN", binary)
        .output();
    let Ok(ran) = ran else {
        return skip("python3 is missing, so no channel is put through the contract");
    };
    let said = String::from_utf8_lossy(&ran.stdout) + String::from_utf8_lossy(&ran.stderr);
    assert!(ran.status.success(), "{said}");
}

#[test]
fn bridges() {
    keeps_the_contract("bridges");
}

#[cfg(feature = "telegram")]
#[test]
fn telegram() {
    keeps_the_contract("telegram");
}

#[cfg(feature = "matrix")]
#[test]
fn matrix() {
    keeps_the_contract("matrix");
}

#[cfg(feature = "discord")]
#[test]
fn discord() {
    keeps_the_contract("discord");
}

#[cfg(feature = "feishu")]
#[test]
fn feishu() {
    keeps_the_contract("feishu");
}
