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
