//! Markdown to the few HTML tags that chats show. The source is split first, so that each part has balanced tags by itself.

use peacrab::base::text;

/// Room to close a code block at a part's end and to open it again at the next one's start.
const FENCES: usize = 100;

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The marks with which `line` opens a code block.
fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line
        .chars()
        .next()
        .filter(|mark| matches!(mark, '`' | '~'))?;
    let (marks, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    ((3..=20).contains(&marks.len()) && !rest.contains('`') && rest.len() <= 40).then_some(marks)
}

/// A single line of text, or a whole code block with its opening line and that line's marks.
type Block<'a> = (Option<(&'a str, &'a str)>, Vec<&'a str>);

fn blocks(source: &str, is_markdown: bool) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut lines = source.split_inclusive('\n');
    while let Some(line) = lines.next() {
        blocks.push(match fence(line).filter(|_| is_markdown) {
            Some(marks) => {
                let is_code = |line: &&str| {
                    !(line.trim().starts_with(marks)
                        && line.trim().chars().all(|c| marks.contains(c)))
                };
                (
                    Some((line.trim(), marks)),
                    lines.by_ref().take_while(is_code).collect(),
                )
            }
            None => (None, vec![line]),
        });
    }
    blocks
}

/// Parts of at most `most` UTF-16 units, which is safe however a service counts characters.
/// A code block is divided only if it is too long for one.
pub fn split(source: &str, is_markdown: bool, most: usize) -> Vec<String> {
    let mut parts = vec![(String::new(), 0)];
    let mut add = |text: String| match parts.last_mut() {
        Some((last, used)) if *used + units(&text) <= most => {
            *used += units(&text);
            last.push_str(&text);
        }
        _ => parts.push((text.clone(), units(&text))),
    };
    for (opening, lines) in blocks(source, is_markdown) {
        let pieces = lines
            .into_iter()
            .flat_map(|line| pieces(line, most - FENCES));
        let Some((opening, marks)) = opening else {
            pieces.for_each(|piece| add(piece.to_owned()));
            continue;
        };
        let fenced = |code: &str| {
            format!(
                "{opening}\n{}\n{marks}\n",
                code.strip_suffix('\n').unwrap_or(code)
            )
        };
        let (mut code, mut used) = (String::new(), 0);
        for piece in pieces {
            if used + units(piece) > most - FENCES {
                add(fenced(&std::mem::take(&mut code)));
                used = 0;
            }
            used += units(piece);
            code += piece;
        }
        add(fenced(&code));
    }
    parts
        .into_iter()
        .map(|(part, _)| part.trim_matches('\n').to_owned())
        .filter(|part| !part.trim().is_empty())
        .collect()
}

/// A line, in pieces that fit, broken at a space where there is one.
fn pieces(mut line: &str, most: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut used = 0;
        let overflows = |(_, c): &(usize, char)| {
            used += c.len_utf16();
            used > most
        };
        let full = line.char_indices().find(overflows).map(|(at, _)| at);
        let end = full.map_or(line.len(), |full| {
            text::head(line, full)
                .rfind(' ')
                .map_or(full, |space| space + 1)
        });
        let (piece, rest) = line.split_at(end);
        line = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// `line_break` is what ends a line outside `<pre>`.
pub fn to_html(source: &str, line_break: &str) -> String {
    let mut rendered = Vec::new();
    let mut blocks = blocks(source, true).into_iter().peekable();
    while let Some((opening, mut lines)) = blocks.next() {
        let mut take_all = |start: char, lines: &mut Vec<_>| {
            while let Some((_, more)) =
                blocks.next_if(|(opening, next)| opening.is_none() && next[0].starts_with(start))
            {
                lines.extend(more);
            }
        };
        rendered.push(
            match (opening, lines.first().and_then(|line| line.chars().next())) {
                (Some((opening, marks)), _) => {
                    let language = opening.trim_start_matches(marks).trim();
                    let named = !language.is_empty()
                        && language
                            .chars()
                            .all(|c| c.is_ascii_alphanumeric() || "+-#_".contains(c));
                    let class = if named {
                        format!(" class=\"language-{language}\"")
                    } else {
                        String::new()
                    };
                    format!(
                        "<pre><code{class}>{}</code></pre>",
                        escape(lines.concat().trim_end_matches('\n'))
                    )
                }
                (None, Some('|')) => {
                    take_all('|', &mut lines);
                    format!("<pre>{}</pre>", escape(lines.concat().trim_end()))
                }
                (None, Some('>')) => {
                    take_all('>', &mut lines);
                    let quoted: Vec<_> = lines
                        .iter()
                        .map(|line| inline(line.trim_start_matches('>').trim(), 0))
                        .collect();
                    format!("<blockquote>{}</blockquote>", quoted.join(line_break))
                }
                _ => line_to_html(lines.concat().trim_end()),
            },
        );
    }
    rendered.join(line_break).trim_end().to_owned()
}

fn line_to_html(line: &str) -> String {
    let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
    match rest.split_once(' ') {
        Some((marks, title)) if marks.len() <= 6 && marks.bytes().all(|b| b == b'#') => {
            format!("<b>{}</b>", inline(title, 0))
        }
        Some(("-" | "*" | "+", item)) => format!("{indent}• {}", inline(item, 0)),
        _ => inline(line, 0),
    }
}

fn inline(text: &str, depth: usize) -> String {
    let (mut html, mut rest, mut previous) = (String::new(), text, ' ');
    while let Some(c) = rest.chars().next() {
        let (written, after) = span(rest, previous, depth)
            .unwrap_or_else(|| (escape(&c.to_string()), rest.split_at(c.len_utf8()).1));
        html += &written;
        (rest, previous) = (after, c);
    }
    html
}

/// The HTML for the code, link or emphasis that `text` starts with, and the text after it.
fn span(text: &str, previous: char, depth: usize) -> Option<(String, &str)> {
    if text.starts_with('`') {
        let (marks, rest) = text.split_at(text.len() - text.trim_start_matches('`').len());
        let (code, after) = rest.split_once(marks)?;
        return Some((format!("<code>{}</code>", escape(code)), after));
    }
    if let Some(rest) = text.strip_prefix('[').or_else(|| text.strip_prefix("![")) {
        let (label, rest) = rest.split_once(']')?;
        let (url, after) = until_closed(rest.strip_prefix('(')?)?;
        let safe = ["https://", "http://", "mailto:"]
            .iter()
            .any(|scheme| url.starts_with(scheme))
            && !url.contains([' ', '"']);
        return safe.then(|| {
            (
                format!(
                    "<a href=\"{}\">{}</a>",
                    escape(url),
                    escape(if label.is_empty() { url } else { label })
                ),
                after,
            )
        });
    }
    // Underscores inside a word, and a lone star, are only text.
    let marks = [
        ("***", "<b><i>", "</i></b>"),
        ("___", "<b><i>", "</i></b>"),
        ("**", "<b>", "</b>"),
        ("__", "<b>", "</b>"),
        ("~~", "<s>", "</s>"),
        ("*", "<i>", "</i>"),
        ("_", "<i>", "</i>"),
    ];
    let mut fitting = marks
        .into_iter()
        .filter(|(mark, ..)| text.starts_with(mark) && depth < 3);
    fitting.find_map(|(mark, open, close)| {
        let (inner, after) = emphasised(text, mark, previous)?;
        Some((format!("{open}{}{close}", inline(inner, depth + 1)), after))
    })
}

/// A link's address, which may hold brackets in pairs, and the text after it.
fn until_closed(text: &str) -> Option<(&str, &str)> {
    let mut open = 1;
    let end = text.find(|c: char| {
        open += i32::from(c == '(') - i32::from(c == ')');
        open == 0 || c == ' '
    })?;
    let (url, rest) = text.split_at(end);
    Some((url, rest.strip_prefix(')')?))
}

/// What stands between the `mark` that `text` starts with and the closing one, and the text after that.
fn emphasised<'a>(text: &'a str, mark: &str, previous: char) -> Option<(&'a str, &'a str)> {
    let (rest, symbol) = (text.strip_prefix(mark)?, mark.chars().next()?);
    let mut from = 0;
    let end = loop {
        let start = from + rest.get(from..)?.find(symbol)?;
        let run = rest
            .get(start..)?
            .chars()
            .take_while(|c| *c == symbol)
            .count();
        from = start + run;
        // Three marks close an inner emphasis and then this one. A run of another length is an inner one's.
        if start > 0 && (run == mark.len() || run == 3) {
            break from;
        }
    };
    let (inner, after) = (rest.get(..end - mark.len())?, rest.get(end..)?);
    let in_word = !mark.starts_with("**")
        && (previous.is_ascii_alphanumeric()
            || after.starts_with(|c: char| c.is_ascii_alphanumeric()));
    (inner.trim() == inner && !in_word).then_some((inner, after))
}
