//! Finding the time zone.

use std::path::Path;

use jiff::tz::TimeZone;

use crate::base::variable;

/// Reads the one file that is needed. jiff's database would list and keep all of the system's zones.
pub(crate) fn named_zone(name: &str) -> Option<TimeZone> {
    let name = name.trim();
    let folder = variable("TZDIR").unwrap_or_else(|| "/usr/share/zoneinfo".into());
    let file = std::fs::read(Path::new(&folder).join(name)).ok();
    let utc = name.eq_ignore_ascii_case("UTC").then_some(TimeZone::UTC);
    utc.or_else(|| TimeZone::tzif(name, &file?).ok())
        .or_else(|| TimeZone::posix(name).ok())
}

/// For a name that may be a model's, and so must not be a path.
pub fn listed_zone(name: &str) -> Option<TimeZone> {
    named_zone(Some(name.trim()).filter(|name| !name.starts_with('/') && !name.contains(".."))?)
}

pub(crate) fn system_zone() -> TimeZone {
    // OpenWrt has no zone files, and keeps a POSIX string in /etc/TZ.
    let from_variable = variable("TZ").and_then(|name| named_zone(name.trim_start_matches(':')));
    let from_files = || {
        named_zone("/etc/localtime")
            .or_else(|| named_zone(&std::fs::read_to_string("/etc/TZ").ok()?))
    };
    from_variable.or_else(from_files).unwrap_or(TimeZone::UTC)
}

/// Such as `Europe/Oslo`. `None` for a zone that is known only by its rules.
pub fn zone_name(zone: &TimeZone) -> Option<String> {
    let name = zone.iana_name()?;
    if !name.starts_with('/') {
        return Some(name.to_owned());
    }
    let file = std::fs::read_link(name).ok()?;
    Some(file.to_str()?.split_once("zoneinfo/")?.1.to_owned())
}
