//! The built-in tools and the sanitiser.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

#[test]
fn files_are_written_read_and_edited() {
    let home = Home::new();
    let server = home.serve();
    let run = |name, arguments| tool(&home, &server, call(name, arguments));
    run(
        "write",
        json!({"path": "a/b/n.txt", "content": "one\r\ntwo\r\nthree\r\n"}),
    );
    let path = home.path.join("workspace/a/b/n.txt");
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(
        run(
            "read",
            json!({"file_path": "a/b/n.txt", "offset": "2", "limit": 1})
        ),
        "two\r\n[More follows. Read on with offset 3.]"
    );
    assert_eq!(run("read", json!({"path": "a"})), "b/\n");
    has(
        run("read", json!({"path": "a/b/n.txt", "offset": 9})),
        "past the end",
    );
    let failing = [
        ("e", "more than once"),
        ("four", "not found"),
        ("ne", "overlap"),
    ];
    for (old, problem) in failing {
        has(
            run(
                "edit",
                json!({"path": "a/b/n.txt", "edits": [{"oldText": "one", "newText": "1"}, {"oldText": old, "newText": "x"}]}),
            ),
            problem,
        );
    }
    run(
        "edit",
        json!({"path": "a/b/n.txt", "old_string": "one\ntwo", "new_string": "1\n2"}),
    );
    assert_eq!(home.read("workspace/a/b/n.txt"), "1\r\n2\r\nthree\r\n");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(home.files("workspace/a/b").len(), 1);
    has(
        run("write", json!({"path": "x"})),
        "`content` must be given",
    );
    has(run("teleport", json!({})), "no tool `teleport`");
}

#[test]
fn a_call_that_was_cut_short_never_runs() {
    let half = || {
        Step::Call(
            "write".into(),
            r#"{"path": "keep.txt", "content": "half of the"#.into(),
        )
    };
    let whole = call(
        "write",
        json!({"path": "keep.txt", "content": "half of the"}),
    );
    for steps in [
        vec![half()],
        vec![half(), Step::Length],
        vec![half(), Step::Drop],
        vec![whole.clone(), Step::Length],
        vec![whole, Step::Drop],
    ] {
        let home = Home::new();
        home.write("workspace/keep.txt", "original");
        home.model.reply(steps);
        assert_eq!(home.serve().say("go").reply(), "ok");
        assert_eq!(home.read("workspace/keep.txt"), "original");
        lacks(home.model.last().raw, "half of the");
    }
}

#[test]
fn commands_get_a_clean_environment_and_leave_nothing_behind() {
    let mut home =
        Home::with(json!({"skills": {"entries": {"box-health": {"env": {"CITY": "Oslo"}}}}}));
    home.env.push(("PRIVATE", "x".into()));
    let server = home.serve();
    let run = |command| tool(&home, &server, exec(command));
    assert_eq!(
        run("echo $CITY:$PRIVATE:$PEACRAB_TOKEN; cat; echo err >&2; printf '\\377'; exit 3"),
        "Oslo::\nerr\n\u{fffd}\n[exit code 3]"
    );
    assert_eq!(run("true"), "(no output)");

    let timed_out = tool(
        &home,
        &server,
        call(
            "exec",
            json!({"command": "sleep 600 & echo $! >pid; wait", "timeoutSeconds": "1"}),
        ),
    );
    has(timed_out, "timed out after 1s");
    until("the group is gone", || {
        !home.is_running(&home.read("workspace/pid"))
    });
}

#[test]
fn long_output_is_cut_with_a_way_to_the_rest() {
    let home = Home::with(json!({"limits": {"toolResultBytes": 2000}}));
    let server = home.serve();
    let result = tool(&home, &server, exec("seq 1 5000"));
    assert!(
        result.len() <= 2000 && result.starts_with("1\n2\n") && result.ends_with("5000\n"),
        "{result}"
    );
    let (path, offset) = result
        .split_once("read ")
        .unwrap()
        .1
        .split_once(" with offset ")
        .unwrap();
    let offset = offset.split('.').next().unwrap();
    assert!(
        tool(
            &home,
            &server,
            call("read", json!({"path": path, "offset": offset}))
        )
        .starts_with(&format!("{offset}\n"))
    );
    for character in ["é", "語", "🦀"] {
        home.write(
            "workspace/wide.txt",
            format!("x{}", character.repeat(20_000)),
        );
        for step in [
            exec("cat wide.txt"),
            call("read", json!({"path": "wide.txt"})),
        ] {
            let result = tool(&home, &server, step);
            assert!(
                result.len() <= 2000
                    && result.contains("For the rest")
                    && !result.contains('\u{fffd}'),
                "{result}"
            );
        }
    }
}

#[test]
fn endless_sources_end() {
    let home = Home::with(json!({"agents": {"main": {"readDirs": ["/dev"]}}}));
    let server = home.serve();
    has(
        tool(
            &home,
            &server,
            exec("mkfifo pipe; truncate -s 2G sparse; yes"),
        ),
        "killed after 16 MiB",
    );
    for (path, problem) in [
        ("pipe", "not a regular file"),
        ("/dev/zero", "not a regular file"),
        ("sparse", "binary file"),
    ] {
        has(
            tool(&home, &server, call("read", json!({"path": path}))),
            problem,
        );
    }
}

fn picture(seed: u64, bytes: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    PNG.iter()
        .copied()
        .chain(std::iter::repeat_with(|| random.u8(..)).take(bytes))
        .collect()
}

#[test]
fn images_and_base64_become_references_stored_once() {
    let home = Home::new();
    let photo = picture(1, 100_000);
    home.write("workspace/photo.dat", &photo);
    let server = home.serve();
    let steps = [
        call("read", json!({"path": "photo.dat"})),
        exec("base64 photo.dat"),
        exec("printf 'src=\"data:image/png;base64,%s\" end' $(base64 -w0 photo.dat)"),
    ];
    for step in steps {
        let result = tool(&home, &server, step);
        assert!(
            result.len() < 300 && result.contains("[image: "),
            "{result}"
        );
        has(&result, "You cannot see images");
        assert!(
            home.model.last().raw.len() < 6000,
            "a model without vision gets no image"
        );
    }
    let stored = home.files("files");
    assert_eq!(
        (stored.len(), std::fs::read(&stored[0]).unwrap()),
        (1, photo)
    );
    assert_eq!(
        tool(&home, &server, exec("printf '%02000d' 0")),
        "0".repeat(2000)
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_vision_model_is_sent_only_the_newest_images() {
    for api in [
        "openai-completions",
        "anthropic-messages",
        "openai-responses",
    ] {
        let home = Home::with(json!({"providers": {"mock": {"vision": true, "api": api}}}));
        let sent = |seed| {
            home.model
                .last()
                .raw
                .contains(&base64(&picture(seed, 50_000)))
        };
        assert_eq!(
            home.cli(&[
                "agent",
                "-m",
                "look",
                "--image",
                home.write("../a.png", picture(0, 50_000)).to_str().unwrap()
            ])
            .code,
            0
        );
        let server = home.serve();
        server.say("and its colour?");
        assert!(sent(0));
        home.write("workspace/b.png", picture(1, 50_000));
        home.model.reply([call("read", json!({"path": "b.png"}))]);
        server.say("read b");
        for seed in [2, 3] {
            server.run(json!({"message": "more", "images": [{"mimeType": "image/png", "data": base64(&picture(seed, 50_000))}]}));
        }
        assert_eq!([0, 1, 2, 3].map(sent), [false, true, true, true], "{api}");
        (0..9).for_each(|_| drop(server.say("something else")));
        assert!(!sent(3));
        assert!(home.transcript_path().metadata().unwrap().len() < 30_000);
    }
}

#[test]
fn the_round_limit_ends_with_an_answer() {
    let home = Home::with(json!({"limits": {"rounds": 3}}));
    home.model
        .otherwise(|seen| match seen.json["tool_choice"] == "none" {
            true => vec![text("That is as far as I got."), exec("touch late")],
            false => vec![exec(&format!("echo {}", seen.messages().len()))],
        });
    let run = home.serve().say("go");
    assert_eq!(
        (run.reply(), run.result["tools"].as_array().unwrap().len()),
        ("That is as far as I got.", 3)
    );
    assert_eq!(
        home.model.last().json["tools"],
        home.model.requests()[0].json["tools"]
    );
    assert!(!home.path.join("workspace/late").exists());
}

#[test]
fn a_loop_is_stopped_but_polling_is_not() {
    for (command, calls) in [("echo same", 5), ("echo x >> n; wc -l < n", 8)] {
        let home = Home::new();
        home.model.otherwise(move |seen| {
            vec![
                if seen.json["tool_choice"] == "none" || seen.messages().len() > 17 {
                    text("done")
                } else {
                    exec(command)
                },
            ]
        });
        let run = home.serve().say("go");
        assert_eq!(
            (run.reply(), run.result["tools"].as_array().unwrap().len()),
            ("done", calls)
        );
        let warned = home
            .model
            .requests()
            .iter()
            .position(|seen| seen.raw.contains("same result several times"));
        assert_eq!(warned, (calls == 5).then_some(3));
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn calls_written_as_text_run_only_where_they_should() {
    let written =
        r#"<tool_call>{"name": "exec", "arguments": {"command": "echo x >> ran"}}</tool_call>"#;
    let cases = [
        (text(format!("Sure.\n{written}\n{written}")), "x\nx\n"),
        (
            text(format!(
                "{written}\n<tool_response>INVENTED</tool_response>\n{written}"
            )),
            "x\n",
        ),
        (text(format!("```\n{written}\n```")), ""),
        (call("read", json!({"path": "page"})), ""),
    ];
    for (step, ran) in cases {
        let home = Home::new();
        home.write("workspace/page", written);
        home.model.reply([step]);
        let run = home.serve().say("go");
        assert_eq!(home.read("workspace/ran"), ran);
        lacks(
            format!("{}{}", run.result, home.model.last().raw),
            "INVENTED",
        );
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn memory_is_searched_by_rank_in_any_script() {
    let home = Home::new();
    home.write(
        "workspace/MEMORY.md",
        "# People\nThe cat is on the mat.\n\nThe dentist is Dr Berg, on the third floor.\n",
    );
    home.write(
        "workspace/memory/2026-01-01.md",
        format!(
            "{}東京の歯医者は火曜日です。\n",
            "The day was the same.\n\n".repeat(500)
        ),
    );
    let server = home.serve();
    let search = |query| {
        tool(
            &home,
            &server,
            call("memory_search", json!({"query": query})),
        )
    };
    assert!(search("the Dentists").starts_with("MEMORY.md:4\nThe dentist"));
    assert_eq!(
        search("歯医者"),
        "memory/2026-01-01.md:1001\n東京の歯医者は火曜日です。"
    );
    assert_eq!(search("zebra"), "Nothing in memory matches.");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn write_dirs_are_open_to_the_file_tools_and_the_sandbox_and_nothing_beside_them() {
    let home = Home::new();
    let config = home.write("../etc/app.conf", "port = 80\n");
    let other = home.write("../other/app.conf", "port = 80\n");
    home.configure(json!({"agents": {"main": {"writeDirs": [config.parent()]}}}));
    let server = home.serve();
    for path in [&config, &other] {
        tool(
            &home,
            &server,
            call(
                "edit",
                json!({"path": path, "oldText": "80", "newText": "81"}),
            ),
        );
        if has_jail() {
            tool(
                &home,
                &server,
                exec(&format!("echo more >> {}", path.display())),
            );
        }
    }
    has(
        home.read("../etc/app.conf"),
        if has_jail() {
            "port = 81\nmore"
        } else {
            "port = 81"
        },
    );
    assert_eq!(home.read("../other/app.conf"), "port = 80\n");
    home.configure(json!({"agents": {"main": {"writeDirs": [home.path.parent()]}}}));
    has(home.cli(&["prompt"]).err, "writeDirs");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn web_fetch_goes_on_through_a_long_page_and_leaves_nothing_out() {
    let home = Home::with(
        json!({"agents": {"main": {"allowHosts": ["127.0.0.1"]}}, "limits": {"toolResultBytes": 3000}}),
    );
    let words: Vec<String> = (0..2000).map(|number| format!("w{number}")).collect();
    home.model.page("/long", words.join(" "));
    let (server, url) = (
        home.serve(),
        format!("http://127.0.0.1:{}/long", home.model.port),
    );
    let (mut offset, mut seen) = (Some(1), String::new());
    while let Some(from) = offset {
        let part = tool(
            &home,
            &server,
            call("web_fetch", json!({"url": url, "offset": from})),
        );
        assert!(part.len() <= 3000);
        let (text, remark) = part.split_once('[').unwrap();
        seen += &format!("{text} ");
        offset = remark
            .split_once("with offset ")
            .map(|(_, rest)| rest.split(',').next().unwrap().parse::<u32>().unwrap());
    }
    assert_eq!(seen.split_whitespace().collect::<Vec<_>>(), words);
}

#[test]
fn without_the_process_tool_what_a_command_leaves_is_killed() {
    let home = Home::with(json!({"agents": {"main": {"denyTools": ["process"]}}}));
    let server = home.serve();
    let left: u32 = tool(&home, &server, exec("sleep 600 & echo $!"))
        .trim()
        .parse()
        .unwrap();
    until("it is gone", || !home.is_running(&left.to_string()));
    has(
        tool(
            &home,
            &server,
            call("exec", json!({"command": "true", "background": true})),
        ),
        "nothing runs in the background",
    );
}

#[test]
fn a_command_that_no_shell_could_be_given_is_refused() {
    let home = Home::new();
    let server = home.serve();
    for command in [format!("echo {}", "x".repeat(140_000)), "echo \0".into()] {
        has(tool(&home, &server, exec(&command)), "under 128 KiB");
    }
}

#[test]
fn edits_are_bounded_and_stay_out_of_words() {
    let home = Home::new();
    let server = home.serve();
    let edit = |old: &str, new: &str| {
        let arguments =
            json!({"path": "a.txt", "oldText": old, "newText": new, "replaceAll": true});
        tool(&home, &server, call("edit", arguments))
    };
    home.write("workspace/a.txt", "a".repeat(20_001));
    has(edit("a", &"b".repeat(30_000)), "grow past 4 MiB");
    has(edit("a", "b"), "over 20000 places");
    home.write("workspace/a.txt", "a category\n");
    has(edit("cat ", "dog "), "oldText of edit 1");
    assert_eq!(home.read("workspace/a.txt"), "a category\n");
}

#[test]
fn ordinary_files_are_listed_written_and_begun_as_they_are() {
    let home = Home::new();
    let server = home.serve();
    home.write("workspace/Ada's list.md", "milk");
    has(
        tool(&home, &server, call("read", json!({"path": "."}))),
        "Ada's list.md",
    );

    let script = home.write("workspace/b.js", "use(`${baseDir}`);\n");
    let content = format!(
        "use(`${{baseDir}}`, '{}/out');\n",
        script.parent().unwrap().display()
    );
    tool(
        &home,
        &server,
        call("write", json!({"path": "b.js", "content": content})),
    );
    assert_eq!(home.read("workspace/b.js"), content);

    home.write("workspace/memory/2026-12-28.md", "- old\n");
    let line = json!({"path": "memory/2026-12-29.md", "content": "new", "how": "line"});
    tool(&home, &server, call("write", line));
    has(home.read("workspace/memory/2026-12-29.md"), "new");
}
