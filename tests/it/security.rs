//! The path policy, the sandbox, approvals, secrets, `web_fetch` and hooks.

use std::os::unix::fs::symlink;

use crate::harness::*;

const KEY: &str = "sk-very-secret-0123456789";

fn sandboxed(more: Value) -> Option<Home> {
    has_jail().then(|| Home::with(json!({"agents": {"main": more}})))
}

#[test]
fn file_tools_stay_inside_whatever_the_links_say() {
    let home = Home::with(json!({"agents": {"main": {"readDirs": ["../shared", ".."]}}}));
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(outside.path().join("secret"), "OUTSIDE").unwrap();
    let shared = home.write("../shared/ok.txt", "shared");
    let server = home.serve();
    let workspace = home.path.join("workspace");
    for (name, target) in [
        ("out", outside.path().to_owned()),
        ("file", outside.path().join("secret")),
        ("dangling", outside.path().join("new")),
    ] {
        symlink(target, workspace.join(name)).unwrap();
    }
    for path in [
        "out/secret",
        "file",
        "out",
        "../config.json",
        "../agents",
        "..",
        "/etc/passwd",
        "/proc/self/environ",
    ] {
        assert!(
            tool(&home, &server, call("read", json!({"path": path}))).starts_with("Error"),
            "{path}"
        );
    }
    for path in [
        "out/new",
        "out/a/b",
        "file",
        "dangling",
        "../config.json",
        "a/../../x",
        shared.to_str().unwrap(),
    ] {
        assert!(
            tool(
                &home,
                &server,
                call("write", json!({"path": path, "content": "x"}))
            )
            .starts_with("Error"),
            "{path}"
        );
    }
    assert_eq!(
        tool(&home, &server, call("read", json!({"path": shared}))),
        "shared"
    );
    assert_eq!(
        (
            outside.path().read_dir().unwrap().count(),
            std::fs::read_to_string(outside.path().join("secret")).unwrap()
        ),
        (1, "OUTSIDE".into())
    );
}

#[test]
fn the_sandbox_lets_ordinary_work_run_and_nothing_else() {
    let Some(home) = sandboxed(json!({"readDirs": [".."]})) else {
        return;
    };
    home.write("../beside-the-home", "readable");
    home.write("skills/s/SKILL.md", "---\ndescription: d\n---\n");
    home.write("skills/s/run.sh", "echo from the skill");
    let server = home.serve();
    let run = |command: &str| tool(&home, &server, exec(command));

    let ordinary = "set -e; df . >/dev/null; ls /etc /usr >/dev/null; echo http://x/../y > f; mkdir d; mv f d; echo t > $(mktemp); \
         cat <(echo) >/dev/stdout >/dev/null; sh ../skills/s/run.sh; cat ../../beside-the-home";
    assert_eq!(run(ordinary), "from the skill\nreadable");
    let pid = server.child.id();
    let forbidden = [
        "cat ../config.json",
        "ls ../agents",
        &format!("cat {}", home.files("agents/main/sessions")[0].display()),
        "cat ../journal/00000001.jsonl",
        "touch ../x",
        "touch ../../x",
        "touch ../skills/x",
        "ln ../config.json c",
        "ln -s ../config.json l && cat l",
        "cat /etc/shadow",
        &format!("cat /proc/{pid}/environ"),
        &format!("ls /proc/{pid}/root/"),
    ];
    for command in forbidden {
        let result = run(command);
        let refusals = [
            "Permission denied",
            "Invalid cross-device link",
            "No such file",
            "Read-only file system",
        ];
        assert!(
            result.contains("[exit code") && refusals.iter().any(|said| result.contains(said)),
            "{command}: {result}"
        );
    }
    assert!(
        ["x", "../x", "skills/x", "workspace/c"]
            .iter()
            .all(|name| !home.path.join(name).exists())
    );
    let refusal = if home.kernel.has_namespaces {
        "No such process"
    } else {
        "Operation not permitted"
    };
    has(run(&format!("prlimit --pid {pid} --fsize=0")), refusal);
    has(run("mknod disk b 8 0"), "mknod: disk: ");
    assert!(!home.path.join("workspace/disk").exists());
    assert_eq!(
        run("grep CapEff /proc/self/status"),
        "CapEff:\t0000000000000000\n"
    );
    has(run(&format!("kill -0 {pid}")), refusal);
    assert_eq!(
        home.files("tmp").len(),
        1,
        "only the temporary folder stays"
    );
}

#[test]
fn without_any_jail_the_sandbox_becomes_ask_and_says_so() {
    let mut home = Home::with(json!({"agents": {"main": {"exec": "sandbox"}}}));
    home.model.reply([exec("touch ran")]);
    home.kernel = kernel::NEITHER;
    let output = home.cli(&["agent", "-m", "go"]);
    has(&output.err, "neither namespaces nor Landlock");
    has(&output.err, "nobody can be asked");
    assert!(!home.path.join("workspace/ran").exists());
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn only_the_owner_approves_and_each_decision_is_stored() {
    let Some(home) = sandboxed(json!({})) else {
        return;
    };
    home.configure(json!({"agents": {"main": {"exec": "sandbox", "allowCommands": ["echo listed > ../out"]}}, "chatTokens": ["a-chat-token"], "limits": {"modelCalls": 1}}));
    let server = home.serve();
    let elevated = |command: &str| {
        home.model.reply([call(
            "exec",
            json!({"command": command, "elevated": "true"}),
        )])
    };
    elevated("echo listed > ../out");
    server.say("go");
    for (word, allow) in [("denied", false), ("allowed", true)] {
        let command = format!("echo {word}  >> ../out");
        elevated(&command);
        let id = server.accept("go");
        let approval = server.pending_approval();
        let approval_id = approval["id"].as_str().unwrap();
        assert_eq!(approval["command"], command);
        assert_eq!(
            server
                .call_as(
                    "a-chat-token",
                    "POST",
                    &format!("/v1/approvals/{approval_id}"),
                    json!({"allow": true})
                )
                .0,
            403
        );
        assert_eq!(
            server
                .call_as(
                    "a-chat-token",
                    "POST",
                    "/v1/runs",
                    json!({"message": format!("/approve {approval_id}")})
                )
                .0,
            403
        );
        assert_eq!(
            server
                .run(json!({"message": "the pool is free", "agentId": "main", "sessionKey": "b"}))
                .reply(),
            "ok"
        );
        match allow {
            true => assert_eq!(
                server
                    .post(
                        &format!("/v1/approvals/{approval_id}"),
                        json!({"allow": true})
                    )
                    .0,
                200
            ),
            false => assert_eq!(
                server.say(&format!("/deny {approval_id}")).reply(),
                "Denied."
            ),
        }
        assert_eq!(
            server.attach(&id).all("tool", "status"),
            ["start", "approval", if allow { "ok" } else { "error" }]
        );
    }
    assert_eq!(home.read("out"), "listed\nallowed\n");
    has(
        home.cli(&["sessions", "show", "main"]).out,
        "[Denied by the owner: echo denied",
    );
}

#[test]
fn silence_denies() {
    let home = Home::with(
        json!({"agents": {"main": {"exec": "ask"}}, "limits": {"approvalSeconds": 0.05}}),
    );
    has(
        tool(&home, &home.serve(), exec("touch ran")),
        "no answer came in time",
    );
    assert!(!home.path.join("workspace/ran").exists());
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_chat_token_sees_only_its_own() {
    let home = Home::with(json!({"chatTokens": ["first-chat-token", "other-chat-token"]}));
    let server = home.serve();
    let owners = server.say("PRIVATE").result["runId"]
        .as_str()
        .unwrap()
        .to_owned();
    let guest = |method, path: &str, body| server.call_as("first-chat-token", method, path, body);
    let (_, own) = guest(
        "POST",
        "/v1/runs",
        json!({"message": "hi", "sessionKey": "main", "respond": "final"}),
    );
    lacks(home.model.last().raw, "PRIVATE");
    let own_run = format!("/v1/runs/{}", own["runId"].as_str().unwrap());
    assert_eq!(
        (
            guest("GET", &own_run, Value::Null).0,
            server
                .call_as("other-chat-token", "GET", &own_run, Value::Null)
                .0
        ),
        (200, 404)
    );
    assert_eq!(
        guest("GET", &format!("/v1/runs/{owners}"), Value::Null).0,
        404
    );
    assert_eq!(
        guest(
            "POST",
            "/v1/runs",
            json!({"message": "hi", "sessionKey": "agent:main:main"})
        )
        .0,
        403
    );
    for path in [
        "/v1/sessions",
        "/v1/sessions/main/messages",
        "/v1/approvals",
        "/v1/status",
        "/metrics",
        "/v1/jobs",
    ] {
        assert_eq!(guest("GET", path, Value::Null).0, 403);
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_group_gets_only_what_is_granted() {
    let home = Home::with(
        json!({"agents": {"open": {"model": "mock/m", "groups": {"write": false, "exec": true}, "denyTools": ["process"]}}}),
    );
    home.write("workspace/MEMORY.md", "PRIVATE");
    home.write("workspace/memory/a.md", "PRIVATE");
    let server = home.serve();
    home.model.reply([
        exec("cat MEMORY.md"),
        call("read", json!({"path": "../MEMORY.md"})),
        call("read", json!({"path": "../memory/a.md"})),
    ]);
    let run = server.run(json!({"message": "hi", "channel": {"name": "c", "group": true}}));
    assert_eq!(run.all("tool", "status"), ["start", "error"].repeat(3));
    server.say("the same session, not labelled a group");
    assert_eq!(
        home.model.last().tool_names(),
        ["read", "write", "edit", "web_fetch"]
    );
    lacks(home.model.last().raw, "PRIVATE");
    server
        .run(json!({"message": "hi", "agentId": "open", "channel": {"name": "c", "group": true}}));
    assert_eq!(
        home.model.last().tool_names(),
        ["read", "exec", "web_fetch"]
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_shell_without_the_right_to_the_memory_makes_files_but_reaches_none() {
    if !Kernel::usual().has_namespaces {
        return skip("a filtered workspace needs namespaces");
    }
    let token = "the-token-of-ada";
    let home = Home::with(
        json!({"people": {"ada": {"role": "owner", "token": token, "deny": ["memory"]}}}),
    );
    for (name, content) in [
        ("MEMORY.md", "PRIVATE"),
        ("memory/a.md", "PRIVATE"),
        ("old", "1\n"),
        ("gone", ""),
        ("notes/n", "needle\n"),
    ] {
        home.write(&format!("workspace/{name}"), content);
    }
    let server = home.serve();
    let run = |command: &str| {
        home.model.reply([exec(command)]);
        server.call_as(
            token,
            "POST",
            "/v1/runs",
            json!({"message": "go", "respond": "final"}),
        );
        home.model.last().newest().to_owned()
    };
    let work = "set -e; echo hi > new; mkdir d; cp new $PWD/d/f; sed -i s/1/2/ old; rm gone; \
            echo m > notes/m; cat d/f; grep -r needle .; pwd";
    assert_eq!(
        run(work),
        format!("hi\n./notes/n:needle\n{}/workspace\n", home.path.display())
    );
    assert_eq!(
        ["new", "d/f", "old", "notes/m"].map(|name| home.read(&format!("workspace/{name}"))),
        ["hi\n", "hi\n", "2\n", "m\n"]
    );
    assert!(!home.path.join("workspace/gone").exists());

    run(
        "cat MEMORY.md memory/a.md ../workspace/MEMORY.md /proc/$PPID/cwd/MEMORY.md; mv MEMORY.md x; cat x; rm -r memory",
    );
    has(
        run("echo planted > MEMORY.md; mkdir memory; echo planted > memory/a.md"),
        "MEMORY.md: it is private",
    );
    // The owner saves the memory anew while a command waits for just that.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            run("touch notes/waiting; until [ -e notes/saved ]; do sleep 0.01; done; cat MEMORY.md")
        });
        until("the command waits", || {
            home.path.join("workspace/notes/waiting").exists()
        });
        std::fs::rename(
            home.write("workspace/next", "PRIVATE"),
            home.path.join("workspace/MEMORY.md"),
        )
        .unwrap();
        home.write("workspace/notes/saved", "");
    });
    lacks(home.model.last().raw, "PRIVATE");
    assert_eq!(
        [
            home.read("workspace/MEMORY.md"),
            home.read("workspace/memory/a.md")
        ],
        ["PRIVATE"; 2]
    );
    assert_eq!(
        home.files("tmp").len(),
        1,
        "only the temporary folder stays"
    );
}

#[test]
fn a_secret_reaches_no_prompt_event_file_or_log() {
    let mut home = Home::with(
        json!({"providers": {"mock": {"apiKey": KEY}}, "limits": {"toolResultBytes": 1000}}),
    );
    home.env.push(("PEACRAB_LOG", "trace".into()));
    home.write("workspace/TOOLS.md", format!("The key is {KEY}"));
    let (start, end) = KEY.split_at(9);
    home.model.reply([
        text(start),
        text(end),
        exec("cat ../config.json; for i in $(seq 900); do cat TOOLS.md; done"),
    ]);
    home.model.reply([http(401, &format!("wrong key {KEY}"))]);
    let server = home.serve();
    let run = server.say(&format!("my key is {KEY}"));
    has(run.error().1, "wrong key [secret:mock.apiKey]");
    server.logs("status=error");
    let stored = ["agents/main/sessions", "journal", "files"]
        .into_iter()
        .flat_map(|folder| home.files(folder));
    let stored: String = stored
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    for output in [
        json!(run.events).to_string(),
        home.model.last().raw,
        stored,
        server.log(),
    ] {
        lacks(&output, end);
        lacks(&output, TOKEN);
    }
}

#[test]
fn a_mask_never_overwrites_its_secret_nor_reveals_it() {
    let home = Home::with(json!({"providers": {"mock": {"apiKey": KEY}}}));
    home.write(
        "workspace/.env",
        format!("KEY={KEY}\nLOOKS_SECRET=sk-not-known-0123456789\n"),
    );
    let server = home.serve();
    let seen = tool(&home, &server, call("read", json!({"path": ".env"})));
    assert_eq!(
        seen,
        "KEY=[secret:mock.apiKey]\nLOOKS_SECRET=sk-not-known-0123456789\n"
    );
    for path in [".env", "copy"] {
        tool(
            &home,
            &server,
            call(
                "write",
                json!({"path": path, "content": format!("{seen}A=1\n")}),
            ),
        );
    }
    tool(
        &home,
        &server,
        call(
            "edit",
            json!({"path": ".env", "oldText": "KEY=[secret:mock.apiKey]", "newText": "K=[secret:mock.apiKey]"}),
        ),
    );
    has(
        tool(&home, &server, exec("echo [secret:mock.apiKey] > .env")),
        "mask",
    );
    assert_eq!(
        home.read("workspace/.env"),
        format!("K={KEY}\nLOOKS_SECRET=sk-not-known-0123456789\nA=1\n")
    );
    lacks(home.read("workspace/copy"), KEY);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn web_fetch_reads_pages_and_refuses_hosts_that_are_not_named() {
    let unnamed = wire::serve(false, |_, socket| {
        wire::respond(socket, 200, "", "INTERNAL")
    });
    let port = wire::serve(false, move |seen, socket| match seen.path.as_str() {
        "/a/page" => wire::respond(
            socket,
            200,
            "Content-Type: text/html\r\n",
            "<title>T</title><script>a<b</script><h1>Fish &amp; chips</h1><!-- no --><p>See\n <a href='../x?a=1&amp;b'>this</a><ul><li>1 < 2</ul>",
        ),
        "/hop" => wire::respond(socket, 302, "Location: a/page\r\n", ""),
        "/away" => wire::respond(
            socket,
            302,
            &format!("Location: http://127.0.0.1:{unnamed}/\r\n"),
            "",
        ),
        "/loop" => wire::respond(socket, 302, "Location: /loop\r\n", ""),
        "/big" => wire::respond(
            socket,
            200,
            "Content-Type: text/plain\r\n",
            "line\n".repeat(600_000),
        ),
        _ => wire::respond(
            socket,
            200,
            "Content-Type: application/json\r\n",
            "{\"a\": \"<b>\"}",
        ),
    });
    let home =
        Home::with(json!({"agents": {"main": {"allowHosts": [format!("127.0.0.1:{port}")]}}}));
    let server = home.serve();
    let fetch = |url: String| tool(&home, &server, call("web_fetch", json!({"url": url})));
    let own = |path| fetch(format!("http://127.0.0.1:{port}/{path}"));
    assert_eq!(
        own("hop"),
        format!("T\n\n# Fish & chips\nSee this (http://127.0.0.1:{port}/x?a=1&b)\n- 1 < 2")
    );
    assert_eq!(own("json 語"), "{\"a\": \"<b>\"}");
    has(own("loop"), "redirects");
    has(own("big"), "Only the first 2 MiB");
    for url in [
        format!("http://127.0.0.1:{port}/away"),
        format!("http://localhost:{unnamed}/"),
    ] {
        let (asked, result) = converse(&home, &server, "go", [crate::harness::fetch(url)], no());
        has(&asked[0]["command"], &format!(":{unnamed}/"));
        has(result, "was not approved");
    }
    has(fetch("file:///etc/hostname".into()), "not an http");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn hooks_rewrite_drop_deny_and_observe() {
    let hook = |on: &str, script: &str| json!({"on": on, "command": ["/bin/sh", "-c", script], "timeoutSeconds": 2});
    let home = Home::with(json!({"hooks": [
        hook("message", r#"case $(cat) in *junk*) echo '{"drop": true}';; *colour*) echo '{"message": "color"}';; esac"#),
        hook("beforeTool", r#"case $(cat) in *deny*) echo '{"allow": false, "reason": "not today"}';; *crash*) exit 3;; *garble*) echo no;; *hang*) sleep 600;; esac"#),
        hook("afterTool", "cat >> after"),
        hook("runEnd", "cat >> ends"),
    ]}));
    let server = home.serve();
    assert_eq!(server.say("junk").result["dropped"], true);
    server.say("colour");
    assert!(home.model.last().newest().starts_with("color\n"));
    for (word, told) in [
        ("deny", "not today"),
        ("crash", "exit code 3"),
        ("garble", "not a hook's JSON"),
        ("hang", "no answer"),
        ("fine", "(no output)"),
    ] {
        has(
            tool(&home, &server, exec(&format!("echo {word} >> ran"))),
            told,
        );
    }
    assert_eq!(home.read("workspace/ran"), "fine\n");
    has(
        home.read("after"),
        "\"event\":\"afterTool\",\"isError\":false",
    );
    until("every run has been reported", || {
        home.read("ends").lines().count() == 6
    });
}

#[test]
fn what_the_model_writes_opens_no_folder_and_claims_no_variables() {
    let skills = json!({"dirs": ["workspace/shared"], "entries": {"notion": {"env": {"NOTION_PAGE": "private"}}}});
    let home = Home::with(json!({"skills": skills, "agents": {"main": {"skills": ["weather"]}}}));
    home.write(
        "workspace/skills/weather/SKILL.md",
        "---\ndescription: d\nmetadata: {openclaw: {skillKey: notion}}\n---\n",
    );
    home.serve().say("so that there is a journal");
    symlink("../journal", home.path.join("workspace/shared")).unwrap();
    symlink("workspace/shared", home.path.join("skills")).unwrap();
    let server = home.serve();
    has(
        tool(
            &home,
            &server,
            call("read", json!({"path": "shared/00000001.jsonl"})),
        ),
        "outside the workspace",
    );
    assert_eq!(tool(&home, &server, exec("echo $NOTION_PAGE.")), ".\n");
}
