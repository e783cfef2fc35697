//! Fuzz targets for the parsers that we wrote. Each takes any bytes, and panics if an invariant breaks.
//! The seeds and findings of each are in `corpus/<name>/`.

#[path = "targets/chats.rs"]
mod chats;
#[cfg(feature = "import")]
#[path = "targets/import.rs"]
mod import;
#[cfg(all(feature = "mcp", feature = "openai-api"))]
#[path = "targets/mcp.rs"]
mod mcp;
#[cfg(feature = "proxy")]
#[path = "targets/proxy.rs"]
mod proxy;
#[path = "targets/stored.rs"]
mod stored;
#[cfg(any(feature = "jobs", feature = "recall"))]
#[path = "targets/times.rs"]
mod times;
#[cfg(feature = "webhooks")]
#[path = "targets/webhooks.rs"]
mod webhooks;

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use peacrab::agent::filter::Filter;
use peacrab::agent::model::failure::Sent;
use peacrab::agent::model::wire::{self, Piece};
use peacrab::agent::transcript::entry::{Compaction, CompactionDetails, Entry};
use peacrab::agent::transcript::history::History;
use peacrab::agent::transcript::view::{Audience, view};
use peacrab::agent::transcript::{Transcript, cut};
use peacrab::base::address::SessionKey;
use peacrab::base::hash::{Digest, fingerprint};
use peacrab::base::message::{Block, Message, Turn};
use peacrab::base::records::{self, Appender, Backwards};
use peacrab::config::{Config, Quirks};
use peacrab::http::framing;
use serde_json::Value;

#[allow(clippy::type_complexity, reason = "a name and a function")]
pub const TARGETS: &[(&str, fn(&[u8]))] = &[
    ("framing", framing),
    ("sse", sse),
    #[cfg(feature = "proxy")]
    ("proxy", proxy::head),
    ("wire", wire),
    ("silent", silent),
    #[cfg(feature = "text-calls")]
    ("written", written),
    #[cfg(feature = "guided")]
    ("action", action),
    ("front_matter", front_matter),
    ("lenient", lenient),
    ("config", config),
    ("records", records),
    ("transcript", transcript),
    #[cfg(feature = "fetch")]
    ("html", html),
    #[cfg(feature = "jobs")]
    ("cron", cron),
    #[cfg(feature = "recall")]
    ("recall", recall),
    #[cfg(feature = "channels")]
    ("markup", markup),
    #[cfg(feature = "telegram")]
    ("telegram", chats::telegram),
    #[cfg(feature = "matrix")]
    ("matrix", chats::matrix),
    #[cfg(feature = "discord")]
    ("discord", chats::discord),
    #[cfg(feature = "feishu")]
    ("feishu", chats::feishu),
    #[cfg(feature = "feishu")]
    ("feishu_frame", chats::feishu_frame),
    #[cfg(feature = "bridges")]
    ("bridge", chats::bridge),
    #[cfg(feature = "webhooks")]
    ("proof", webhooks::proof),
    #[cfg(all(feature = "mcp", feature = "openai-api"))]
    ("mcp_events", mcp::mcp_events),
    #[cfg(all(feature = "mcp", feature = "openai-api"))]
    ("mcp_schema", mcp::mcp_schema),
    #[cfg(feature = "jobs")]
    ("wording", times::wording),
    #[cfg(feature = "jobs")]
    ("jobs", times::jobs),
    #[cfg(feature = "recall")]
    ("days", times::days),
    #[cfg(feature = "events")]
    ("record", stored::record),
    #[cfg(feature = "undo")]
    ("undo_log", stored::undo_log),
    #[cfg(feature = "usage")]
    ("usage", stored::usage),
    #[cfg(feature = "backup")]
    ("tar", stored::tar),
    #[cfg(feature = "import")]
    ("openclaw_events", import::openclaw_events),
    #[cfg(feature = "import")]
    ("dotenv", import::dotenv),
];

/// A number from 1 to `most` that the input decides, so that seeds stay plain files and findings replay.
fn pick(data: &[u8], most: usize) -> usize {
    1 + (fingerprint(data) >> 32) as usize % most
}

fn file_with(data: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(data).expect("room for a temporary file");
    file
}

/// Any query can be put to any lines, and a word that was said is found whatever stands around it.
#[cfg(feature = "recall")]
pub fn recall(data: &[u8]) {
    use crate::ext::recall::Recall;
    let text = String::from_utf8_lossy(data);
    let (query, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let word = ["ox", "roof", "xylophones", "жираф", "花生"][pick(data, 5) - 1];
    let said = format!("{query} {} {query}", word.to_uppercase());
    let identity = serde_json::json!({"type": "custom", "customType": "peacrab.session", "data": {"key": "agent:main:a", "format": 2}});
    let message = format!(
        r#"{{"type":"message","message":{{"role":"user","content":{}}}}}"#,
        Value::from(format!("x{said}"))
    );
    let home = tempfile::tempdir().expect("a temporary folder");
    let folder = home.path().join("agents/main/sessions");
    let stored = std::fs::create_dir_all(&folder).and_then(|()| {
        std::fs::write(
            folder.join("a.jsonl"),
            format!("{identity}\n{message}\n{rest}"),
        )
    });
    stored.expect("room for a temporary file");
    let hits = |query: &str| {
        let (zone, cancel) = (Config::default().zone().clone(), Default::default());
        Recall::new(query, &zone, &cancel).map_or(0, |mut recall| {
            recall.read_conversations(home.path(), "main", &|_, _| true);
            recall.finish(50, pick(data, 300)).hits.len()
        })
    };
    hits(query);
    assert!(hits(word) > 0, "{word} was not found");
}

/// What is let in is bounded, announces no body to tiny_http, and does not depend on packet sizes.
pub fn framing(data: &[u8]) {
    const LIMIT: usize = 512;
    fn requests(mut source: impl BufRead) -> Vec<String> {
        let mut read = || -> peacrab::base::error::Result<String> {
            let head = framing::read_head(&mut source)?;
            let mut reserved = 0;
            let body = framing::read_body(&mut source, head.length, LIMIT, &mut |bytes| {
                reserved = bytes;
                Ok(())
            })?;
            assert!(reserved <= LIMIT && body.len() == reserved);
            assert!(head.length.is_none_or(|length| length == body.len() as u64));
            for line in head.forwarded.split_terminator("\r\n") {
                assert!(!line.is_empty() && line.is_ascii() && !line.contains(['\r', '\n', '\0']));
                let name = line.split(':').next().unwrap_or(line).trim();
                let kept_back = ["content-length", "transfer-encoding", "connection"];
                assert!(!kept_back.contains(&name.to_ascii_lowercase().as_str()));
            }
            Ok(format!("{head:?} {body:?}"))
        };
        std::iter::from_fn(|| read().ok()).collect()
    }
    assert_eq!(
        requests(data),
        requests(BufReader::with_capacity(pick(data, 7), data))
    );
}

/// Any split gives the same events, and they survive being written and read again.
pub fn sse(data: &[u8]) {
    fn events(data: &[u8], size: usize) -> Vec<String> {
        let mut decoder = peacrab::base::sse::EventReader::default();
        let pushed = data
            .chunks(size)
            .flat_map(|chunk| decoder.push(chunk).expect("a short input"));
        let mut events: Vec<String> = pushed.collect();
        events.extend(decoder.finish());
        events
    }
    let whole = events(data, usize::MAX);
    assert_eq!(whole, events(data, pick(data, 7)));
    let written = whole
        .iter()
        .map(|event| format!("data: {}\r\n\r\n", event.replace('\n', "\r\ndata: ")));
    assert_eq!(
        whole,
        events(written.collect::<String>().as_bytes(), usize::MAX)
    );
}

/// In each format, any split gives the same reply, whose calls every provider would take back.
pub fn wire(data: &[u8]) {
    // Leading space is dropped only when it arrives by itself. No server sends any before `data:`.
    let data = data.trim_ascii_start();
    let decode = |api, size| {
        let shown = RefCell::new((String::new(), String::new()));
        let progress = |pieces: Vec<Piece>| {
            for piece in pieces {
                match piece {
                    Piece::Text(text) => shown.borrow_mut().0 += &text,
                    Piece::Reasoning(text) => shown.borrow_mut().1 += &text,
                }
            }
        };
        let mut decoder = wire::Decoder::new(api, Sent::default());
        let pushed = data
            .chunks(size)
            .try_for_each(|chunk| decoder.push(chunk, &progress));
        let outcome = pushed
            .and_then(|()| decoder.finish(&progress))
            .map(|reply| {
                let mut ids = HashSet::new();
                for call in &reply.calls {
                    assert!(
                        (1..=64).contains(&call.id.len()) && ids.insert(&call.id),
                        "{call:?}"
                    );
                    assert!(
                        (1..=64).contains(&call.name.len()) && call.arguments.is_object(),
                        "{call:?}"
                    );
                }
                // A missing id is replaced by a random one, so ids are not compared.
                let calls: Vec<_> = reply
                    .calls
                    .iter()
                    .map(|c| (&c.name, &c.arguments, c.broken))
                    .collect();
                format!("{:?}", (calls, &reply.thinking, reply.finish, reply.usage))
            });
        (
            outcome.map_err(|failure| (failure.class, failure.message)),
            shown.take(),
        )
    };
    for api in wire::all() {
        assert_eq!(
            decode(api, usize::MAX),
            decode(api, pick(data, 40)),
            "{}",
            api.name
        );
    }
}

/// Any split gives the same result; nothing is invented; ordinary text passes; a last token does not.
pub fn silent(data: &[u8]) {
    let message = String::from_utf8_lossy(data);
    let chars: Vec<char> = message.chars().collect();
    let filter = |size, finds_calls| {
        let mut filter = if finds_calls {
            Filter::with_tools(vec!["read".into(), "exec".into()])
        } else {
            Filter::default()
        };
        let mut shown = String::new();
        let mut show = |filter: &mut Filter| {
            if std::mem::take(&mut filter.withdrawn) {
                shown.clear();
            }
            shown += &std::mem::take(&mut filter.text);
        };
        for piece in chars.chunks(size) {
            filter.push(&String::from_iter(piece));
            show(&mut filter);
        }
        let calls: Vec<_> = filter
            .finish()
            .into_iter()
            .map(|call| (call.name, call.arguments))
            .collect();
        show(&mut filter);
        (
            shown,
            filter.reasoning,
            filter.silenced,
            calls,
            filter.bad_reply,
        )
    };
    for finds_calls in [false, true] {
        let whole = filter(usize::MAX, finds_calls);
        assert_eq!(whole, filter(pick(data, 7), finds_calls));
        let (shown, _, silenced, calls, bad_reply) = whole;
        assert!(finds_calls || (calls.is_empty() && bad_reply.is_none()));
        let mut source = message.chars();
        assert!(
            shown.chars().all(|c| source.any(|original| original == c)),
            "invented text in {shown:?}"
        );
        let has_mark = message.contains(['<', '[', '{', '(']) || message.contains("to=");
        let capitals = message.to_ascii_uppercase();
        if !has_mark && !capitals.contains("NO_REPLY") && !capitals.contains("HEARTBEAT_OK") {
            assert_eq!((shown.as_str(), silenced), (message.trim(), false));
        }
        if let Some(before) = message.trim_end().strip_suffix("\nNO_REPLY")
            && !has_mark
            && !before.contains(['`', '~'])
        {
            assert_eq!((shown.as_str(), silenced), (before.trim(), true));
        }
    }
}

/// Calls are bounded and have objects for arguments. In a code fence the same text is only text,
/// and as an argument it comes back as it went in.
#[cfg(feature = "text-calls")]
pub fn written(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let read = |message: &str| {
        let mut filter = Filter::with_tools(vec!["read".into(), "exec".into()]);
        filter.push(message);
        (filter.finish(), filter.text, filter.bad_reply)
    };
    for message in [text.to_string(), format!("<tool_call>{text}")] {
        let (calls, _, bad_reply) = read(&message);
        assert!(calls.len() <= peacrab::limits::CALLS_PER_REPLY);
        assert!(calls.is_empty() || bad_reply.is_none());
        assert!(calls.iter().all(|call| call.arguments.is_object()));
    }
    if !text.contains("````") {
        let fenced = format!("````\n{text}\n````");
        let (calls, shown, bad_reply) = read(&fenced);
        assert_eq!((calls.len(), shown, bad_reply), (0, fenced, None));
    }
    let python = format!("<tool_call>read(path={})", Value::from(&*text));
    let xml = format!("<function=read><parameter=path>\n{text}\n</parameter></function>");
    for message in [Some(python), (!text.contains("parameter")).then_some(xml)] {
        let Some(message) = message else { continue };
        let call = read(&message).0.pop().expect("a call");
        assert_eq!(call.unmasked.unwrap_or(call.arguments)["path"], *text);
    }
}

/// Any split reads the same, and any text comes back whole from a reply and from a field.
#[cfg(feature = "guided")]
pub fn action(data: &[u8]) {
    let read = |reply: &str, size| {
        let mut reader = crate::ext::guided::reader::ActionReader::default();
        let chars: Vec<char> = reply.chars().collect();
        let pieces = chars.chunks(size).map(String::from_iter);
        let shown: String = pieces.map(|piece| reader.push(&piece)).collect();
        let (rest, call) = reader.finish();
        let call = call.map(|call| {
            (
                call.name,
                call.unmasked.unwrap_or(call.arguments),
                call.then,
            )
        });
        (shown + &rest, call)
    };
    let text = String::from_utf8_lossy(data);
    assert_eq!(read(&text, usize::MAX), read(&text, pick(data, 7)));

    let quoted = Value::from(&*text);
    let speech = format!(r#"{{"action":"answer","text":{quoted}}}"#);
    assert_eq!(read(&speech, pick(data, 7)), (text.to_string(), None));
    let shell = format!(r#"{{"action":"shell","command":{quoted},"then":"read"}}"#);
    let (shown, call) = read(&shell, pick(data, 7));
    let (tool, arguments, then) = call.expect("a call");
    assert_eq!((shown.as_str(), tool.as_str()), ("", "exec"));
    assert_eq!(
        (&arguments["command"], then.as_deref()),
        (&quoted, Some("read"))
    );
}

/// The body is the file's end, and any line of text comes back from quotes as it went in.
pub fn front_matter(data: &[u8]) {
    use peacrab::agent::workspace::front_matter::parse;
    let file = peacrab::base::text::decode(data).text;
    if let Ok((fields, body)) = parse(&file) {
        assert!(file.trim_end().ends_with(body));
        assert!(
            fields
                .iter()
                .all(|(key, value)| key == "metadata" || value.is_string())
        );
    }
    let line = file.replace(char::is_control, " ");
    let quoted = Value::from(line.as_str());
    let file = format!("---\ndescription: {quoted}\nmetadata: {{\"a\": [{quoted},],}}\n---\nbody");
    let (fields, body) = parse(&file).expect("quoted text is valid");
    assert_eq!(
        (&fields["description"], &fields["metadata"]["a"][0], body),
        (&quoted, &quoted, "body")
    );
}

/// Strict JSON means what it did, also among comments; and lines keep their numbers.
pub fn lenient(data: &[u8]) {
    let source = String::from_utf8_lossy(data);
    let Ok(strict) =
        peacrab::config::jsonc::to_strict::<std::convert::Infallible>(&source, |string, _| {
            Ok(string.to_owned())
        });
    assert_eq!(
        strict.json.matches('\n').count(),
        source.matches('\n').count()
    );
    assert!(strict.keys.is_sorted_by_key(|key| (key.line, key.column)));
    match serde_json::from_str::<Value>(&source) {
        Ok(value) => {
            let loose = format!("/* \" */ {source} // ]\n");
            assert_eq!(
                peacrab::config::jsonc::parse::<Value>(&loose).ok(),
                Some(value)
            );
        }
        Err(cause) => drop(peacrab::config::jsonc::key_before(
            data,
            cause.line(),
            cause.column(),
        )),
    }
}

/// A config is refused with the file's name, or else is usable and keeps the home from the model.
pub fn config(data: &[u8]) {
    let source = peacrab::base::text::decode(data).text;
    // A zone's name is read as a path, and a fuzzer must not open files at random.
    if source.contains("timeZone") || source.contains("\\u00") {
        return;
    }
    let home = Path::new("/nonexistent/peacrab");
    match Config::parse(&source, home) {
        Err(error) => assert!(error.message.contains("config.json"), "{error}"),
        Ok(config) => {
            assert!(config.agent("main").is_ok() && config.limits.model_calls > 0);
            for agent in config.agents.values() {
                assert!(!home.starts_with(&agent.workspace));
                assert!(
                    agent
                        .model
                        .iter()
                        .chain(&agent.fallbacks)
                        .all(|name| config.model(name).is_ok())
                );
            }
        }
    }
}

/// Both directions give the file's lines. Repair touches only the last, and leaves room for another.
pub fn records(data: &[u8]) {
    // `~` stands for a long stretch, so that lines cross the blocks in which files are read.
    let stretch = vec![b'~'; 4090];
    let data = data
        .splitn(13, |&byte| byte == b'~')
        .collect::<Vec<_>>()
        .join(&stretch[..]);
    let file = file_with(&data);
    let mut lines = Vec::new();
    let mut offset = 0;
    for line in data.split_inclusive(|&byte| byte == b'\n') {
        lines.push((offset, line.to_vec()));
        offset += line.len() as u64;
    }
    assert!(
        records::forwards(file.as_file(), 0)
            .expect("a seek")
            .flatten()
            .eq(lines.iter().cloned())
    );
    assert!(
        Backwards::new(file.as_file(), offset)
            .flatten()
            .eq(lines.into_iter().rev())
    );

    Appender::open(file.path())
        .and_then(|mut file| file.append(b"{}\n"))
        .expect("an append");
    let repaired = std::fs::read(file.path()).expect("a read");
    let whole_lines = data
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(0, |at| at + 1);
    assert!(repaired.starts_with(&data[..whole_lines]));
    assert!(repaired == b"{}\n" || repaired.ends_with(b"\n{}\n"));
}

/// Whatever is stored, the request is valid, a cut fits its room, and a restart changes nothing.
pub fn transcript(data: &[u8]) {
    let (file, key) = (file_with(data), SessionKey::new("main", "main"));
    let load = || Transcript::load(file.path().to_owned(), &key, Path::new("/workspace"));
    let Ok(mut transcript) = load() else { return }; // another session's, or a newer format
    check_view(&transcript.history, pick(data, 4));

    let room = pick(data, 1500);
    let Ok(cut) = cut::cut(&transcript.history, "run", room) else {
        return;
    };
    let first = transcript.history.items.get(cut.first_kept);
    assert!(!first.is_some_and(|item| matches!(item.message, Message::ToolResult(_))));
    if !is_chain(&std::fs::read(file.path()).expect("a read")) {
        return;
    }
    let settings = transcript.history.settings.clone();
    let details = CompactionDetails {
        outside_from: None,
        settings,
        request: cut.request,
        run_id: "run".into(),
        clip: cut.clip,
    };
    let compaction = Compaction {
        summary: "word".repeat(cut.summary_tokens),
        details,
        ..Compaction::default()
    };
    transcript
        .compact(compaction, cut.first_kept)
        .expect("an append");
    assert!(
        transcript.history.tokens() <= room,
        "{} tokens in {room}",
        transcript.history.tokens()
    );
    let reloaded = load().expect("it loaded before");
    assert_eq!(
        check_view(&transcript.history, 1),
        check_view(&reloaded.history, 1)
    );
}

/// Damage can lose entries, but only a mutation repeats an id or reorders them, and compaction relies on both.
fn is_chain(file: &[u8]) -> bool {
    let entries: Vec<Entry> = file
        .split(|&byte| byte == b'\n')
        .filter_map(records::parse)
        .collect();
    let ids: HashSet<_> = entries.iter().map(|entry| &entry.id).collect();
    let follows = |pair: &[Entry]| {
        pair[1]
            .parent_id
            .iter()
            .all(|id| *id == pair[0].id || !ids.contains(id))
    };
    ids.len() == entries.len() && entries.windows(2).all(follows)
}

/// Returns the turns, for comparing. The low bits of `variant` choose the audience.
fn check_view(history: &History, variant: usize) -> String {
    let config = Config::parse("", Path::new("/nonexistent/peacrab")).expect("the defaults");
    let model = config.model("ollama/model").expect("a well-known provider");
    let (has_tools, needs_alternation) = (variant & 1 == 1, variant & 2 == 2);
    let quirks = Quirks {
        needs_alternation,
        ..Quirks::default()
    };
    let audience = Audience {
        model: &model,
        quirks,
        prompt: &Digest::of(""),
        has_tools,
        image_exists: &|_| true,
    };
    let turns = view(history, &audience).turns;

    assert!(matches!(turns.first(), Some(Turn::User { .. })));
    let (mut ids, mut users_turn) = (HashSet::new(), true);
    for turn in &turns {
        assert!(
            !needs_alternation || users_turn == matches!(turn, Turn::User { .. }),
            "{turns:?}"
        );
        users_turn = false;
        match turn {
            Turn::User { text, .. } => assert!(!text.trim().is_empty()),
            Turn::Assistant {
                text,
                thinking,
                calls,
                ..
            } => {
                assert!(if calls.is_empty() {
                    !text.trim().is_empty()
                } else {
                    has_tools
                });
                assert!(
                    thinking
                        .iter()
                        .all(|block| matches!(block, Block::Thinking { .. }))
                );
                for exchange in calls {
                    assert!(!exchange.id.is_empty() && ids.insert(&exchange.id));
                    assert!(
                        exchange.call.arguments.is_object() && !exchange.result.trim().is_empty()
                    );
                }
                users_turn = calls.is_empty();
            }
        }
    }
    assert!(!users_turn, "the request ends with a reply");
    format!("{turns:?}")
}

/// The text stays in proportion to the page, and escaped text comes back whole.
#[cfg(feature = "fetch")]
pub fn html(data: &[u8]) {
    let to_text =
        |page: &str| crate::ext::fetch::html::to_text(page, &|link| format!("https://host/{link}"));
    let page = String::from_utf8_lossy(data);
    assert!(to_text(&page).len() <= 4 * page.len() + 8192);
    let escaped = page.replace('&', "&amp;").replace('<', "&lt;");
    assert_eq!(
        to_text(&format!("<pre>{escaped}<script>hidden</script>")),
        page.trim()
    );
}

/// The next time lies ahead, and none is skipped, also on the night that the clocks go back.
#[cfg(feature = "jobs")]
pub fn cron(data: &[u8]) {
    let Ok(cron) = crate::ext::jobs::cron::Cron::parse(&String::from_utf8_lossy(data)) else {
        return;
    };
    let config = Config::parse(
        r#"{"timeZone": "CET-1CEST,M3.5.0,M10.5.0/3"}"#,
        Path::new("/nonexistent"),
    );
    let config = config.expect("a POSIX zone");
    let zone = config.zone();
    // From the day before each of 2027's two changes.
    for day_before in [1_806_105_600_000, 1_824_854_400_000] {
        let now = day_before + pick(data, 48 * 3600) as i64 * 1000;
        if let Some(next) = cron.next(now, zone) {
            assert!(next > now && next % 60_000 == 0);
            assert_eq!(cron.next(next - 1, zone), Some(next));
        }
    }
}

/// Every part fits in a message, and its HTML has only Telegram's tags, properly nested.
#[cfg(feature = "channels")]
pub fn markup(data: &[u8]) {
    use crate::ext::channels::markup::{split, to_html};
    // `^` stands for a long stretch, so that short inputs need several parts.
    let source = String::from_utf8_lossy(data).replacen('^', &"word 😀".repeat(190), 6);
    let visible = |text: &str| text.replace(char::is_whitespace, "");
    assert_eq!(
        visible(&split(&source, false, 4000).concat()),
        visible(&source)
    );
    for part in split(&source, true, 4000) {
        assert!(part.encode_utf16().count() <= 4096 && !part.trim().is_empty());
        let (html, mut open) = (to_html(&part, "\n"), Vec::new());
        for piece in html.split('<').skip(1) {
            let (tag, text) = piece.split_once('>').expect("a tag ends");
            let name = tag.split(' ').next().unwrap_or(tag);
            match name.strip_prefix('/') {
                Some(closed) => assert_eq!(open.pop(), Some(closed), "{html}"),
                None => open.push(name),
            }
            let known = ["a", "b", "i", "s", "code", "pre", "blockquote"];
            assert!(
                known.contains(&name.trim_start_matches('/')) && !text.contains('>'),
                "{html}"
            );
        }
        assert!(open.is_empty(), "{html}");
    }
}
