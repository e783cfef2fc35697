//! Tables: a line for each row, in which each value keeps its column. An arrow stands in a place that
//! the cell to the left or above spans.

use super::layout::{Gap, Layout, Position};
use super::tokens::Tag;
use crate::ext::fetch::limits::{HTML_CELL_BYTES, HTML_SPANNED_COLUMNS};

#[derive(Default)]
pub struct Table {
    row: usize,
    column: usize,
    /// For each column, the first row that no earlier cell reaches.
    free_from: Vec<usize>,
    /// The open cell, for as long as it stays in its row's line.
    cell: Option<Position>,
    /// The further columns of the open cell.
    spanned: usize,
}

impl Table {
    /// Whether the open cell is kept in its row's line.
    pub fn is_folding(&self, text: &Layout) -> bool {
        self.cell
            .is_some_and(|cell| text.position().length - cell.length < HTML_CELL_BYTES)
    }

    /// What a line break becomes inside this table.
    pub fn fold(&self, gap: Gap, text: &Layout) -> Gap {
        match self.cell {
            Some(cell) if !text.has_written_since(cell) => Gap::None,
            _ if self.is_folding(text) => Gap::Clause,
            _ => gap,
        }
    }

    /// For content that cannot be put in one line.
    pub fn unfold(&mut self, text: &mut Layout) {
        if self.cell.take().is_some() {
            text.write_marks();
        }
    }

    /// No cell spans from one group of rows into the next.
    pub fn start_group(&mut self) {
        self.free_from.clear();
    }

    pub fn start_row(&mut self) {
        self.row += 1;
        self.column = 0;
    }

    pub fn end_row(&mut self, start: Position, text: &mut Layout) {
        // After a cell with lines of its own, the bar would stand alone.
        if text.has_written_since(start) && text.gap < Gap::Line {
            self.pass_spanned(text);
            text.widen(Gap::Space);
            text.open("|");
            text.write_marks();
        }
    }

    pub fn start_cell(&mut self, tag: &Tag, text: &mut Layout) {
        self.pass_spanned(text);
        let span = |name| tag.number(name).and_then(|span| usize::try_from(span).ok());
        let columns = span("colspan").unwrap_or(1).clamp(1, HTML_SPANNED_COLUMNS);
        let free_from = match span("rowspan").unwrap_or(1) {
            0 => usize::MAX,
            rows => self.row.saturating_add(rows),
        };
        let end = self.column + columns;
        if free_from > self.row + 1 && end <= HTML_SPANNED_COLUMNS {
            self.free_from.resize(self.free_from.len().max(end), 0);
            self.free_from[self.column..end].fill(free_from);
        }
        (self.column, self.spanned) = (end, columns - 1);
        text.widen(Gap::Space);
        text.open("| ");
        self.cell = Some(text.position());
    }

    pub fn end_cell(&mut self, start: Position, text: &mut Layout) {
        let has_words = text.has_written_since(start);
        if has_words && self.cell.is_some() {
            text.gap = Gap::Space;
        }
        let filler = if has_words { "| ← " } else { "| " };
        if self.spanned > 0 && text.reserve(self.spanned * filler.len()) {
            text.open(&filler.repeat(self.spanned));
        }
        (self.cell, self.spanned) = (None, 0);
    }

    fn pass_spanned(&mut self, text: &mut Layout) {
        const FILLER: &str = "| ↑ ";
        while self
            .free_from
            .get(self.column)
            .is_some_and(|&free| free > self.row)
            && text.reserve(FILLER.len())
        {
            text.open(FILLER);
            self.column += 1;
        }
    }
}
