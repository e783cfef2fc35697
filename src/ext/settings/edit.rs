//! Changing one value in the config's text. Comments, order and layout stay.

use std::iter::Peekable;
use std::ops::Range;

use peacrab::base::{Code, Result, invalid};
use peacrab::config::jsonc;
use serde_json::{Value, json};

/// A value, by where it stands in the text.
struct Node {
    place: Range<usize>,
    /// Of an object or a list.
    entries: Vec<Entry>,
}

struct Entry {
    /// In a list, its index.
    name: String,
    start: usize,
    value: Node,
    comma: Option<usize>,
}

fn at(source: &str, place: Range<usize>) -> &str {
    source.get(place).unwrap_or("")
}

/// The text must be valid, which also bounds the depth.
fn parse(source: &str, tokens: &mut Peekable<impl Iterator<Item = Range<usize>>>) -> Option<Node> {
    let mut node = Node {
        place: tokens.next()?,
        entries: Vec::new(),
    };
    let opening = at(source, node.place.clone());
    while matches!(opening, "{" | "[") {
        let first = tokens.peek()?.clone();
        if matches!(at(source, first.clone()), "}" | "]") {
            node.place.end = tokens.next()?.end;
            break;
        }
        let name = if opening == "{" {
            tokens.nth(1)?;
            at(source, first.clone())
                .trim_matches(['"', '\''])
                .to_owned()
        } else {
            node.entries.len().to_string()
        };
        let value = parse(source, tokens)?;
        let comma = tokens.next_if(|next| at(source, next.clone()) == ",");
        node.entries.push(Entry {
            name,
            start: first.start,
            value,
            comma: comma.map(|comma| comma.start),
        });
    }
    Some(node)
}

/// The text, with an object if it had none, and that object.
fn document(source: &str) -> Result<(String, Node)> {
    let mut source = source.to_owned();
    if jsonc::tokens(&source).next().is_none() {
        source += if source.is_empty() {
            "{\n}\n"
        } else {
            "\n{\n}\n"
        };
    }
    let broken = |cause: String| {
        invalid(format!(
            "config.json cannot be read: {cause}. Repair it in an editor."
        ))
    };
    jsonc::parse::<Value>(&source).map_err(|cause| broken(cause.to_string()))?;
    let top = parse(&source, &mut jsonc::tokens(&source).peekable());
    Ok((source, top.ok_or_else(|| broken("it ends early".into()))?))
}

/// `a.b`, `a[0].b`, or `a."b.c"` for a name with a dot.
fn steps(key: &str) -> Result<Vec<String>> {
    let (mut steps, mut is_quoted) = (vec![String::new()], false);
    for c in key.trim().chars() {
        match c {
            '"' => is_quoted = !is_quoted,
            '.' | '[' if !is_quoted => steps.push(String::new()),
            ']' if !is_quoted => {}
            c => steps.last_mut().into_iter().for_each(|step| step.push(c)),
        }
    }
    if is_quoted || steps.len() > 16 || steps.iter().any(String::is_empty) {
        return Err(invalid(
            "A key is names with dots between them, such as agents.main.model.",
        ));
    }
    Ok(steps)
}

/// The deepest entry on the way, as its parent and its place there, and the steps that are left.
fn find<'a, 's>(
    top: &'a Node,
    mut steps: &'s [String],
) -> (Option<(&'a Node, usize)>, &'s [String]) {
    let (mut node, mut found) = (top, None);
    // A name that is there may have dots in it without the quotes, as a model's often does.
    while let Some((taken, index)) = (1..=steps.len()).find_map(|taken| {
        let name = steps[..taken].join(".");
        Some((
            taken,
            node.entries.iter().position(|entry| entry.name == name)?,
        ))
    }) {
        (found, steps) = (Some((node, index)), &steps[taken..]);
        node = &node.entries[index].value;
    }
    (found, steps)
}

pub fn get(source: &str, key: &str) -> Result<Option<Value>> {
    let (source, top) = document(source)?;
    let steps = if key.is_empty() {
        Vec::new()
    } else {
        steps(key)?
    };
    let (found, left) = find(&top, &steps);
    let node = found.map_or(&top, |(parent, index)| &parent.entries[index].value);
    Ok(jsonc::parse(at(&source, node.place.clone()))
        .ok()
        .filter(|_| left.is_empty()))
}

pub fn set(source: &str, key: &str, value: &Value) -> Result<String> {
    let ((mut source, top), steps) = (document(source)?, steps(key)?);
    let (found, left) = find(&top, &steps);
    let node = found.map_or(&top, |(parent, index)| &parent.entries[index].value);
    let nested = |steps: &[String]| {
        steps
            .iter()
            .rev()
            .fold(value.clone(), |inner, step| json!({step: inner}))
    };
    let written = at(&source, node.place.clone());
    let entry = match left {
        [name, below @ ..] if written.starts_with('{') => {
            format!("{}: {}", json!(name), nested(below))
        }
        [index, below @ ..]
            if written.starts_with('[') && *index == node.entries.len().to_string() =>
        {
            nested(below).to_string()
        }
        [step, ..] if written != "null" => {
            return Err(invalid(format!(
                "There is no place for `{step}` in {key}. Look at what is there with `peacrab config get`."
            )));
        }
        _ => {
            source.replace_range(node.place.clone(), &nested(left).to_string());
            return Ok(source);
        }
    };
    Ok(add(source, node, &entry))
}

/// After the last entry, and after any comment there.
fn add(mut source: String, parent: &Node, entry: &str) -> String {
    let inside = at(&source, parent.place.start..parent.place.end - 1);
    let (end, last) = (
        parent.place.start + inside.trim_end().len(),
        parent.entries.last(),
    );
    let space = if inside.contains('\n') {
        let line = at(&source, 0..parent.place.end)
            .rsplit('\n')
            .next()
            .unwrap_or("");
        let indent = line.trim_end_matches(line.trim_start());
        format!("\n{indent}  ")
    } else {
        " ".repeat(usize::from(last.is_some()))
    };
    // Strict JSON stays strict.
    let comma = if last.is_some_and(|last| last.comma.is_some()) {
        ","
    } else {
        ""
    };
    source.insert_str(end, &format!("{space}{entry}{comma}"));
    if let Some(last) = last.filter(|last| last.comma.is_none()) {
        source.insert(last.value.place.end, ',');
    }
    source
}

pub fn unset(source: &str, key: &str) -> Result<String> {
    let ((mut source, top), steps) = (document(source)?, steps(key)?);
    let (Some((parent, index)), []) = find(&top, &steps) else {
        return Err(Code::NotFound.error(format!("{key} is not set in config.json.")));
    };
    let entry = &parent.entries[index];
    if let Some(comma) = entry.comma {
        source.remove(comma);
    }
    let (before, after) = (
        at(&source, 0..entry.start),
        at(&source, entry.value.place.end..source.len()),
    );
    let (kept, following) = (
        before.trim_end_matches([' ', '\t']),
        after.trim_start_matches([' ', '\t']),
    );
    source = match following
        .strip_prefix('\n')
        .filter(|_| kept.ends_with('\n'))
    {
        Some(next_line) => format!("{kept}{next_line}"),
        None => format!("{before}{after}"),
    };
    let previous = parent.entries[..index]
        .last()
        .filter(|_| entry.comma.is_none());
    if let Some(comma) = previous.and_then(|previous| previous.comma) {
        source.remove(comma);
    }
    Ok(source)
}
