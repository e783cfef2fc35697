//! The pass over a page: which elements are open, and what each writes as it starts and ends.

use std::borrow::Cow;

use super::entities;
use super::layout::{TextGap, TextLayout, TextSpot};
use super::list::HtmlList;
use super::role::{self, HtmlLook, HtmlRole, LOWERED, RAISED};
use super::table::HtmlTable;
use super::tokens::{HtmlTag, HtmlToken, HtmlTokens};
use crate::ext::fetch::limits::{HTML_DEPTH, HTML_LINK_BYTES};

struct OpenElement<'a> {
    name: Cow<'a, str>,
    look: HtmlLook,
    start: TextSpot,
    children: usize,
    link: Option<String>,
    within: HtmlWithin,
}

/// What an element passes on to all that is in it.
#[derive(Clone, Copy, Default)]
struct HtmlWithin {
    hidden: bool,
    /// A drawing or a template, whose tags end nothing outside it.
    sealed: bool,
    preformatted: bool,
    code: bool,
}

pub struct HtmlWalk<'a> {
    tokens: HtmlTokens<'a>,
    length: usize,
    resolve: &'a dyn Fn(&str) -> String,
    /// The folder that `<base>` names.
    base: String,
    open: Vec<OpenElement<'a>>,
    lists: Vec<HtmlList>,
    tables: Vec<HtmlTable>,
    look_ahead: usize,
    text: TextLayout,
}

impl<'a> HtmlWalk<'a> {
    pub fn new(html: &'a str, resolve: &'a dyn Fn(&str) -> String) -> HtmlWalk<'a> {
        HtmlWalk {
            tokens: HtmlTokens { rest: html },
            length: html.len(),
            resolve,
            base: String::new(),
            open: Vec::new(),
            lists: Vec::new(),
            tables: Vec::new(),
            look_ahead: 2 * html.len(),
            text: TextLayout::default(),
        }
    }

    pub fn run(mut self) -> String {
        while let Some(token) = self.tokens.next() {
            self.text.read = self.length - self.tokens.rest.len();
            match token {
                HtmlToken::Text(text) => self.write(&entities::decode(text, false)),
                HtmlToken::Start(tag) => self.start(tag),
                HtmlToken::End(name) => self.end(&name),
            }
        }
        self.close_from(0);
        self.text.finish()
    }

    fn within(&self) -> HtmlWithin {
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
            let starts_line = self.text.gap >= TextGap::Line;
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

    fn start(&mut self, tag: HtmlTag<'a>) {
        if !self.within().sealed {
            self.close_implied(&tag.name);
        }
        self.make_room();
        let parent = self.open.last();
        let look = HtmlLook::of(&tag, parent.map_or(("", 0), |it| (&it.name, it.children)));
        let is_spread = parent.is_some_and(|parent| parent.look.spreads);
        let mut within = self.within();
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
        }
        // A drawing's inside is never read, but its label is.
        if !within.hidden
            && (!look.hidden || tag.name == "svg")
            && let Some(words) = role::stand_in(&tag)
        {
            self.write(&format!(" {words} "));
        }
        within.hidden |= look.hidden;
        within.sealed |= tag.name == "svg" || tag.name == "template";
        if !within.hidden {
            if is_spread || tag.name == "option" {
                self.text.widen(TextGap::Space);
            }
            self.set_apart(look.role, true);
        }
        let mut start = self.text.spot();
        if !within.hidden {
            self.begin(&tag, look.role);
            // A cell's bar stays even if the cell is empty.
            if look.role == HtmlRole::Cell {
                start = self.text.spot();
            }
            self.text.open(look.marks.0);
        }
        within.preformatted |= look.role == HtmlRole::Preformatted;
        within.code |= within.preformatted || look.role == HtmlRole::Code;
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
    fn set_apart(&mut self, role: HtmlRole, starts: bool) {
        let gap = match role {
            HtmlRole::Emphasis | HtmlRole::Cell => TextGap::None,
            _ if role.is_inline() && self.within().code => TextGap::None,
            HtmlRole::Spaced => TextGap::Space,
            _ if role.is_inline() && starts && self.text.gap == TextGap::Edge => TextGap::Seam,
            _ if role.is_inline() => TextGap::Edge,
            HtmlRole::Heading if starts => TextGap::Paragraph,
            _ => TextGap::Line,
        };
        let gap = match self.tables.last_mut() {
            Some(table) if matches!(role, HtmlRole::Table | HtmlRole::Preformatted) => {
                table.unfold(&mut self.text);
                gap
            }
            Some(table) if gap >= TextGap::Line => table.fold(gap, &self.text),
            _ => gap,
        };
        self.text.widen(gap);
    }

    fn begin(&mut self, tag: &HtmlTag, role: HtmlRole) {
        let in_row = self.is_in_row();
        let text = &mut self.text;
        match (role, self.tables.last_mut()) {
            (HtmlRole::Heading, _) if !in_row => {
                let level = tag.name.trim_start_matches('h').parse().unwrap_or(1);
                text.open(&("#".repeat(level) + " "));
            }
            (HtmlRole::Quotation, _) => {
                text.open("> ");
                text.hang("> ");
            }
            (HtmlRole::Definition, _) if !in_row => {
                text.open(": ");
                text.hang("  ");
            }
            (HtmlRole::List, _) => {
                self.lists
                    .push(HtmlList::new(tag, &self.tokens, &mut self.look_ahead));
            }
            (HtmlRole::Item, _) => {
                let marker = self
                    .lists
                    .last_mut()
                    .map_or("- ".into(), |list| list.marker(tag));
                text.open(&marker);
                text.hang(&" ".repeat(marker.len()));
            }
            (HtmlRole::Table, _) => self.tables.push(HtmlTable::default()),
            (HtmlRole::RowGroup, Some(table)) => table.start_group(),
            (HtmlRole::Row, Some(table)) => table.start_row(),
            (HtmlRole::Cell, Some(table)) => table.start_cell(tag, text),
            (HtmlRole::Cell, None) => text.widen(TextGap::Space),
            _ => {}
        }
    }

    /// The address of a link, as the page's own address would resolve it.
    fn link(&mut self, tag: &HtmlTag) -> Option<String> {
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
        if let (HtmlRole::Row, Some(table)) = (look.role, self.tables.last_mut()) {
            table.end_row(start, &mut self.text);
        }
        self.text.close(start, look.marks.1);
        if has_words && [RAISED, LOWERED].contains(&look.marks) {
            self.text.shorten_script(start);
        }
        if let Some(link) = element
            .link
            .filter(|_| has_words && !element.within.preformatted)
        {
            let url = (self.resolve)(&link);
            let adds = url.starts_with("http") && !self.text.ends_with(&url);
            if adds && self.text.affords(url.len() + 3) {
                self.text.close(start, &format!(" ({url})"));
            }
        }
        match (look.role, self.tables.last_mut()) {
            (HtmlRole::List, _) => drop(self.lists.pop()),
            (HtmlRole::Table, _) => drop(self.tables.pop()),
            (HtmlRole::Cell, Some(table)) => table.end_cell(start, &mut self.text),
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

    /// Closes the innermost element that is `wanted`, unless one that `shields` lies within it.
    fn close_nearest(
        &mut self,
        wanted: impl Fn(&OpenElement) -> bool,
        shields: impl Fn(HtmlRole) -> bool,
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
        use HtmlRole::{Cell, Definition, Heading, Item, Link, List, Row, RowGroup, Table};
        let role = HtmlRole::named(name);
        let is_block = |role: HtmlRole| !role.is_inline();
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
        let role = HtmlRole::named(name);
        let wanted = |it: &OpenElement| {
            it.name == name || (role == HtmlRole::Heading && it.look.role == role)
        };
        // A stray end tag must not end the table or the list that it stands in.
        let shields = |within| match role {
            HtmlRole::Table => false,
            HtmlRole::Item => within == HtmlRole::List || within == HtmlRole::Table,
            _ => within == HtmlRole::Table || (role.is_inline() && within == HtmlRole::Item),
        };
        if !self.close_nearest(wanted, shields) && matches!(name, "p" | "br") {
            self.set_apart(HtmlRole::Block, false);
        }
    }

    /// Old pages leave hundreds of `<font>` open. Forgetting one of those changes nothing.
    fn make_room(&mut self) {
        if self.open.len() < HTML_DEPTH {
            return;
        }
        let is_idle = |it: &OpenElement| {
            let is_plain = it.look.role.is_inline() || it.look.role == HtmlRole::Block;
            is_plain && it.look.marks.1.is_empty() && !it.look.hidden
        };
        match self.open.iter().position(is_idle) {
            Some(depth) => drop(self.open.remove(depth)),
            None => self.close_from(HTML_DEPTH - 1),
        }
    }
}
