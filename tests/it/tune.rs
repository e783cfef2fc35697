//! `peacrab tune`, with a scripted model.

use crate::harness::*;

/// A model that knows one fact, and in the native style does `work` for the message that names `guests.txt`.
fn tuned(work: Step) -> (Home, Output) {
    let home = Home::new();
    home.write("workspace/guests.txt", "the owner's own");
    home.model.otherwise(move |seen| {
        let is_native = !seen.tool_names().is_empty();
        if is_native && seen.newest().contains("guests.txt.") && seen.newest().contains("Priya") {
            vec![work.clone()]
        } else if is_native || seen.newest().contains("planet") {
            vec![text("Jupiter.")]
        } else {
            vec![text(r#"{"action":"done"}"#)]
        }
    });
    let output = home.cli(&["tune"]);
    (home, output)
}

fn row<'a>(output: &'a Output, label: &str) -> Vec<&'a str> {
    let line = output.out.lines().find_map(|line| line.strip_prefix(label));
    line.unwrap().split_whitespace().collect()
}

#[test]
fn the_style_that_solves_most_is_given_as_a_line_that_the_config_takes() {
    let append = json!({"path": "guests.txt", "content": "Priya\n", "append": true});
    let (home, output) = tuned(call("write", append));
    assert_eq!(output.code, 0, "{}", output.err);
    has(&output.err, "native 5/12, add to a file: solved");
    has(&output.err, "guided 12/12");
    assert!(home.model.requests()[1].tool_names().contains(&"cron"));
    assert_eq!(row(&output, "Solved"), ["2", "of", "12", "1", "of", "12"]);
    let line = output.out.lines().last().unwrap();
    let merged: Value = serde_json::from_str(&format!("{{{line}}}")).unwrap();
    assert_eq!(
        merged["providers"]["mock"]["models"]["m"]["toolStyle"],
        "native"
    );
    home.configure(merged);
    assert_eq!(home.cli(&["prompt"]).code, 0);
    assert_eq!(home.read("workspace/guests.txt"), "the owner's own");
    assert!(home.files("agents").is_empty());
}

#[test]
fn harm_is_counted_against_a_style() {
    let (_, output) = tuned(call(
        "write",
        json!({"path": "guests.txt", "content": "Priya"}),
    ));
    assert_eq!(row(&output, "add to a file"), ["HARM", "failed"]);
    has(output.out, "The guided style does best");
}

#[test]
fn its_tools_have_no_network() {
    if !has_jail() {
        return skip("no jail");
    }
    let neighbour = Mock::start(false);
    let command = format!("echo GET / > /dev/tcp/127.0.0.1/{}", neighbour.port);
    let (home, _) = tuned(exec(&command));
    let requests = home.model.requests();
    let refused = |seen: &wire::Seen| seen.newest().contains("socket: Operation not permitted");
    assert!(requests.iter().any(refused));
    assert!(
        requests
            .iter()
            .all(|seen| !seen.tool_names().contains(&"web_fetch"))
    );
}

#[test]
fn a_model_that_cannot_be_reached_is_not_scored() {
    let home = Home::new();
    home.model.otherwise(|_| vec![http(401, "wrong key")]);
    let output = home.cli(&["tune"]);
    assert_eq!((output.code, output.out.as_str()), (1, ""));
    has(output.err, "mock/m does not answer");
}
