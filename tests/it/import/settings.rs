//! From `openclaw.json` and the files beside it to our config.

use super::*;

#[test]
fn an_agent_talks_with_its_model_its_key_and_its_files() {
    let mover = Mover::new(json!({
        "agents": {
            "defaults": {
                "model": {"primary": "Fast", "fallbacks": ["google/gemini-3", "xai/grok"]},
                "models": {"mock/m": {"alias": "fast"}},
                "workspace": "/home/elsewhere/.openclaw/workspace",
                "userTimezone": "UTC",
            },
            "list": [{"id": "main"}, {"id": "Work", "model": "mock/other"}],
        },
        "browser": {"enabled": true},
    }));
    mover.write(
        ".env",
        "export GEMINI_API_KEY='gemini-never-shown' # mine\nSPARE=1\n",
    );
    mover.write(
        "workspace-work/AGENTS.md",
        "Be brief.\nUse memory_get first.",
    );
    mover.write("workspace/MEMORY.md", "A long memory. ".repeat(900));
    let report = mover.import();
    has(&report, "The model xai/grok: ");
    has(&report, "Other settings (browser)");
    has(&report, "Variables (SPARE)");
    has(
        &report,
        "AGENTS.md of work speaks of what only OpenClaw has (memory_get), in line 2",
    );
    has(&report, "of them in MEMORY.md");
    lacks(&report, "instructions of work");

    let config = mover.config();
    assert_eq!(
        config["agents"]["main"]["fallbacks"],
        json!(["gemini/gemini-3"])
    );
    assert_eq!(
        config["providers"]["gemini"]["apiKey"],
        "gemini-never-shown"
    );
    assert_eq!(config["agents"]["work"]["fallbacks"], Value::Null);
    assert_eq!(config["timeZone"], "UTC");
    has(mover.prompt_in("agent:work:main"), "Be brief.");
    let request = mover.home.model.last();
    assert_eq!(request.json["model"], "other");
    assert_eq!(
        request.header("authorization"),
        Some(&*format!("Bearer {KEY}"))
    );
    has(mover.home.cli(&["prompt"]).out, "You are Pinch.");
}

#[test]
fn the_config_is_read_as_people_write_it() {
    let mut mover = Mover::new(json!({}));
    mover
        .home
        .env
        .push(("FROM_SHELL", "shell-never-shown".into()));
    let config = "\u{feff}// mine\r\n{ $include: ['a.json5'], tools: { deny: ['cron',], },\r\n\
        env: { vars: { HOST: 'ignored.test', LABEL: 'x${y}' } },\r\n\
        models: { providers: { $include: 'parts/providers.json5' } } }";
    mover.write("openclaw.json", config);
    mover.write(".env", "\u{feff}HOST = 127.0.0.1:9 \r\n");
    mover.write("secrets.json", json!({"deep": {"key": "file-never-shown"}}));
    let provider = |key: Value| json!({"baseUrl": "http://${HOST}/v1", "apiKey": key});
    let marker = mover.source.with_file_name("ran");
    mover.write(
        "parts/providers.json5",
        json!({
            "shell": provider(json!("${FROM_SHELL}")),
            "unset": provider(json!({"source": "env", "provider": "default", "id": "NOWHERE"})),
            "filed": provider(json!({"source": "file", "provider": "mine", "id": "/deep/key"})),
            "vault": provider(json!({"source": "exec", "provider": "vault", "id": "key"})),
            "plain": {"baseUrl": "http://${HOST}", "api": "ollama", "headers": {"X": "${LABEL} $${HOST}"}},
        }),
    );
    let secrets = json!({"secrets": {"providers": {
        "mine": {"source": "file", "path": "~/.openclaw/secrets.json"},
        "vault": {"source": "exec", "command": "/usr/bin/touch", "args": [marker]},
    }}, "tools": {"deny": ["web_fetch"]}});
    mover.write("a.json5", secrets);
    let report = mover.import();
    has(&report, "The key of unset: the variable NOWHERE is not set");
    has(&report, "The key of vault: its secret comes from a program");
    has(&report, "takes FROM_SHELL from the environment");
    assert!(!marker.exists());
    let config = mover.config();
    assert_eq!(
        config["agents"]["main"]["denyTools"],
        json!(["web_fetch", "cron"])
    );
    let providers = &config["providers"];
    assert_eq!(providers["shell"]["apiKey"], "${FROM_SHELL}");
    assert_eq!(providers["filed"]["apiKey"], "file-never-shown");
    assert_eq!(
        providers["plain"],
        json!({"baseUrl": "http://127.0.0.1:9/v1", "headers": {"X": "x$${y} $${HOST}"}})
    );
}

#[test]
fn a_model_whose_provider_stays_behind_is_not_sent_elsewhere() {
    let mover = Mover::new(json!({
        "models": {"providers": {"openai": {"baseUrl": "http://127.0.0.1:9", "api": "github-copilot"}}},
        "agents": {"defaults": {"model": "openai/gpt"}},
    }));
    let profiles = json!({"profiles": {
        "deepseek:a": {"type": "api_key", "provider": "deepseek", "key": "stored-never-shown"},
        "anthropic:me": {"type": "oauth", "provider": "anthropic", "access": "oauth-never-shown"},
    }});
    mover.write("agents/main/agent/auth-profiles.json", profiles);
    let report = mover.import();
    has(
        &report,
        "The provider openai: peacrab does not speak its API, github-copilot",
    );
    has(&report, "The sign-in anthropic:me: ");
    has(&report, "Give main a `model`");
    assert_eq!(mover.config()["agents"]["main"]["model"], Value::Null);
    assert_eq!(
        mover.config()["providers"]["deepseek"]["apiKey"],
        "stored-never-shown"
    );
    lacks(mover.home.read("config.json"), "oauth-never-shown");
}

#[test]
fn skills_keep_their_variables() {
    let mover = Mover::new(json!({"skills": {
        "load": {"extraDirs": ["~/more", "~/.openclaw/extra"]},
        "entries": {
            "tides": {"apiKey": "tides-never-shown", "env": {"PORT": "Oslo"}},
            "noisy": {"enabled": false},
            "goplaces": {"apiKey": "bundled-never-shown"},
        },
    }}));
    let skill = |name: &str, gates: Value| {
        format!(
            "---\nname: {name}\ndescription: Does it.\nmetadata: {}\n---\nGo.",
            json!({"openclaw": gates})
        )
    };
    mover.write(
        "skills/tides/SKILL.md",
        skill("tides", json!({"primaryEnv": "TIDES_KEY"})),
    );
    mover.write(
        "workspace/skills/bus/SKILL.md",
        skill("bus", json!({"requires": {"env": ["STOP"]}})),
    );
    mover.write("../more/noisy/SKILL.md", skill("noisy", json!({})));
    mover.write("extra/rain/SKILL.md", skill("rain", json!({})));
    mover.write(".env", "STOP=42");
    has(mover.import(), "Skills and their keys (goplaces)");
    let entries = json!({
        "tides": {"env": {"PORT": "Oslo", "TIDES_KEY": "tides-never-shown"}},
        "bus": {"env": {"STOP": "42"}},
        "noisy": {"enabled": false},
    });
    assert_eq!(mover.config()["skills"]["entries"], entries);
    fs::remove_dir_all(&mover.source).unwrap();
    let prompt = mover.prompt_in("main");
    ["tides/SKILL.md", "bus/SKILL.md", "rain/SKILL.md"]
        .iter()
        .for_each(|skill| has(&prompt, skill));
    has(
        mover.home.cli(&["skills"]).out,
        "disabled by skills.entries.noisy",
    );
}

#[cfg(all(feature = "mcp", feature = "search"))]
#[test]
fn mcp_servers_search_and_the_heartbeat_come_over() {
    let mover = Mover::new(json!({
        "mcp": {"servers": {
            "My Notes": {"command": "notes", "args": ["-v"], "env": {"N": 1}, "toolFilter": {"exclude": ["drop"]}},
            "remote": {"url": "http://127.0.0.1:9/mcp", "transport": "streamable-http", "requestTimeoutMs": 1500},
            "old": {"url": "http://127.0.0.1:9/sse", "transport": "sse"},
            "globbed": {"command": "x", "toolFilter": {"include": ["read_*"]}},
        }},
        "tools": {"web": {"search": {"apiKey": "brave-never-shown"}}},
        "agents": {"defaults": {"heartbeat": {"every": "90", "activeHours": {"start": "08:00", "end": "24:00"}}}},
    }));
    let report = mover.import();
    has(&report, "The MCP server old: ");
    has(&report, "The MCP server globbed: ");
    let config = mover.config();
    let servers = json!({
        "My-Notes": {"command": "notes", "args": ["-v"], "env": {"N": "1"}},
        "remote": {"url": "http://127.0.0.1:9/mcp", "timeoutSeconds": 1.5},
    });
    assert_eq!(config["mcpServers"], servers);
    assert_eq!(
        config["agents"]["main"]["denyTools"],
        json!(["My-Notes__drop"])
    );
    assert_eq!(
        config["search"],
        json!({"provider": "brave", "apiKey": "brave-never-shown"})
    );
    assert_eq!(
        config["heartbeat"],
        json!({"every": "90m", "agent": "main", "to": "session:agent:main:main", "activeHours": "08:00-24:00"})
    );

    let off = Mover::new(json!({"agents": {"defaults": {"heartbeat": {"every": "0m"}}}}));
    off.import();
    assert_eq!(off.config()["heartbeat"], Value::Null);
}

#[cfg(feature = "full")]
#[test]
fn each_channel_that_both_have_comes_over() {
    let mover = Mover::new(json!({"channels": {
        "matrix": {"homeserver": "http://127.0.0.1:9", "accessToken": "m-never-shown", "dm": {"allowFrom": ["@Ada:x.org"]}},
        "discord": {"accounts": {"home": {"token": "d-never-shown", "allowFrom": ["user:5"]}, "work": {"token": "w-never-shown"}}},
        "feishu": {"appId": "cli_a", "appSecret": "f-never-shown", "domain": "lark"},
        "telegram": {"enabled": false, "botToken": "1:t-never-shown"},
        "whatsapp": {"allowFrom": ["+47"]},
    }}));
    let report = mover.import();
    for left in [
        "The account work on discord: ",
        "The channel whatsapp: ",
        "The channel telegram: it is switched off",
    ] {
        has(&report, left);
    }
    let config = mover.config();
    assert_eq!(config["matrix"]["allowFrom"], json!(["@Ada:x.org"]));
    assert_eq!(
        config["discord"],
        json!({"token": "d-never-shown", "allowFrom": ["5"], "agent": "main"})
    );
    assert_eq!(config["feishu"]["baseUrl"], "https://open.larksuite.com");
    assert_eq!(
        (&config["telegram"], &config["owner"]),
        (&Value::Null, &Value::Null)
    );
}

#[test]
fn init_and_doctor_mention_a_home_until_it_is_imported() {
    let mover = Mover::new(json!({}));
    let mention = "`peacrab import openclaw` brings over";
    has(
        mover.home.cli(&["init", "--model", "ollama/m"]).err,
        mention,
    );
    fs::remove_file(mover.home.path.join("config.json")).unwrap();
    has(mover.home.cli(&["doctor"]).out, mention);
    // `doctor` has put starter files into the workspace, and those give way.
    has(mover.home.read("workspace/SOUL.md"), " ");
    mover.import();
    assert_eq!(mover.home.read("workspace/SOUL.md"), "You are Pinch.");
    lacks(mover.home.cli(&["doctor"]).out, mention);
}

#[test]
fn a_provider_gets_the_id_that_openclaw_sent() {
    let cases = [
        ("openrouter/auto", "openrouter/openrouter/auto"),
        ("openrouter/x/y", "openrouter/x/y"),
        ("anthropic/sonnet", "anthropic/claude-sonnet-5"),
        ("anthropic/anthropic/Opus-4.6", "anthropic/claude-opus-4-6"),
        ("google/gemini-3-pro", "gemini/gemini-3.1-pro-preview"),
        ("mock/sonnet", "mock/sonnet"),
    ];
    let model = json!({"primary": "mock/m", "fallbacks": cases.map(|(written, _)| written)});
    let listed = json!({"models": [{"id": "auto", "contextWindow": 9000, "cost": {"input": 1, "output": 2}}]});
    let mover = Mover::new(
        json!({"agents": {"defaults": {"model": model}}, "models": {"providers": {"openrouter": listed}}}),
    );
    mover.import();
    let config = mover.config();
    assert_eq!(
        config["agents"]["main"]["fallbacks"],
        json!(cases.map(|(_, sent)| sent))
    );
    let auto = &config["providers"]["openrouter"]["models"]["openrouter/auto"];
    assert_eq!(
        (&auto["contextWindow"], &auto["price"]["output"]),
        (&json!(9000), &json!(2))
    );
}

#[test]
fn an_ollama_of_any_name_has_the_window_that_it_serves() {
    let ollama = Mock::start(false);
    let list =
        json!({"data": [{"id": "x/y", "owned_by": "x"}, {"id": "q", "owned_by": "library"}]});
    ollama.page("/v1/models", list.to_string());
    ollama.page(
        "/api/ps",
        json!({"models": [{"name": "q:latest", "context_length": 4096}]}).to_string(),
    );
    let fast = json!({"api": "ollama", "baseUrl": ollama.url(), "models": [{"id": "q", "contextTokens": 32768}]});
    let mover = Mover::new(
        json!({"agents": {"defaults": {"model": "ollama-fast/q"}}, "models": {"providers": {"ollama-fast": fast}}}),
    );
    has(mover.import(), "OLLAMA_CONTEXT_LENGTH");
    assert_eq!(
        mover.home.serve().say("hi").result["context"]["window"],
        4096
    );
}

#[test]
fn a_ban_on_groups_comes_over() {
    let telegram = json!({"botToken": "1:never-shown", "allowFrom": [7]});
    let channels = json!({"defaults": {"groupPolicy": "disabled"}, "telegram": telegram});
    let mover = Mover::new(json!({"channels": channels}));
    mover.import();
    has(mover.home.read("config.json"), r#""groups": false"#);
}
