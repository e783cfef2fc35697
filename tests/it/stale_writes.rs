//! A file that has changed since a conversation saw it is not replaced.

use crate::harness::*;

fn write(path: &str) -> Step {
    call("write", json!({"path": path, "content": "milk\nbread\n"}))
}

fn read() -> Step {
    call("read", json!({"path": "./list.md"}))
}

/// The result of the last step.
fn last(home: &Home, server: &Server, steps: impl Into<Vec<Step>>) -> String {
    home.model.reply(steps);
    server.say("go");
    home.model.last().newest().to_owned()
}

#[test]
fn anothers_line_is_not_lost_under_a_write_however_the_file_was_seen() {
    let append = || {
        call(
            "write",
            json!({"path": "list.md", "content": "tea\n", "append": true}),
        )
    };
    for seeing in [read(), write("list.md"), exec("cat list.md")] {
        let home = Home::new();
        let list = home.write("workspace/list.md", "milk\n");
        last(&home, &home.serve(), [seeing]);
        let server = home.serve();
        home.write("workspace/list.md", "milk\ninsulin\n");
        has(
            last(&home, &server, [write(list.to_str().unwrap())]),
            "> insulin",
        );
        // Neither asking again nor adding to it counts as having read it.
        last(&home, &server, [append()]);
        has(
            last(&home, &server, [write("list.md")]),
            "has changed since",
        );
        assert_eq!(home.read("workspace/list.md"), "milk\ninsulin\ntea\n");
        for step in [read(), append()] {
            last(&home, &server, [step]);
        }
        has(last(&home, &server, [write("list.md")]), "Wrote");
    }
}

#[test]
fn the_memory_counts_as_read_since_it_is_in_the_prompt() {
    let (home, gate) = (Home::new(), Gate::default());
    home.write("workspace/MEMORY.md", "milk\n");
    let server = home.serve();
    home.model.reply([gate.step(), write("MEMORY.md")]);
    let id = server.accept("tidy it");
    gate.reached();
    let memory = home.write("workspace/MEMORY.md", "milk\ninsulin\n");
    // The clock that stamps files lags by a few milliseconds.
    std::fs::File::open(memory)
        .unwrap()
        .set_modified(std::time::SystemTime::now() + std::time::Duration::from_millis(1))
        .unwrap();
    gate.open();
    server.attach(&id);
    assert_eq!(home.read("workspace/MEMORY.md"), "milk\ninsulin\n");
}
