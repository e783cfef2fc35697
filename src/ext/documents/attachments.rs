//! Documents that came with a message. Their start goes into it, which a small model, or one without `read`, needs.

use std::fs::File;
use std::io::{BufRead, BufReader};

use peacrab::agent::{Plan, Run};
use peacrab::base::{Block, Halt, Notice, disk, text};
use peacrab::queue::Quote;

use super::limits::DOCUMENT_SHOWN_BYTES;
use super::reading::{Rendering, kind_of, render};

/// `references`, each document's followed by its text or by why there is none.
pub fn open_all(run: &Run, plan: &Plan, references: Vec<Block>) -> Result<Vec<Block>, Halt> {
    let (config, store, model) = (run.config, &*run.services.toolbox.store, &plan.models[0]);
    let count = references
        .iter()
        .filter_map(|reference| store.referred_to(reference))
        .count();
    let mut blocks = Vec::new();
    for reference in references {
        let document = store.referred_to(&reference).and_then(|path| {
            let mut content = BufReader::new(File::open(&path).ok()?);
            Some((
                kind_of(config, disk::file_name(&path), content.fill_buf().ok()?)?,
                content,
            ))
        });
        blocks.push(reference);
        let Some((kind, content)) = document else {
            continue;
        };
        run.events.awaiting("a document's text");
        // A token has at least two bytes, so all of them take at most a quarter of the window.
        let share =
            (run.services.models.window(model, run.cancel)? / 2 / count).min(DOCUMENT_SHOWN_BYTES);
        let document = super::reading::Document {
            config,
            store,
            cancel: run.cancel,
            takes_pdf: run.takes_pdf(model),
            kind,
        };
        match render(&document, content) {
            Ok(Rendering { text, whole }) => {
                if let Some(whole) = whole {
                    blocks.splice(blocks.len() - 1.., [whole]);
                }
                blocks.extend(text.map(|text| start_of(&text, share)));
            }
            Err(problem) => {
                run.cancel.check()?;
                run.events
                    .notice(Notice::Warning, format!("Sorry, {problem}."));
                blocks.push(Block::text(format!("[Tell the user that {problem}.]")));
            }
        }
    }
    Ok(blocks)
}

fn start_of(whole: &str, bytes: usize) -> Block {
    let shown = text::head(whole, bytes);
    let source = if shown.len() < whole.len() {
        format!(
            "That file's start; for the rest, read it with offset {}",
            shown.matches('\n').count() + 1
        )
    } else {
        "That file's text".into()
    };
    Quote {
        source,
        text: shown.trim_end().to_owned(),
    }
    .as_data()
}
