//! Documents that are not text. A confined program makes text of one; failing that, a PDF can go to the model.

mod attachments;
mod convert;
mod limits;
mod reading;
mod scans;
mod usual;

use std::collections::BTreeMap;
use std::io::Read;

use peacrab::agent::tool::{Context, Converter, Outcome, Show, ToolError, forbidden};
use peacrab::agent::{Hook, Plan, Run};
use peacrab::base::{Block, Halt, is_identifier, masks};
use peacrab::config::{Checked, Config, Document, Section, require};
use peacrab::extension::Rows;

use self::reading::Rendering;

pub const ROWS: Rows = &[
    &Section {
        keys: &["converters"],
        read,
        check: |_| Ok(()),
    },
    &Converter {
        kind_of: reading::kind_of,
        convert,
    },
    &(&Attachments as &dyn Hook),
];

/// Programs and their arguments, by a file's extension.
struct Converters(BTreeMap<String, Vec<String>>);

fn read(document: &Document, config: &mut Config) -> Checked {
    let converters = Converters(document.get("converters")?);
    for (extension, words) in &converters.0 {
        masks::register_within("command", &words.join(" "));
        let key = format!("converters.{extension}");
        require(
            is_identifier(extension.trim_start_matches('.')),
            &key,
            "the key is a file's extension, such as docx",
        )?;
        require(
            words.first().is_some_and(|program| !program.is_empty()),
            &key,
            "give the program and its arguments, as a list",
        )?;
    }
    config.set_section(converters);
    Ok(())
}

fn convert(
    context: &Context,
    kind: String,
    content: &mut dyn Read,
    show: Show,
) -> Result<Outcome, ToolError> {
    let Context {
        config,
        cancel,
        takes_pdf,
        ..
    } = *context;
    let document = reading::Document {
        config,
        store: &context.toolbox.store,
        cancel,
        takes_pdf,
        kind,
    };
    let Rendering { text, whole } = reading::render(&document, content).map_err(forbidden)?;
    let mut outcome = match text {
        Some(text) => show(&text)?,
        None => Outcome::ok(Vec::new(), "PDF".into()),
    };
    outcome.content.extend(whole);
    Ok(outcome)
}

struct Attachments;

impl Hook for Attachments {
    fn on_files(&self, run: &Run, plan: &Plan, files: Vec<Block>) -> Result<Vec<Block>, Halt> {
        attachments::open_all(run, plan, files)
    }
}
