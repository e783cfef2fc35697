//! Reading a file and writing back what was shown leaves it as it was. An edit changes only what it names.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use fastrand::Rng;

use crate::harness::*;

const KEY: &str = "sk-very-secret-0123456789";

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn any_file(random: &mut Rng) -> Vec<u8> {
    let mut text = String::from(pick(random, &["", "", "", "\u{feff}"]));
    for number in 0..pick(random, &[0, 1, 3, 8, 8, 200]) {
        text += &match random.u8(..24) {
            0 => format!("key={KEY}"),
            1 if random.bool() => "[secret:mock.apiKey]".into(),
            2 => {
                let encoded = base64(
                    &std::iter::repeat_with(|| random.u8(..))
                        .take(900)
                        .collect::<Vec<_>>(),
                );
                let lines: Vec<_> = encoded
                    .as_bytes()
                    .chunks(64)
                    .map(String::from_utf8_lossy)
                    .collect();
                format!(
                    "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----",
                    lines.join("\n")
                )
            }
            3 => format!("data:image/png;base64,{}", base64(&PNG.repeat(4))),
            4 => "x y ".repeat(pick(random, &[10, 2000])),
            5 => pick(random, &["", " ", "{baseDir}/run", "[empty]", "\u{fffd}"]).into(),
            _ => format!("Café Müller 你好 {number}"),
        };
        text += pick(random, &["\n", "\n", "\n", "\r\n", "\r", ""]);
    }
    match random.u8(..10) {
        0 => encoding_rs::WINDOWS_1252.encode(&text).0.into(),
        1 => encoding_rs::GBK.encode(&text).0.into(),
        2 => format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        _ => text.into(),
    }
}

#[test]
fn what_was_shown_is_written_back_unchanged_or_refused() {
    let home = Home::with(
        json!({"providers": {"mock": {"apiKey": KEY}}, "limits": {"toolResultBytes": 3000}}),
    );
    let (server, mut random) = (home.serve(), Rng::with_seed(1));
    let (mut written, mut refused) = (0, 0);
    for case in 0..150 {
        let (name, front) = pick(
            &mut random,
            &[
                ("f", ""),
                ("f", ""),
                ("skills/s/SKILL.md", "---\r\ndescription: d\r\n---\r\n"),
            ],
        );
        let bytes = [front.as_bytes(), &any_file(&mut random)].concat();
        let path = home.write(&format!("workspace/{name}"), &bytes);
        let reading = pick(&mut random, &[(0, 0), (0, 0), (0, 0), (2, 0), (0, 2)]);
        let shown = tool(
            &home,
            &server,
            call(
                "read",
                json!({"path": name, "offset": reading.0, "limit": reading.1}),
            ),
        );
        if shown.starts_with("Error") {
            continue;
        }
        let said = tool(
            &home,
            &server,
            call("write", json!({"path": name, "content": shown})),
        );
        assert!(
            fs::read(&path).unwrap() == bytes,
            "case {case}: {said}\n{shown}"
        );
        *if said.starts_with("Error") {
            &mut refused
        } else {
            &mut written
        } += 1;
    }
    assert!(
        written > 25 && refused > 25,
        "{written} written, {refused} refused"
    );
}

#[test]
fn a_stand_in_is_refused_with_its_cause_and_a_way_on() {
    let home = Home::with(json!({"limits": {"toolResultBytes": 2000}}));
    let server = home.serve();
    let run = |name, arguments| tool(&home, &server, call(name, arguments));
    home.write("workspace/gbk.csv", b"\xc4\xe3\xba\xc3,1\n");
    has(run("read", json!({"path": "gbk.csv"})), "not UTF-8");
    assert_eq!(
        run("read", json!({"path": "gbk.csv", "encoding": "GBK"})),
        "你好,1\n"
    );
    has(
        run("write", json!({"path": "gbk.csv", "content": "你好,2\n"})),
        "change its encoding",
    );
    has(
        run(
            "write",
            json!({"path": "gbk.csv", "content": "é", "append": true}),
        ),
        "mix two encodings",
    );

    let long: String = (0..500).map(|number| format!("line {number}\n")).collect();
    home.write("workspace/long", &long);
    let shown = run("read", json!({"path": "long"}));
    let without_the_mark = shown
        .rsplit_once('[')
        .unwrap()
        .0
        .replace("line 7\n", "changed\n")
        + "one more\n";
    has(
        run(
            "write",
            json!({"path": "long", "content": without_the_mark}),
        ),
        "lose the rest",
    );
    has(
        run("write", json!({"path": "copy", "content": shown})),
        "in place of the real content",
    );
    has(
        run(
            "edit",
            json!({"path": "long", "oldText": "line 499", "newText": "[base64 data left out]"}),
        ),
        "in place of",
    );
    assert_eq!(home.read("workspace/long"), long);
    for content in [long.replace("line 3\n", ""), "something else".into()] {
        has(
            run("write", json!({"path": "long", "content": content})),
            "Wrote",
        );
    }
}

#[test]
fn an_edit_changes_only_the_bytes_that_it_names() {
    let home = Home::with(json!({"providers": {"mock": {"apiKey": KEY}}}));
    let (server, mut random) = (home.serve(), Rng::with_seed(2));
    let fillers = [
        "it’s “so” – yes",
        "\tindented  ",
        "a = 1 ",
        "你好",
        KEY,
        "QUJDREVGR0g=",
        "",
    ];
    for case in 0..120 {
        let mut line = |number| {
            format!(
                "{}<{number}>{}{}",
                pick(&mut random, &fillers),
                pick(&mut random, &fillers),
                pick(&mut random, &["\n", "\r\n"])
            )
        };
        let lines: Vec<String> = (0..6).map(&mut line).collect();
        let file = lines.concat();
        // The model sees masks, writes line feeds, and may straighten what it copies.
        let mut old = lines[1..4]
            .concat()
            .replace(KEY, "[secret:mock.apiKey]")
            .replace('\r', "");
        if random.bool() {
            old = old
                .replace('’', "'")
                .replace(['“', '”'], "\"")
                .replace('–', "-")
                .replace('\t', "    ")
                .replace(" \n", "\n");
        }
        let ending = if lines[2].ends_with("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let new = pick(&mut random, &["[two]", "<2>!", "(\n)"]);
        home.write("workspace/f", &file);
        let said = tool(
            &home,
            &server,
            call(
                "edit",
                json!({"path": "f", "oldText": old, "newText": old.replace("<2>", new)}),
            ),
        );
        assert_eq!(
            home.read("workspace/f"),
            file.replace("<2>", &new.replace('\n', ending)),
            "case {case}: {said}"
        );
    }
}

#[test]
fn edits_at_line_ends_and_near_misses() {
    let home = Home::new();
    let server = home.serve();
    for (file, old, new, expected) in [
        ("a=1\r\nb=2\r\nc=3\n", "\nb=2", "", Ok("a=1\r\nc=3\n")),
        ("a=1\r\nb=2\r\n", "b=2\n", "", Ok("a=1\r\n")),
        ("a\r\nb", "b", "b\nc", Ok("a\r\nb\r\nc")),
        ("a\r\nb\r\n", "a\r\n", "a\n", Ok("a\nb\r\n")),
        (
            "if x:\n\treturn 1\n",
            "    return 1",
            "    return 2",
            Ok("if x:\n\treturn 2\n"),
        ),
        ("a\n  b\n", "  b", "    b", Ok("a\n    b\n")),
        ("it's\nit’s\n", "it’s", "x", Ok("it's\nx\n")),
        ("a – b\na — b\n", "a - b", "x", Err("more than once")),
        ("a\nb\r\na\r\nb\n", "a\nb", "x", Err("more than once")),
        (
            "one\nport = 8080\nthree\n",
            "port = 8000",
            "x",
            Err("2: port = 8080"),
        ),
        ("a", "a", "a", Err("change nothing")),
    ] {
        home.write("workspace/f", file);
        let said = tool(
            &home,
            &server,
            call("edit", json!({"path": "f", "oldText": old, "newText": new})),
        );
        assert_eq!(
            home.read("workspace/f"),
            expected.unwrap_or(file),
            "{old:?}: {said}"
        );
        has(said, expected.err().unwrap_or("Made 1 edit"));
    }
}

#[test]
fn a_changed_file_keeps_its_owner_mode_and_other_names() {
    let home = Home::new();
    let path = home.write("workspace/f", "one");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    if std::os::unix::fs::chown(&path, Some(1234), Some(5678)).is_err() {
        skip("only root can give a file to another user");
    }
    let identity = || {
        path.metadata()
            .map(|file| (file.uid(), file.gid(), file.mode()))
            .unwrap()
    };
    let (before, server) = (identity(), home.serve());
    tool(
        &home,
        &server,
        call(
            "edit",
            json!({"path": "f", "oldText": "one", "newText": "a longer one"}),
        ),
    );
    assert_eq!(
        (identity(), home.read("workspace/f").as_str()),
        (before, "a longer one")
    );
    fs::hard_link(&path, home.path.join("workspace/twin")).unwrap();
    tool(
        &home,
        &server,
        call("write", json!({"path": "f", "content": "two"})),
    );
    assert_eq!(
        (identity(), home.read("workspace/twin").as_str()),
        (before, "two")
    );
}

#[test]
fn a_word_that_is_also_a_password_is_stored_as_the_model_wrote_it() {
    let mut home = Home::new();
    home.env.push(("POSTGRES_PASSWORD", "postgres".into()));
    let server = home.serve();
    tool(
        &home,
        &server,
        call(
            "write",
            json!({"path": "compose.yml", "content": "image: postgres:16"}),
        ),
    );
    tool(&home, &server, exec("echo postgresql > name"));
    assert_eq!(
        [
            home.read("workspace/compose.yml"),
            home.read("workspace/name")
        ],
        ["image: postgres:16", "postgresql\n"]
    );
    let stored = ["agents/main/sessions", "journal"]
        .into_iter()
        .flat_map(|folder| home.files(folder));
    stored.for_each(|path| lacks(fs::read_to_string(path).unwrap(), "postgres"));
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_page_is_read_in_the_charset_that_it_declares_and_an_empty_one_says_why() {
    let gzip = |text: &str| {
        let script = format!("printf %s '{text}' | gzip");
        std::process::Command::new("/bin/sh")
            .args(["-c", &script])
            .output()
            .unwrap()
            .stdout
    };
    let typed = |kind: &str| format!("Content-Type: {kind}\r\n");
    let pages: Vec<(String, Vec<u8>, &str)> = vec![
        (
            typed("text/html; charset=GBK"),
            encoding_rs::GBK.encode("<p>明天有雨").0.into(),
            "明天有雨",
        ),
        (
            typed("text/html"),
            encoding_rs::SHIFT_JIS
                .encode("<meta charset='Shift_JIS'><p>雨です")
                .0
                .into(),
            "雨です",
        ),
        (
            typed("text/html"),
            encoding_rs::WINDOWS_1251
                .encode("<META content=\"text/html; CHARSET=windows-1251\">Дождь")
                .0
                .into(),
            "Дождь",
        ),
        (
            typed("text/xml"),
            b"<?xml encoding=\"ISO-8859-1\"?><a>caf\xe9</a>".into(),
            "café",
        ),
        (
            typed("text/plain"),
            "\u{feff}wide"
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            "wide",
        ),
        (
            typed("text/plain"),
            b"caf\xe9".into(),
            "not the UTF-8 that it was read as",
        ),
        (
            typed("text/plain") + "Content-Encoding: gzip\r\n",
            gzip("unpacked"),
            "unpacked",
        ),
        (
            typed("text/plain") + "Content-Encoding: br\r\n",
            b"x".into(),
            "packed as br",
        ),
        (
            typed("text/html"),
            b"<title>App</title><div id=root></div><script src=a.js></script>".into(),
            "made by JavaScript",
        ),
        (
            typed("text/html"),
            Vec::new(),
            "HTTP 200 with 0 bytes and no text",
        ),
    ];
    let served = pages.clone();
    let port = wire::serve(false, move |seen, socket| {
        let (headers, body, _) =
            &served[seen.path.trim_start_matches('/').parse::<usize>().unwrap()];
        wire::respond(socket, 200, headers, body);
    });
    let home =
        Home::with(json!({"agents": {"main": {"allowHosts": [format!("127.0.0.1:{port}")]}}}));
    let server = home.serve();
    for (number, (.., expected)) in pages.iter().enumerate() {
        has(
            tool(
                &home,
                &server,
                call(
                    "web_fetch",
                    json!({"url": format!("http://127.0.0.1:{port}/{number}")}),
                ),
            ),
            expected,
        );
    }
}
