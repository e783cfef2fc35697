//! The pass over a page: which elements are open, and what each writes as it starts and ends.

use std::borrow::Cow;

use super::entities;
use super::layout::{Gap, Layout, Position};
use super::list::List;
use super::role::{self, Appearance, Role, SUBSCRIPT, SUPERSCRIPT};
use super::table::Table;
use super::tokens::{Tag, Token, Tokens};
use crate::ext::fetch::limits::{HTML_DEPTH, HTML_LINK_BYTES};

struct OpenElement<'a> {
    name: Cow<'a, str>,
    look: Appearance,
    start: Position,
    children: usize,
    link: Option<String>,
    within: Inherited,
}

/// What an element passes on to all that is in it.
#[derive(Clone, Copy, Default)]
struct Inherited {
    hidden: bool,
    /// A drawing or a template, whose tags end nothing outside it.
    sealed: bool,
    preformatted: bool,
    code: bool,
}

pub struct Walker<'a> {
    tokens: Tokens<'a>,
    length: usize,
    resolve: &'a dyn Fn(&str) -> String,
    /// The folder that `<base>` names.
    base: String,
    open: Vec<OpenElement<'a>>,
    lists: Vec<List>,
    tables: Vec<Table>,
    look_ahead: usize,
    text: Layout,
}

impl<'a> Walker<'a> {
    pub fn new(html: &'a str, resolve: &'a dyn Fn(&str) -> String) -> Walker<'a> {
        Walker {
            tokens: Tokens { rest: html },
            length: html.len(),
            resolve,
            base: String::new(),
            open: Vec::new(),
            lists: Vec::new(),
            tables: Vec::new(),
            look_ahead: 2 * html.len(),
            text: Layout::default(),
        }
    }

    pub fn run(mut self) -> String {
        while let Some(token) = self.tokens.next() {
            self.text.read = self.length - self.tokens.rest.len();
            match token {
                Token::Text(text) => self.write(&entities::decode(text, false)),
                Token::Start(tag) => self.start(tag),
                Token::End(name) => self.end(&name),
            }
        }
        self.close_from(0);
        self.text.finish()
    }

    fn within(&self) -> Inherited {
        self.open
            .last()
            .map(|parent| parent.within)
            .unwrap_or_default()
    }

    fn is_in_row(&self) -> bool {
        self.tables
            .last()
            .is_some_and(|table| table.is_folding(&self.text))
    }

    fn write(&mut self, text: &str) {
        let within = self.within();
        if within.hidden {
            return;
        }
        if within.preformatted {
            let starts_line = self.text.gap >= Gap::Line;
            self.text.verbatim(
                text.strip_prefix('\n')
                    .filter(|_| starts_line)
                    .unwrap_or(text),
            );
        } else if self.is_in_row() {
            self.text.words(&text.replace('|', "\\|"));
        } else {
            self.text.words(text);
        }
    }

    fn start(&mut self, tag: Tag<'a>) {
        if !self.within().sealed {
            self.close_implied(&tag.name);
        }
        self.make_room();
        let parent = self.open.last();
        let look = Appearance::of(&tag, parent.map_or(("", 0), |it| (&it.name, it.children)));
        let is_spread = parent.is_some_and(|parent| parent.look.spreads);
        let mut within = self.within();
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
        }
        // A drawing's inside is never read, but its label is.
        if !within.hidden
            && (!look.hidden || tag.name == "svg")
            && let Some(words) = role::alt_text(&tag)
        {
            self.write(&format!(" {words} "));
        }
        within.hidden |= look.hidden;
        within.sealed |= tag.name == "svg" || tag.name == "template";
        if !within.hidden {
            if is_spread || tag.name == "option" {
                self.text.widen(Gap::Space);
            }
            self.set_apart(look.role, true);
        }
        let mut start = self.text.position();
        if !within.hidden {
            self.begin(&tag, look.role);
            // A cell's bar stays even if the cell is empty.
            if look.role == Role::Cell {
                start = self.text.position();
            }
            self.text.open(look.marks.0);
        }
        within.preformatted |= look.role == Role::Preformatted;
        within.code |= within.preformatted || look.role == Role::Code;
        let is_empty = tag.closes_itself || role::is_void(&tag.name);
        let link = self.link(&tag);
        self.open.push(OpenElement {
            link,
            name: tag.name,
            look,
            start,
            children: 0,
            within,
        });
        if is_empty {
            self.close_from(self.open.len() - 1);
        }
    }

    /// The gap at either end of an element.
    fn set_apart(&mut self, role: Role, starts: bool) {
        let gap = match role {
            Role::Emphasis | Role::Cell => Gap::None,
            _ if role.is_inline() && self.within().code => Gap::None,
            Role::Spaced => Gap::Space,
            _ if role.is_inline() && starts && self.text.gap == Gap::Edge => Gap::Join,
            _ if role.is_inline() => Gap::Edge,
            Role::Heading if starts => Gap::Paragraph,
            _ => Gap::Line,
        };
        let gap = match self.tables.last_mut() {
            Some(table) if matches!(role, Role::Table | Role::Preformatted) => {
                table.unfold(&mut self.text);
                gap
            }
            Some(table) if gap >= Gap::Line => table.fold(gap, &self.text),
            _ => gap,
        };
        self.text.widen(gap);
    }

    fn begin(&mut self, tag: &Tag, role: Role) {
        let in_row = self.is_in_row();
        let text = &mut self.text;
        match (role, self.tables.last_mut()) {
            (Role::Heading, _) if !in_row => {
                let level = tag.name.trim_start_matches('h').parse().unwrap_or(1);
                text.open(&("#".repeat(level) + " "));
            }
            (Role::Quotation, _) => {
                text.open("> ");
                text.add_indent("> ");
            }
            (Role::Definition, _) if !in_row => {
                text.open(": ");
                text.add_indent("  ");
            }
            (Role::List, _) => {
                self.lists
                    .push(List::new(tag, &self.tokens, &mut self.look_ahead));
            }
            (Role::Item, _) => {
                let marker = self
                    .lists
                    .last_mut()
                    .map_or("- ".into(), |list| list.marker(tag));
                text.open(&marker);
                text.add_indent(&" ".repeat(marker.len()));
            }
            (Role::Table, _) => self.tables.push(Table::default()),
            (Role::RowGroup, Some(table)) => table.start_group(),
            (Role::Row, Some(table)) => table.start_row(),
            (Role::Cell, Some(table)) => table.start_cell(tag, text),
            (Role::Cell, None) => text.widen(Gap::Space),
            _ => {}
        }
    }

    /// The address of a link, as the page's own address would resolve it.
    fn link(&mut self, tag: &Tag) -> Option<String> {
        if tag.name != "a" && tag.name != "base" {
            return None;
        }
        let href = tag.get("href")?;
        if href.is_empty() || href.starts_with('#') || href.len() > HTML_LINK_BYTES {
            return None;
        }
        if tag.name == "base" {
            self.base = href.trim_end_matches(|c| c != '/').to_owned();
            return None;
        }
        let has_scheme = href
            .split('/')
            .next()
            .is_some_and(|start| start.contains(':'));
        if has_scheme || href.starts_with(['/', '?']) {
            return Some(href);
        }
        Some(format!("{}{href}", self.base))
    }

    fn finish(&mut self, element: OpenElement) {
        let OpenElement { look, start, .. } = element;
        let has_words = self.text.has_written_since(start);
        if let (Role::Row, Some(table)) = (look.role, self.tables.last_mut()) {
            table.end_row(start, &mut self.text);
        }
        self.text.close(start, look.marks.1);
        if has_words && [SUPERSCRIPT, SUBSCRIPT].contains(&look.marks) {
            self.text.shorten_script(start);
        }
        if let Some(link) = element
            .link
            .filter(|_| has_words && !element.within.preformatted)
        {
            let url = (self.resolve)(&link);
            let adds = url.starts_with("http") && !self.text.ends_with(&url);
            if adds && self.text.reserve(url.len() + 3) {
                self.text.close(start, &format!(" ({url})"));
            }
        }
        match (look.role, self.tables.last_mut()) {
            (Role::List, _) => drop(self.lists.pop()),
            (Role::Table, _) => drop(self.tables.pop()),
            (Role::Cell, Some(table)) => table.end_cell(start, &mut self.text),
            _ => {}
        }
        self.set_apart(look.role, false);
    }

    fn close_from(&mut self, depth: usize) {
        while self.open.len() > depth {
            if let Some(element) = self.open.pop().filter(|element| !element.within.hidden) {
                self.finish(element);
            }
        }
    }

    /// Closes the innermost element that is `wanted`, unless one that `shields` is open inside it.
    fn close_nearest(
        &mut self,
        wanted: impl Fn(&OpenElement) -> bool,
        shields: impl Fn(Role) -> bool,
    ) -> bool {
        let found = self
            .open
            .iter()
            .rposition(|it| wanted(it) || shields(it.look.role));
        let found = found.filter(|&depth| wanted(&self.open[depth]));
        found.map(|depth| self.close_from(depth)).is_some()
    }

    /// HTML lets many end tags be left out.
    fn close_implied(&mut self, name: &str) {
        use Role::{Cell, Definition, Heading, Item, Link, List, Row, RowGroup, Table};
        let role = Role::named(name);
        let is_block = |role: Role| !role.is_inline();
        if is_block(role) && !matches!(name, "br" | "mtr" | "textarea") {
            self.close_nearest(|it| it.name == "p", is_block);
        }
        let same = |it: &OpenElement| it.look.role == role;
        match role {
            RowGroup | Row | Cell => {
                let in_table = |role| role == Table;
                self.close_nearest(|it| it.look.role == Cell || it.name == "caption", in_table);
                if role == RowGroup {
                    self.close_nearest(|it| it.look.role == Row, in_table);
                }
                self.close_nearest(same, in_table);
            }
            Item => drop(self.close_nearest(same, |role| role == List || role == Cell)),
            Heading | Link => drop(self.close_nearest(same, is_block)),
            _ if role == Definition || name == "dt" => {
                let in_list = |it: &&OpenElement| matches!(&*it.name, "dl" | "dt" | "dd" | "table");
                if self
                    .open
                    .iter()
                    .rfind(in_list)
                    .is_some_and(|it| it.name != "dl")
                {
                    self.close_nearest(|it| it.name == "dt" || it.name == "dd", |it| it == Table);
                }
            }
            _ if matches!(name, "option" | "optgroup" | "rt" | "rp") => {
                self.close_nearest(|it| matches!(&*it.name, "option" | "rt" | "rp"), is_block);
            }
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        let role = Role::named(name);
        let wanted =
            |it: &OpenElement| it.name == name || (role == Role::Heading && it.look.role == role);
        // A stray end tag must not end the table or the list that it stands in.
        let shields = |within| match role {
            Role::Table => false,
            Role::Item => within == Role::List || within == Role::Table,
            _ => within == Role::Table || (role.is_inline() && within == Role::Item),
        };
        if !self.close_nearest(wanted, shields) && matches!(name, "p" | "br") {
            self.set_apart(Role::Block, false);
        }
    }

    /// Old pages leave hundreds of `<font>` open. Forgetting one of those changes nothing.
    fn make_room(&mut self) {
        if self.open.len() < HTML_DEPTH {
            return;
        }
        let is_idle = |it: &OpenElement| {
            let is_plain = it.look.role.is_inline() || it.look.role == Role::Block;
            is_plain && it.look.marks.1.is_empty() && !it.look.hidden
        };
        match self.open.iter().position(is_idle) {
            Some(depth) => drop(self.open.remove(depth)),
            None => self.close_from(HTML_DEPTH - 1),
        }
    }
}
