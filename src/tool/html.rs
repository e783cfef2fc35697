//! The readable text of an HTML page, in one pass.

/// Elements whose whole content is left out.
const UNREAD: [&str; 9] = [
    "script", "style", "noscript", "template", "svg", "nav", "footer", "select", "iframe",
];
const BLOCKS: [&str; 17] = [
    "p",
    "div",
    "br",
    "hr",
    "tr",
    "ul",
    "ol",
    "dt",
    "dd",
    "table",
    "title",
    "section",
    "article",
    "header",
    "main",
    "blockquote",
    "figcaption",
];
const ENTITIES: [(&str, char); 30] = [
    ("amp", '&'),
    ("lt", '<'),
    ("gt", '>'),
    ("quot", '"'),
    ("apos", '\''),
    ("nbsp", ' '),
    ("ndash", '–'),
    ("mdash", '—'),
    ("hellip", '…'),
    ("lsquo", '‘'),
    ("rsquo", '’'),
    ("ldquo", '“'),
    ("rdquo", '”'),
    ("laquo", '«'),
    ("raquo", '»'),
    ("copy", '©'),
    ("deg", '°'),
    ("euro", '€'),
    ("pound", '£'),
    ("middot", '·'),
    ("times", '×'),
    ("eacute", 'é'),
    ("egrave", 'è'),
    ("auml", 'ä'),
    ("ouml", 'ö'),
    ("uuml", 'ü'),
    ("szlig", 'ß'),
    ("aring", 'å'),
    ("oslash", 'ø'),
    ("aelig", 'æ'),
];

/// `resolve` makes a link absolute.
pub fn to_text(html: &str, resolve: &dyn Fn(&str) -> String) -> String {
    let mut text = String::new();
    let (mut preformatted, mut link) = (false, None);
    let mut rest = html;
    while let Some((words, after)) = rest.split_once('<') {
        add_words(&mut text, words, preformatted);
        if let Some(comment) = after.strip_prefix("!--") {
            rest = comment.split_once("-->").map_or("", |(_, after)| after);
            continue;
        }
        if !after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)) {
            text.push('<');
            rest = after;
            continue;
        }
        let (tag, after) = split_tag(after);
        rest = after;
        let opens = !tag.starts_with('/');
        let name = tag
            .trim_start_matches('/')
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .unwrap_or("");
        match name.to_ascii_lowercase().as_str() {
            name if UNREAD.contains(&name) && opens && !tag.ends_with('/') => {
                rest = after_end_of(name, rest)
            }
            "a" if opens => link = href(tag).map(|href| (resolve(&unescape(href)), text.len())),
            "a" => {
                // The bound keeps a page of short links under a long base from growing without limit.
                let worth = |(url, start): &(String, usize)| {
                    url.starts_with("http")
                        && text.len() > *start
                        && text.len() < 2 * html.len() + 4096
                };
                if let Some((url, _)) = link.take().filter(worth) {
                    text += &format!(" ({url})");
                }
            }
            "pre" => {
                preformatted = opens;
                new_line(&mut text, "");
            }
            "li" if opens => new_line(&mut text, "- "),
            "td" | "th" if opens && !text.ends_with('\n') => text += " | ",
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                new_line(&mut text, if opens { "\n# " } else { "" })
            }
            name if BLOCKS.contains(&name) && !text.ends_with("- ") => new_line(&mut text, ""),
            _ => {}
        }
    }
    add_words(&mut text, rest, preformatted);
    text.trim().to_owned()
}

fn new_line(text: &mut String, start: &str) {
    text.truncate(text.trim_end_matches(' ').len());
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(start);
}

fn add_words(text: &mut String, words: &str, preformatted: bool) {
    for c in unescape(words).chars() {
        if preformatted || !c.is_whitespace() {
            text.push(c);
        } else if !text.ends_with(char::is_whitespace) {
            text.push(' ');
        }
    }
}

/// A tag's inside and what follows it. A quoted value may hold a `>`.
fn split_tag(text: &str) -> (&str, &str) {
    let (mut quote, mut previous) = (None, ' ');
    for (at, c) in text.char_indices() {
        match (quote, c) {
            (None, '>') => return (text.split_at(at).0, text.split_at(at + 1).1),
            (None, '"' | '\'') if previous == '=' => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            _ => {}
        }
        previous = c;
    }
    (text, "")
}

fn after_end_of<'a>(name: &str, mut rest: &'a str) -> &'a str {
    while let Some((_, after)) = rest.split_once("</") {
        if after
            .get(..name.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(name))
        {
            return split_tag(after).1;
        }
        rest = after;
    }
    ""
}

fn href(tag: &str) -> Option<&str> {
    let value = tag
        .split_once("href=")
        .or_else(|| tag.split_once("HREF="))?
        .1;
    let value = match value.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(value.chars().next()?).next(),
        None => value.split_whitespace().next(),
    };
    value.filter(|value| !value.starts_with('#') && value.len() <= 500)
}

fn unescape(text: &str) -> String {
    let entity = |name: &str| match name.strip_prefix('#') {
        Some(code) => char::from_u32(
            code.strip_prefix(['x', 'X'])
                .map_or(code.parse(), |hex| u32::from_str_radix(hex, 16))
                .ok()?,
        ),
        None => ENTITIES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, c)| *c),
    };
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let (c, rest) = piece
            .split_once(';')
            .and_then(|(name, rest)| Some((entity(name)?, rest)))
            .unwrap_or(('&', piece));
        plain.push(c);
        plain.push_str(rest);
    }
    plain
}
