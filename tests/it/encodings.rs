//! Files as people save them.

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
fn a_config_with_typos_that_mean_one_thing_is_read() {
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
