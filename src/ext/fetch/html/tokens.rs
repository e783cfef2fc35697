//! A page as text and tags.

use std::borrow::Cow;

use super::entities;

/// Elements whose content is not markup, and not for a reader.
const OPAQUE: [&str; 5] = ["script", "style", "noscript", "iframe", "noembed"];

pub enum Token<'a> {
    /// With its character references as written.
    Text(&'a str),
    Start(Tag<'a>),
    End(Cow<'a, str>),
}

pub struct Tag<'a> {
    /// In lower case.
    pub name: Cow<'a, str>,
    attributes: &'a str,
    pub closes_itself: bool,
}

#[derive(Clone)]
pub struct Tokens<'a> {
    pub rest: &'a str,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            match self.rest.as_bytes() {
                [] => return None,
                [b'<', letter, ..] if letter.is_ascii_alphabetic() => {
                    let tag = self.tag(1);
                    if !OPAQUE.contains(&&*tag.name) || tag.closes_itself {
                        return Some(Token::Start(tag));
                    }
                    self.skip_to_end_of(&tag.name);
                }
                [b'<', b'/', letter, ..] if letter.is_ascii_alphabetic() => {
                    return Some(Token::End(self.tag(2).name));
                }
                [b'<', b'!', b'-', b'-', ..] => {
                    // The dashes that open it count, since `<!-->` is a whole comment.
                    self.skip_past("-->");
                }
                [b'<', b'!' | b'?' | b'/', ..] => self.skip_past(">"),
                [_, more @ ..] => {
                    let length = more.iter().position(|&byte| byte == b'<');
                    let text;
                    (text, self.rest) = self.rest.split_at(1 + length.unwrap_or(more.len()));
                    return Some(Token::Text(text));
                }
            }
        }
    }
}

impl<'a> Tokens<'a> {
    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, after)| after);
    }

    fn skip_to_end_of(&mut self, name: &str) {
        while !self.rest.is_empty() {
            self.skip_past("</");
            if take_until(&mut { self.rest }, |c| !c.is_ascii_alphanumeric())
                .eq_ignore_ascii_case(name)
            {
                return self.skip_past(">");
            }
        }
    }

    fn tag(&mut self, opening: usize) -> Tag<'a> {
        self.rest = self.rest.split_at(opening).1;
        let name = take_until(&mut self.rest, |c| {
            c.is_ascii_whitespace() || "/>".contains(c)
        });
        let inside = self.rest;
        while take_attribute(&mut self.rest).is_some() {}
        let attributes = inside.split_at(inside.len() - self.rest.len()).0;
        let closes_itself = take_until(&mut self.rest, |c| c == '>').ends_with('/');
        self.skip_past(">");
        let name = if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            name.to_ascii_lowercase().into()
        } else {
            name.into()
        };
        Tag {
            name,
            attributes,
            closes_itself,
        }
    }
}

impl Tag<'_> {
    pub fn get(&self, name: &str) -> Option<String> {
        let mut rest = self.attributes;
        let mut all = std::iter::from_fn(|| take_attribute(&mut rest));
        let (_, value) = all.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(entities::decode(value.trim(), true).into_owned())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn number(&self, name: &str) -> Option<i32> {
        self.get(name)?.parse().ok()
    }
}

/// Takes nothing at the tag's end. A quoted value may hold a `>`.
fn take_attribute<'a>(text: &mut &'a str) -> Option<(&'a str, &'a str)> {
    let is_space = |c: char| c.is_ascii_whitespace();
    let mut rest = text.trim_start_matches(|c| is_space(c) || c == '/');
    if rest.is_empty() || rest.starts_with('>') {
        return None;
    }
    let name = take_until(&mut rest, |c| is_space(c) || "/>=".contains(c));
    let mut value = "";
    if let Some(after) = rest.trim_ascii_start().strip_prefix('=') {
        rest = after.trim_ascii_start();
        if let Some(quote @ ('"' | '\'')) = rest.chars().next() {
            let quoted = rest.split_at(1).1;
            (value, rest) = quoted.split_once(quote).unwrap_or((quoted, ""));
        } else {
            value = take_until(&mut rest, |c| is_space(c) || c == '>');
        }
    }
    *text = rest;
    Some((name, value))
}

fn take_until<'a>(text: &mut &'a str, ends: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(ends).unwrap_or(text.len()));
    taken
}
