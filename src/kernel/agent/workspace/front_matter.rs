//! The YAML that SKILL.md files use: mappings, lists, quoted and block text, and JSON-like flow style.
//! It is lenient where authors are careless, as with a colon in unquoted text.

use serde_json::{Map, Value};

use crate::base::text;
use crate::limits::FRONT_MATTER_DEPTH;

/// The top-level fields, with keys in lower case, and the text after the front matter.
pub fn parse(file: &str) -> Result<(Map<String, Value>, &str), String> {
    let file = file.trim_start();
    let mut lines = file.split_inclusive('\n');
    let mut length = match lines.next() {
        Some(first) if first.trim() == "---" => first.len(),
        _ => {
            return Err(
                "it has no front matter; start it with a --- line, `name:`, `description:` and ---"
                    .into(),
            );
        }
    };
    let (mut front, mut margin) = (Vec::new(), None);
    for line in lines {
        length += line.len();
        if matches!(line.trim_end(), "---" | "...")
            || (line.trim() == "---" && indent(line) <= margin.unwrap_or(0))
        {
            return Ok((fields(&front)?, file.split_at(length).1.trim()));
        }
        margin = margin.or(is_content(&line).then(|| indent(line)));
        front.push(line.trim_end());
    }
    Err("its front matter never ends; add a --- line after it".into())
}

fn fields(lines: &[&str]) -> Result<Map<String, Value>, String> {
    let mut fields = Map::new();
    for (key, lines) in entries(lines, true) {
        let key = key.to_ascii_lowercase();
        let value = match key.as_str() {
            "metadata" => value(&lines, 0)
                .map_err(|problem| format!("its metadata cannot be read: {problem}"))?,
            _ => scalar(&lines).into(),
        };
        fields.insert(key, value);
    }
    Ok(fields)
}

fn is_content(line: &&str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn first_indent(lines: &[&str]) -> usize {
    lines.iter().copied().find(is_content).map_or(0, indent)
}

/// `key: rest`. At the top level the space after the colon may be missing.
fn split_key(line: &str, top: bool) -> Option<(&str, &str)> {
    let (key, rest) = line.trim_start().split_once(':')?;
    let key = if top {
        key.trim_end()
    } else {
        key.trim_end().trim_matches(['"', '\''])
    };
    let plain = !key.is_empty()
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c));
    (plain && (top || rest.is_empty() || rest.starts_with([' ', '\t']))).then_some((key, rest))
}

/// Each key of a block mapping with its lines, of which the first is what follows the colon.
fn entries<'a>(lines: &[&'a str], top: bool) -> Vec<(&'a str, Vec<&'a str>)> {
    let level = first_indent(lines);
    let mut entries: Vec<(&str, Vec<&str>)> = Vec::new();
    for &line in lines {
        match (
            split_key(line, top).filter(|_| indent(line) <= level),
            entries.last_mut(),
        ) {
            (Some((key, rest)), _) => entries.push((key, vec![rest])),
            (None, Some((_, lines)))
                if indent(line) > level || !line.trim_start().starts_with('#') =>
            {
                lines.push(line)
            }
            _ => {}
        }
    }
    entries
}

fn value(lines: &[&str], depth: usize) -> Result<Value, String> {
    if depth > FRONT_MATTER_DEPTH {
        return Err("it is nested too deeply".into());
    }
    let Some(first) = lines.iter().copied().find(is_content) else {
        return Ok(Value::Null);
    };
    let below_key = !is_content(&lines[0]);
    let start = first.trim_start();
    if start.starts_with(['{', '[']) {
        flow(&mut lines.join("\n").as_str(), depth)
    } else if below_key && (start.starts_with("- ") || start == "-") {
        list(lines, depth)
    } else if below_key && split_key(first, false).is_some() {
        let fields = entries(lines, false).into_iter();
        fields
            .map(|(key, lines)| Ok((key.to_owned(), value(&lines, depth + 1)?)))
            .collect()
    } else {
        // JSON inside quotes or block text is how some authors satisfy a strict YAML parser.
        let text = scalar(lines);
        Ok(text
            .starts_with('{')
            .then(|| flow(&mut text.as_str(), depth).ok())
            .flatten()
            .unwrap_or(text.into()))
    }
}

fn list(lines: &[&str], depth: usize) -> Result<Value, String> {
    let level = first_indent(lines);
    let mut items: Vec<Vec<String>> = Vec::new();
    for line in lines {
        if indent(line) == level && line.trim_start().starts_with('-') {
            items.push(vec![String::new(), line.replacen('-', " ", 1)]);
        } else if let Some(item) = items.last_mut() {
            item.push(line.to_string());
        }
    }
    items
        .iter()
        .map(|item| {
            value(
                &item.iter().map(String::as_str).collect::<Vec<_>>(),
                depth + 1,
            )
        })
        .collect()
}

/// Text in any of YAML's styles, on one line: no field that we use needs its line breaks.
fn scalar(lines: &[&str]) -> String {
    let marker = lines
        .first()
        .map_or("", |line| without_comment(line).trim());
    let is_block = marker.starts_with(['|', '>']) && marker.len() <= 3;
    let folded = |lines: &[&str]| {
        lines
            .iter()
            .map(|l| l.trim())
            .filter(|l| !l.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    if is_block {
        return folded(&lines[1..]);
    }
    let whole = folded(lines);
    let mut rest = whole.as_str();
    match quoted(&mut rest) {
        Some(text) if without_comment(rest).trim().is_empty() => text,
        _ => folded(
            &lines
                .iter()
                .map(|line| without_comment(line))
                .collect::<Vec<_>>(),
        ),
    }
}

/// Stricter than YAML about what a comment is, so that `posts to #general` keeps its end.
fn without_comment(line: &str) -> &str {
    line.split_once(" # ").map_or(line, |(before, _)| before)
}

/// Takes a quoted string from the start of `rest`.
fn quoted(rest: &mut &str) -> Option<String> {
    let mut chars = rest.chars();
    let quote = chars.next().filter(|&c| c == '"' || c == '\'')?;
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\'' if quote == '\'' && chars.as_str().starts_with('\'') => text.extend(chars.next()),
            c if c == quote => break,
            '\\' if quote == '"' => text.push(match chars.next()? {
                'n' | 't' | 'r' => ' ',
                'u' => {
                    let code =
                        u32::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16).ok();
                    code.and_then(char::from_u32)
                        .unwrap_or(char::REPLACEMENT_CHARACTER)
                }
                other => other,
            }),
            c => text.push(c),
        }
    }
    *rest = chars.as_str();
    Some(text)
}

fn skip_blank(rest: &mut &str) {
    *rest = rest.trim_start();
    while rest.starts_with('#') || rest.starts_with("//") {
        *rest = rest.trim_start_matches(|c| c != '\n').trim_start();
    }
}

fn take(rest: &mut &str, wanted: char) -> bool {
    skip_blank(rest);
    rest.strip_prefix(wanted)
        .map(|after| *rest = after)
        .is_some()
}

fn flow_text(rest: &mut &str, ends: &[char]) -> Result<String, String> {
    skip_blank(rest);
    if rest.starts_with(['"', '\'']) {
        return quoted(rest).ok_or("a quote is never closed".into());
    }
    let (word, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    *rest = after;
    if word.contains(['“', '”']) {
        return Err("it has curly quotes; use plain ones".into());
    }
    Ok(without_comment(word).trim().to_owned())
}

/// Takes a value in flow style, of which JSON with trailing commas is a part.
fn flow(rest: &mut &str, depth: usize) -> Result<Value, String> {
    let close = match () {
        _ if depth > FRONT_MATTER_DEPTH => return Err("it is nested too deeply".into()),
        _ if take(rest, '{') => '}',
        _ if take(rest, '[') => ']',
        _ => return flow_text(rest, &[',', '}', ']', '\n']).map(Value::from),
    };
    let (mut fields, mut items) = (Map::new(), Vec::new());
    while !take(rest, close) {
        if close == '}' {
            let key = flow_text(rest, &[':', ',', '}', '\n'])?;
            fields.insert(
                key,
                if take(rest, ':') {
                    flow(rest, depth + 1)?
                } else {
                    Value::Null
                },
            );
        } else {
            items.push(flow(rest, depth + 1)?);
        }
        if !take(rest, ',') && !rest.starts_with(close) {
            return Err(format!(
                "expected `,` or `{close}` before `{}`",
                text::preview(rest, 20)
            ));
        }
    }
    Ok(if close == '}' {
        fields.into()
    } else {
        items.into()
    })
}
