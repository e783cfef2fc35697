//! The example extension, a program of its own that is built on the library.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::*;

/// A plain `cargo test` builds it. One that names a test or a target does not.
fn example() -> PathBuf {
    let profile = Path::new(env!("CARGO_BIN_EXE_peacrab")).parent().unwrap();
    let path = profile.join("examples/extension");
    if !path.exists() {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--quiet", "--example", "extension", "--target-dir"]);
        build.arg(profile.parent().unwrap());
        build.args(profile.ends_with("release").then_some("--release"));
        assert!(build.status().unwrap().success());
    }
    path
}

#[test]
fn the_model_calls_its_tool_and_a_client_its_route() {
    let mut home = Home::new();
    home.program = example();
    // The harness's own config has a key of an extension that this program has never heard of.
    let provider = json!({"baseUrl": home.model.url()});
    let config = json!({"providers": {"mock": provider}, "agents": {"main": {"model": "mock/m"}}});
    home.write("config.json", config.to_string());
    let server = home.serve();
    let time = |text: &str| text.parse::<jiff::Timestamp>().unwrap();

    let told = time(&tool(&home, &server, call("clock", json!({}))));
    assert!(home.model.last().tool_names().contains(&"clock"));
    assert!(told <= time(server.get("/v1/clock")["now"].as_str().unwrap()));
    assert_eq!(
        server
            .call_as("a-wrong-token", "GET", "/v1/clock", Value::Null)
            .0,
        401
    );
}
