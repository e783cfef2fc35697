//! Files of the home, as damage or an editor may leave them, and the archive that holds them.

/// Pages of any size add up to the whole record, and any cursor is refused or gives a part of it.
/// Mending only ever takes an end off, and only one that has a hole.
#[cfg(feature = "events")]
pub fn record(data: &[u8]) {
    use peacrab::agent::transcript::{mend, paths};
    use peacrab::base::SessionKey;

    use super::pick;
    use crate::ext::events::record;
    let (home, key) = (
        tempfile::tempdir().expect("a temporary folder"),
        SessionKey::new("main", "main"),
    );
    let live = paths::path_of(home.path(), &key);
    // `|` stands for a `/new`.
    let mut parts = data.rsplitn(3, |&byte| byte == b'|');
    let files = [
        live.clone(),
        live.with_extension("2-a.jsonl"),
        live.with_extension("1-a.jsonl"),
    ];
    let stored = std::fs::create_dir_all(live.parent().expect("a folder")).and_then(|()| {
        files
            .iter()
            .zip(&mut parts)
            .try_for_each(|(path, part)| std::fs::write(path, part))
    });
    stored.expect("room for a temporary file");
    let page = |cursor: Option<&str>, limit| record::page(home.path(), &key, cursor, limit);
    let whole = page(None, usize::MAX).expect("a page");
    assert!(
        whole
            .items
            .iter()
            .all(|item| item["type"].is_string() && item["id"].is_string())
    );
    let (mut items, mut cursor) = (Vec::new(), None);
    loop {
        let earlier = page(cursor.as_deref(), pick(data, 4)).expect("our own cursor");
        assert!(earlier.next.is_none() || earlier.next != cursor);
        items.splice(..0, earlier.items);
        cursor = earlier.next;
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(items, whole.items);
    let inside = format!(
        "{}_{}",
        whole.file.expect("a live file"),
        pick(data, data.len() + 9)
    );
    for cursor in [&inside, &*String::from_utf8_lossy(data)] {
        let part = page(Some(cursor), usize::MAX).unwrap_or_default();
        assert!(part.items.len() <= whole.items.len() + 1);
    }

    let before = std::fs::read(&live).expect("a read");
    mend::cut_at_hole(&live, "run").expect("a cut");
    let after = std::fs::read(&live).expect("a read");
    let dropped = before.strip_prefix(&after[..]).expect("only an end");
    let first_dropped = dropped.split(|&byte| byte == b'\n').next();
    assert!(dropped.is_empty() || first_dropped.is_some_and(|line| line.contains(&0)));
}

/// A mark is found again, and changes nothing that was whole.
#[cfg(feature = "undo")]
pub fn undo_log(data: &[u8]) {
    use crate::ext::undo::log;
    let file = super::file_with(&[data, b"\n"].concat());
    let read = || {
        let entries = log::entries(file.path()).expect("a read");
        let changes = entries
            .iter()
            .filter(|entry| !matches!(entry, log::LogEntry::UndoneBy(_)));
        let changes =
            Vec::from_iter(changes.map(|entry| serde_json::to_string(entry).expect("JSON")));
        (
            log::authorship(file.path()).map(|whose| whose.run_id),
            changes,
        )
    };
    let before = read();
    log::mark_undone_by(file.path(), "1-a").expect("an append");
    assert_eq!(log::undone_by(file.path()).as_deref(), Some("1-a"));
    assert_eq!(read(), before);
}

/// Whatever the file holds, each call is counted once, and no other row is changed.
#[cfg(feature = "usage")]
pub fn usage(data: &[u8]) {
    use crate::ext::usage::store::{RowKey, UsageRow, UsageStore};
    use peacrab::base::message::Usage;
    use peacrab::extension::State;
    const DAY: &str = "2027-01-12";
    let home = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(home.path().join("usage.jsonl"), data).expect("room for a temporary file");
    // The last line is repaired when a row is added, so one is added first.
    let usage = Usage {
        input: u32::MAX,
        ..Usage::default()
    };
    let key = |model: &str| RowKey {
        model: Some(model.into()),
        ..RowKey::default()
    };
    let unique = peacrab::base::hash::Digest::of(data).hex(8);
    UsageStore::new(home.path()).add(DAY, key(&unique), &usage, false);
    let read = || {
        let is_ours = |row: &UsageRow| row.day == DAY && row.key == key("a/m");
        let (ours, others): (Vec<_>, Vec<_>) = UsageStore::new(home.path())
            .read(DAY)
            .into_iter()
            .partition(is_ours);
        let calls: u128 = ours.iter().map(|row| u128::from(row.calls)).sum();
        (calls, serde_json::to_string(&others).expect("JSON"))
    };
    let (calls, others) = read();
    let store = UsageStore::new(home.path());
    (0..2).for_each(|_| store.add(DAY, key("a/m"), &usage, false));
    assert_eq!(read(), (calls + 2, others));
}

/// A reader of GNU's form gets back each name, link and content, whatever their lengths and bytes.
#[cfg(feature = "backup")]
pub fn tar(data: &[u8]) {
    use std::os::unix::ffi::OsStrExt;
    let texts = Vec::from_iter(data.split(|&byte| byte == 0).take(2));
    let (name, target) = (texts[0], texts[texts.len() - 1]);
    let path = |bytes| std::path::Path::new(std::ffi::OsStr::from_bytes(bytes));
    let stats = super::file_with(data).as_file().metadata().expect("a file");
    let mut archive = Vec::new();
    let mut tar = crate::ext::backup::tar::Tar::new(&mut archive);
    let written = tar
        .link(path(name), path(target), &stats)
        .and_then(|()| tar.file(path(target), &mut &*data, &stats))
        .and_then(|_| tar.folder(path(name), &stats))
        .and_then(|()| tar.finish());
    written.expect("memory takes any write");

    let text = |field: &[u8]| {
        field
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default()
            .to_vec()
    };
    let octal =
        |field| usize::from_str_radix(&String::from_utf8_lossy(&text(field)), 8).expect("a number");
    let (mut rest, mut entries, mut long) = (&archive[..], Vec::new(), [None, None]);
    while rest != [0; 1024] {
        let (head, after) = rest.split_at(512);
        let summed = head[..148].iter().chain(&[b' '; 8]).chain(&head[156..]);
        assert_eq!(
            octal(&head[148..156]),
            summed.map(|&byte| usize::from(byte)).sum::<usize>()
        );
        let content = &after[..octal(&head[124..136])];
        rest = &after[content.len().next_multiple_of(512)..];
        match head[156] {
            b'L' => long[0] = Some(text(content)),
            b'K' => long[1] = Some(text(content)),
            kind => {
                let [name, target] = std::mem::take(&mut long);
                let (name, target) = (
                    name.unwrap_or(text(&head[..100])),
                    target.unwrap_or(text(&head[157..257])),
                );
                entries.push((kind, [name, target, content.to_vec()]));
            }
        }
    }
    let wanted: [(u8, [&[u8]; 3]); 3] = [
        (b'2', [name, target, b""]),
        (b'0', [target, b"", data]),
        (b'5', [name, b"", b""]),
    ];
    assert_eq!(
        entries,
        wanted.map(|(kind, texts)| (kind, texts.map(<[u8]>::to_vec)))
    );
}
