//! The numbers of a list's items.

use super::tokens::{Tag, Token, Tokens};

#[derive(Default)]
pub struct List {
    /// None for a list with bullets.
    next: Option<i32>,
    reversed: bool,
    /// The `type` attribute.
    numerals: String,
}

impl List {
    /// A list that counts down needs a look at what is `ahead`. All such looks together may pass over
    /// `allowance` bytes, which keeps the cost linear; past that, items get bullets.
    pub fn new(tag: &Tag, ahead: &Tokens, allowance: &mut usize) -> List {
        let reversed = tag.has("reversed");
        let next = match tag.number("start") {
            _ if tag.name != "ol" => return List::default(),
            Some(start) => Some(start),
            None if reversed => count_items(ahead.clone(), allowance),
            None => Some(1),
        };
        List {
            next,
            reversed,
            numerals: tag.get("type").unwrap_or_default(),
        }
    }

    pub fn marker(&mut self, item: &Tag) -> String {
        let Some(next) = self.next else {
            return "- ".into();
        };
        let number = item.number("value").unwrap_or(next);
        self.next = Some(number.saturating_add(if self.reversed { -1 } else { 1 }));
        let written = match (self.numerals.as_str(), number) {
            ("a", 1..) => letters(number),
            ("A", 1..) => letters(number).to_ascii_uppercase(),
            ("i", 1..4000) => roman(number),
            ("I", 1..4000) => roman(number).to_ascii_uppercase(),
            _ => number.to_string(),
        };
        written + ". "
    }
}

fn count_items(mut ahead: Tokens, allowance: &mut usize) -> Option<i32> {
    let (mut items, mut depth) = (0, 0);
    while *allowance > 0 {
        let before = ahead.rest.len();
        let token = ahead.next();
        *allowance = allowance.saturating_sub(before - ahead.rest.len());
        match token {
            Some(Token::Start(tag)) if tag.name == "li" && depth == 0 => items += 1,
            Some(Token::Start(tag)) if tag.name == "ol" || tag.name == "ul" => depth += 1,
            Some(Token::End(name)) if name == "ol" || name == "ul" => depth -= 1,
            Some(_) => {}
            None => return Some(items),
        }
        if depth < 0 {
            return Some(items);
        }
    }
    None
}

fn letters(number: i32) -> String {
    if number == 0 {
        return String::new();
    }
    let last = char::from(b'a' + ((number - 1) % 26) as u8);
    format!("{}{last}", letters((number - 1) / 26))
}

fn roman(mut number: i32) -> String {
    const VALUES: [i32; 13] = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut written = String::new();
    for (value, sign) in VALUES
        .into_iter()
        .zip("m cm d cd c xc l xl x ix v iv i".split(' '))
    {
        written += &sign.repeat((number / value) as usize);
        number %= value;
    }
    written
}
