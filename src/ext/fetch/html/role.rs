//! What an element means for the text. Of CSS, only the `style` attribute is seen.

use super::tokens::Tag;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Changes only the look of letters, so it may lie within a word or a number.
    Emphasis,
    /// Of unknown look. A style sheet may set it apart.
    Inline,
    Code,
    /// Set apart within its line.
    Spaced,
    Block,
    Heading,
    Quotation,
    Preformatted,
    List,
    Item,
    Definition,
    Table,
    RowGroup,
    Row,
    Cell,
    Link,
}

impl Role {
    pub fn named(name: &str) -> Role {
        match name {
            "b" | "i" | "u" | "em" | "strong" | "mark" | "font" | "wbr" | "nobr" => Self::Emphasis,
            "code" | "tt" | "kbd" | "samp" => Self::Code,
            "button" | "label" | "ins" | "input" | "select" | "img" | "mtd" => Self::Spaced,
            "p" | "div" | "br" | "hr" | "dl" | "dt" | "title" | "section" | "article"
            | "header" | "footer" | "main" | "aside" | "nav" | "figure" | "figcaption"
            | "caption" | "address" | "details" | "summary" | "form" | "fieldset" | "legend"
            | "center" | "dialog" | "hgroup" | "body" | "mtr" => Self::Block,
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => Self::Heading,
            "blockquote" => Self::Quotation,
            "pre" | "textarea" | "listing" | "xmp" => Self::Preformatted,
            "ul" | "ol" | "menu" | "dir" => Self::List,
            "li" => Self::Item,
            "dd" => Self::Definition,
            "table" => Self::Table,
            "thead" | "tbody" | "tfoot" => Self::RowGroup,
            "tr" => Self::Row,
            "td" | "th" => Self::Cell,
            "a" => Self::Link,
            _ => Self::Inline,
        }
    }

    pub fn is_inline(self) -> bool {
        matches!(
            self,
            Self::Emphasis | Self::Inline | Self::Code | Self::Spaced | Self::Link
        )
    }
}

/// Elements that have no content and no end tag.
pub fn is_void(name: &str) -> bool {
    const VOID: [&str; 14] = [
        "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param",
        "source", "track", "wbr",
    ];
    VOID.contains(&name)
}

/// What stands before and after an element's text.
pub type Marks = (&'static str, &'static str);
pub const SUPERSCRIPT: Marks = ("^(", ")");
pub const SUBSCRIPT: Marks = ("_(", ")");
const STRUCK: Marks = ("~~", "~~");

pub struct Appearance {
    pub role: Role,
    pub marks: Marks,
    pub hidden: bool,
    /// Its children stand apart, whatever they are.
    pub spreads: bool,
}

impl Appearance {
    /// `place` is the parent's name, and the number of its earlier children.
    pub fn of(tag: &Tag, place: (&str, usize)) -> Appearance {
        let mut look = Appearance {
            role: Role::named(&tag.name),
            marks: marks(tag, place),
            hidden: is_unread(tag),
            spreads: false,
        };
        let style = tag.get("style").unwrap_or_default().to_ascii_lowercase();
        for (property, value) in style.split(';').filter_map(|rule| rule.split_once(':')) {
            look.apply(property.trim(), value.trim_end_matches("!important").trim());
        }
        // Some pages hide all until a script has run.
        look.hidden &= !matches!(&*tag.name, "html" | "body");
        look
    }

    fn apply(&mut self, property: &str, value: &str) {
        let is_plain = matches!(self.role, Role::Inline | Role::Emphasis);
        match (property, value) {
            ("display", "none") | ("visibility", "hidden" | "collapse") => self.hidden = true,
            ("display", "flex" | "inline-flex" | "grid" | "inline-grid") => self.spreads = true,
            ("display", "block" | "list-item" | "table-row") if is_plain => {
                self.role = Role::Block;
            }
            ("display", "inline-block" | "table-cell") | ("float", "left" | "right")
                if is_plain =>
            {
                self.role = Role::Spaced;
            }
            ("white-space", "pre") if self.role == Role::Block => {
                self.role = Role::Preformatted;
            }
            ("vertical-align", "super") => self.marks = SUPERSCRIPT,
            ("vertical-align", "sub") => self.marks = SUBSCRIPT,
            ("text-decoration" | "text-decoration-line", _) if value.contains("line-through") => {
                self.marks = STRUCK;
            }
            _ => {}
        }
    }
}

fn marks(tag: &Tag, place: (&str, usize)) -> Marks {
    match (&*tag.name, place) {
        ("sup", _) | (_, ("msup", 1) | ("msubsup", 2)) => SUPERSCRIPT,
        ("sub", _) | (_, ("msub" | "msubsup", 1)) => SUBSCRIPT,
        ("del" | "s" | "strike", _) => STRUCK,
        (_, ("mfrac", 0)) | ("rt", _) => ("(", ")"),
        (_, ("mfrac", 1)) => ("/(", ")"),
        ("msqrt", _) => ("√(", ")"),
        ("q", _) => ("\"", "\""),
        ("option", _) if tag.has("selected") => ("[x] ", ";"),
        ("option", _) => ("", ";"),
        _ => ("", ""),
    }
}

fn is_unread(tag: &Tag) -> bool {
    match &*tag.name {
        "template" | "svg" | "nav" | "datalist" | "rp" | "annotation" | "annotation-xml" => true,
        "dialog" if !tag.has("open") => true,
        _ => tag.get("hidden").is_some_and(|how| how != "until-found"),
    }
}

/// The words for an element that has none of its own.
pub fn alt_text(tag: &Tag) -> Option<String> {
    let said = |name| tag.get(name).filter(|text| !text.is_empty());
    match &*tag.name {
        "img" => Some(format!("![{}]", said("alt")?)),
        "svg" => Some(format!("![{}]", said("aria-label")?)),
        "input" => match &*said("type").unwrap_or_default().to_ascii_lowercase() {
            "hidden" | "password" => None,
            "checkbox" | "radio" if tag.has("checked") => Some("[x]".into()),
            "checkbox" | "radio" => Some("[ ]".into()),
            _ => Some(format!("[{}]", said("value")?)),
        },
        _ => None,
    }
}
