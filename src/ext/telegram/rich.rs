//! A `rich_message` as plain text. An app sends one for any list or table. The walk goes by the names
//! of fields, which all blocks share, so the words of a new kind of block are read too.

use serde_json::Value;

use crate::ext::channels::{items_in, text_in};

/// The fields that hold what is shown, in the order in which it is shown.
const WORDS: [&str; 5] = [
    "summary",
    "text",
    "expression",
    "alternative_text",
    "button",
];
const CHILDREN: [&str; 3] = ["blocks", "items", "buttons"];
const AFTERWORDS: [&str; 2] = ["caption", "credit"];

/// A block's lines, with those of the blocks in it.
pub fn words(block: &Value) -> String {
    let row = |cells: &Value| Vec::from_iter(items_in(cells).iter().map(inline)).join(" | ");
    let mut lines = vec![inline(block)];
    lines.extend(items_in(&block["cells"]).iter().map(row));
    lines.extend(children(block).map(words));
    lines.extend(AFTERWORDS.map(|field| words_after(&block[field])));
    lines.retain(|line| !line.is_empty());
    let text = lines.join("\n");
    let tick = match (block["is_checked"] == true, block["has_checkbox"] == true) {
        (true, _) => "[x] ",
        (_, true) => "[ ] ",
        _ => "",
    };
    match (block["label"].as_str(), text_in(&block["type"])) {
        (Some(label), _) => format!("{label} {tick}{}", text.replace('\n', "\n  ")),
        (_, "pre") => format!("```\n{text}\n```"),
        (_, "divider") => "---".into(),
        _ => text,
    }
}

fn words_after(caption: &Value) -> String {
    match caption.is_object() {
        true => words(caption),
        false => inline(caption),
    }
}

fn inline(text: &Value) -> String {
    match text {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(inline).collect(),
        Value::Object(_) => {
            let shown = WORDS.map(|field| inline(&text[field])).concat();
            match text["url"].as_str().filter(|url| *url != shown) {
                Some(url) => format!("{shown} ({url})"),
                None => shown,
            }
        }
        _ => String::new(),
    }
}

fn children(block: &Value) -> impl Iterator<Item = &Value> {
    CHILDREN.iter().flat_map(|field| items_in(&block[field]))
}

/// The blocks that have no others in them. One with a file or a place holds that as a message does.
pub fn leaves(block: &Value) -> Vec<&Value> {
    let leaves_of = |child| match children(child).next() {
        Some(_) => leaves(child),
        None => vec![child],
    };
    children(block).flat_map(leaves_of).collect()
}

/// Whether `words` shows all that there is to it.
pub fn is_only_words(leaf: &Value) -> bool {
    let is_blank = matches!(text_in(&leaf["type"]), "anchor" | "divider");
    let mut fields = WORDS.iter().chain(&["cells", "label"]);
    is_blank || fields.any(|field| leaf.get(field).is_some())
}
