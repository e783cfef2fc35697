//! The pages of a PDF that its text does not cover.

use std::collections::BTreeMap;

use peacrab::base::text;

use super::limits::{LISTED_PAGES_BYTES, STAMP_BYTES};

pub struct Scans {
    /// Counted from 1.
    numbers: Vec<usize>,
    pages: usize,
}

impl Scans {
    /// A form feed ends each page. A scan may bear its number, or a scanner's stamp that other pages have too.
    pub fn among(text: &str) -> Scans {
        let stamp = |page: &str| {
            let is_short = page.split_whitespace().map(str::len).sum::<usize>() <= STAMP_BYTES;
            is_short.then(|| page.replace(|c: char| !c.is_alphabetic(), ""))
        };
        let mut stamps: Vec<_> = text.split('\u{c}').map(stamp).collect();
        stamps.pop();
        let mut seen = BTreeMap::new();
        for stamp in stamps.iter().flatten() {
            *seen.entry(stamp).or_insert(0) += 1;
        }
        let is_scan = |own: &String| own.is_empty() || seen[own] > 1;
        let numbers = (1..).zip(&stamps);
        Scans {
            numbers: numbers
                .filter(|(_, own)| own.as_ref().is_some_and(is_scan))
                .map(|(number, _)| number)
                .collect(),
            pages: stamps.len(),
        }
    }

    /// A book's few blank pages are no reason to send all of it as pictures.
    pub fn are_many(&self) -> bool {
        !self.numbers.is_empty() && self.numbers.len() * 5 >= self.pages
    }

    /// A line for the start of the text, if any page lacks its own.
    pub fn remark(&self, is_sent_whole: bool) -> Option<String> {
        let first = self.numbers.first()?;
        let runs = self.numbers.chunk_by(|page, next| page + 1 == *next);
        let runs = runs.map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        let listed = text::preview(&runs.collect::<Vec<_>>().join(", "), LISTED_PAGES_BYTES);
        let way = match is_sent_whole {
            true => "The PDF itself is attached.".into(),
            false => format!(
                "`pdftoppm -png -f {first} -l {first} FILE page` makes an image of one, and a converter with OCR could read all."
            ),
        };
        Some(format!(
            "[Of its {}, these have no text and may be scans: {listed}. {way}]\n",
            text::count(self.pages, "page")
        ))
    }
}
