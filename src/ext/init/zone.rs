//! The step that sets `timeZone`.

use std::fs;
use std::path::Path;

use peacrab::base::{Result, clock, invalid, text};
use peacrab::cli::eprint_line;
use peacrab::config::{Config, listed_zone};

use super::questions::{ask, is_skip};
use crate::ext::settings::Draft;

pub fn choose(home: &Path) -> Result<()> {
    let config = Config::load(home)?;
    let present = config.time_zone.clone().unwrap_or("this machine's".into());
    let now = clock::readable(clock::now(), config.zone());
    let answer = ask(&format!(
        "\nYour time zone, such as Oslo or America/Chicago? [{present}: {now}]"
    ))?;
    if answer.is_empty() || is_skip(&answer) {
        return Ok(());
    }
    let name = named(&answer)?;
    let mut draft = Draft::open(home)?;
    draft.set("timeZone", &name.as_str().into())?;
    let now = clock::readable(clock::now(), draft.config()?.zone());
    draft.save()?;
    eprint_line(&format!("✓ {name}, where it is {now}."));
    Ok(())
}

/// A zone by its name or its city, in any letter case.
fn named(typed: &str) -> Result<String> {
    let table = fs::read_to_string("/usr/share/zoneinfo/zone.tab").unwrap_or_default();
    let zones = table.lines().filter_map(|line| line.split('\t').nth(2));
    let zones: Vec<_> = zones
        .filter(|zone| zone.contains('/'))
        .chain(["UTC"])
        .collect();
    let city = |zone: &'_ str| zone.rsplit('/').next().unwrap_or("").to_owned();
    let wanted = typed.replace(' ', "_");
    let is_it = |zone: &&&str| {
        zone.eq_ignore_ascii_case(&wanted) || city(zone).eq_ignore_ascii_case(&wanted)
    };
    // POSIX reads UTC+1 as an hour behind, which nobody who types that means.
    let is_name = typed.contains(['/', ',']) && listed_zone(typed).is_some();
    let found = zones
        .iter()
        .find(is_it)
        .copied()
        .or(is_name.then_some(typed));
    found.map(str::to_owned).ok_or_else(|| {
        let cities: Vec<_> = zones.iter().map(|zone| city(zone)).collect();
        let guess = text::suggestion(&wanted, cities.iter().map(String::as_str));
        invalid(format!("This machine has no zone of that name.{guess} Give the largest city that has your time."))
    })
}
