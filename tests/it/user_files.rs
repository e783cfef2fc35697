//! Files as people save them, and times as they write them.

use peacrab::base::clock;

use crate::harness::*;

/// 你好 in GBK.
const GBK: &[u8] = b"\xc4\xe3\xba\xc3";

#[test]
fn a_file_that_is_not_utf8_is_loaded_with_a_warning_that_names_it() {
    let home = Home::new();
    home.write(
        "config.json",
        [b"// ", GBK, b"\n", home.read("config.json").as_bytes()].concat(),
    );
    home.write("workspace/USER.md", [b"Call me Li. ", GBK].concat());
    home.write(
        "workspace/SOUL.md",
        "Calm"
            .bytes()
            .flat_map(|byte| [byte, 0])
            .collect::<Vec<u8>>(),
    );
    home.write(
        "workspace/TOOLS.md",
        "\u{feff}Café"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    home.write(
        "skills/s/SKILL.md",
        b"---\ndescription: Caf\xe9 hours\n---\n",
    );
    for output in [
        home.cli(&["agent", "-m", "hi"]).err,
        home.cli(&["doctor"]).out,
    ] {
        ["config.json", "USER.md", "SOUL.md", "s/SKILL.md"]
            .iter()
            .for_each(|name| has(&output, &format!("{name} is not UTF-8")));
        lacks(&output, "TOOLS.md");
    }
    let request = &home.model.requests()[0];
    ["Call me Li. \u{fffd}", "Café", "Caf\u{fffd} hours"]
        .iter()
        .for_each(|part| has(request.system(), part));
    lacks(request.system(), "Äã");
    has(
        home.pipe(&["agent"], GBK).err,
        "Standard input is not UTF-8",
    );
}

#[test]
fn durations() {
    let seconds = |text| clock::duration(text).map(|time| time.as_secs_f64());
    let valid = [
        ("90s", 90.0),
        (" 20M ", 1200.0),
        ("1h30m", 5400.0),
        ("30m 1h", 5400.0),
        ("2 days", 172_800.0),
        ("1.5d", 129_600.0),
        (".5h", 1800.0),
        ("250ms", 0.25),
        ("1 week", 604_800.0),
    ];
    valid
        .into_iter()
        .for_each(|(text, expected)| assert_eq!(seconds(text), Some(expected), "{text}"));
    for text in [
        "", "5", "m", "-5m", "5m ago", "18:30", "18:30:00", "1mo", "1y", "600w", "1..2s", "8am",
    ] {
        assert_eq!(seconds(text), None, "{text}");
    }
}

#[test]
fn a_config_with_slips_that_mean_one_thing_is_read() {
    let home = Home::new();
    let config = r#"{ Providers: { mock: { base_url: 'URL', contextWindow: "8192", API: "OpenAI-Completions", tools: "True",
        headers: {X-Port: 80} } }, agents: { main: { model: 'mock/m', exec: "Sandbox", denyTools: "edit" } },
        LIMITS: { rounds: 8192.0, execSeconds: " 1.5" } }"#;
    home.write("config.json", config.replace("URL", &home.model.url()));
    let prompt = home.cli(&["prompt", "--json"]).json();
    assert_eq!(prompt["window"], 8192);
    lacks(&prompt["tools"], "oldText");
    for (config, said) in [
        (
            "{ agents: {}, auth: {} }",
            "`auth`: unknown key `auth`. Valid: listen",
        ),
        (r#"{"limits": {"rounds": 1.5}}"#, "expected a whole number"),
        (
            r#"{"limits": {"rounds": 1, "Rounds": 2}}"#,
            "`limits.rounds`: this key is given twice",
        ),
        (
            r#"{"hooks": [{"on": "message", "command": "sh -c x"}]}"#,
            "expected a list",
        ),
        (
            r#"{"agents": {"main": {"denyTools": ["teleport"]}}}"#,
            "no such tool. There are: read",
        ),
        (
            r#"{"agents": {"main": {"model": "elsewhere/m"}}}"#,
            "no provider `elsewhere`. Add",
        ),
        (
            r#"{"skills": {"entries": {"box-helth": {}}}}"#,
            "skills.entries.box-helth has no effect, since no skill has that name. Did you mean `box-health`?",
        ),
    ] {
        home.write("config.json", config);
        has(home.cli(&["skills"]).err, said);
    }
}

#[test]
fn cron_takes_what_crontab_does() {
    use peacrab::jobs::cron::Cron;
    let times = |expression: &str| {
        let cron = Cron::parse(expression).unwrap();
        std::iter::successors(Some(clock::EARLIEST_PLAUSIBLE), |&at| {
            cron.next(at, &jiff::tz::TimeZone::UTC)
        })
        .take(9)
        .collect::<Vec<_>>()
    };
    for (written, plain) in [
        ("@midnight", "0 0 * * *"),
        ("@annually", "0 0 1 1 *"),
        ("*/60 * * * *", "0 * * * *"),
        ("0 */24 * * *", "0 0 * * *"),
        ("0 0 * * sun-sun", "0 0 * * 0"),
        ("0 0 * * fri-0", "0 0 * * 0,5,6"),
        ("0 0 * March Tuesday", "0 0 * 3 2"),
    ] {
        assert_eq!(times(written), times(plain), "{written}");
    }
    assert!(
        ["*/90 * * * *", "@reboot"]
            .iter()
            .all(|expression| Cron::parse(expression).is_err())
    );
}

#[test]
fn markup_without_a_task_is_no_work_for_the_heartbeat() {
    use peacrab::front::schedule::has_tasks;
    let markup = "---\ntitle: Beat\n---\nTasks\n=====\n```markdown\n# none\n```\n1.\n- [ ]\n- [x] done\n<br>\n<!-- a\nb -->\n> ";
    assert!(!has_tasks(markup));
    for task in [
        "- [ ] Water the plants",
        "1. 浇花",
        "Check the disk",
        "<https://example.org>",
        "```\ndf\n```",
        "- Call\n---",
    ] {
        assert!(has_tasks(&format!("{markup}\n\n{task}")), "{task}");
    }
}
