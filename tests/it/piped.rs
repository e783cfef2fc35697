//! Standard input beside a message.

use std::process::Stdio;

use crate::harness::*;

#[test]
fn what_is_piped_in_follows_the_message() {
    let home = Home::new();
    let server = home.serve();
    assert_eq!(
        home.pipe(&["agent", "-m", "Sum up"], b"disk full\n").code,
        0
    );
    has(home.model.last().newest(), "Sum up\n\ndisk full");
    let refused = home.pipe(&["agent", "-m", "Sum up"], &vec![b'x'; 300_000]);
    assert_ne!(refused.code, 0);
    has(refused.err, "limits.messageBytes");

    let file = home.write("chart.png", PNG);
    let send = ["send", "--to", "session:phone"];
    for (more, input, heard) in [
        (
            &["--file", file.to_str().unwrap()][..],
            "The chart",
            "The chart",
        ),
        (&["Backup:"], "3 files", r"Backup:\n\n3 files"),
    ] {
        assert_eq!(home.pipe(&[&send, more].concat(), input.as_bytes()).code, 0);
        server.hears("phone", heard);
    }
}

#[test]
fn standard_input_that_is_named_as_a_file_is_no_text_too() {
    let home = Home::new();
    let output = home.pipe(
        &["agent", "-m", "What is it?", "--image", "/dev/stdin"],
        PNG,
    );
    assert_eq!(output.code, 0, "{}", output.err);
    has(home.model.last().newest(), ".png, ");
    lacks(home.model.last().newest(), "rest of a picture");
}

#[test]
fn a_pipe_that_stays_open_and_silent_is_left_out_with_a_word() {
    let home = Home::new();
    let mut command = home.command(&["agent", "-m", "hi"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    let output = finish(child);
    assert_eq!((output.code, output.out.as_str()), (0, "ok\n"));
    has(output.err, "Standard input gave nothing for 5 s");
}
