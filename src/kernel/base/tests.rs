//! Durations, addresses and files of records.

use std::fs;

use super::records::Appender;
use super::{clock, net};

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
fn the_address_rule() {
    let private = "0.0.0.0 10.1.2.3 127.0.0.9 169.254.1.1 172.31.0.1 192.168.1.1 100.64.0.1 224.0.0.1 255.255.255.255 \
        :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:c0a8:101::1";
    let public = "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1";
    for (addresses, expected) in [(private, false), (public, true)] {
        addresses.split(' ').for_each(|address| {
            assert_eq!(
                net::is_public(address.parse().unwrap()),
                expected,
                "{address}"
            )
        });
    }
}

#[test]
fn a_last_record_cut_at_any_byte_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let (path, first, last) = (folder.path().join("f"), "{\"a\":1}\n", "{\"b\":\"語\"}\n");
    for (cut, padding) in (0..=last.len()).flat_map(|cut| [(cut, 0), (cut, 40_000)]) {
        fs::write(
            &path,
            [first.as_bytes(), &last.as_bytes()[..cut], &vec![0; padding]].concat(),
        )
        .unwrap();
        Appender::open(&path).unwrap().append(b"{}\n").unwrap();
        assert_eq!(
            fs::read_to_string(&path).unwrap(),
            format!(
                "{first}{}{{}}\n",
                if cut + 1 >= last.len() { last } else { "" }
            )
        );
    }
}
