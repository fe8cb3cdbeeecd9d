//! Lays out a table in aligned columns or, where those don't fit, as one record for each row.

use super::super::page::{Page, Span, Tone};
use super::super::wrap::{WordWrapper, wrapped};
use super::inline::InlineText;

/// A longer table is shown in parts, so that it doesn't hold back the stream for long.
const MAX_HELD_ROWS: usize = 100;
const COLUMN_GAP: usize = 2;
/// The last column may wrap if it gets at least this much room.
const MIN_WRAPPED_COLUMNS: usize = 24;

type Cell = Vec<Span>;

/// The lines of a table, which are held until its end because any of them may widen a column.
#[derive(Default)]
pub struct Table {
    lines: Vec<String>,
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn push(&mut self, line: &str, page: &mut Page) {
        if self.lines.len() >= MAX_HELD_ROWS {
            let header = self.has_header().then(|| self.lines[..2].to_vec());
            self.flush(page);
            page.gap();
            self.lines = header.unwrap_or_default();
        }
        self.lines.push(line.to_owned());
    }

    pub fn flush(&mut self, page: &mut Page) {
        if self.has_header() {
            page.end_line();
            TableLayout::new(&self.lines, page).write(page);
        } else {
            self.lines.iter().for_each(|line| wrapped(Tone::Normal, line, page));
        }
        self.lines.clear();
    }

    fn has_header(&self) -> bool {
        self.lines.get(1).is_some_and(|line| line.contains('-') && line.chars().all(|c| "|-: ".contains(c)))
    }
}

struct TableLayout<'a> {
    header: Vec<Cell>,
    /// The cells of the line under the header, such as `---:`.
    alignments: Vec<&'a str>,
    rows: Vec<Vec<Cell>>,
    widths: Vec<usize>,
}

impl<'a> TableLayout<'a> {
    fn new(lines: &'a [String], page: &Page) -> Self {
        let parse = |line: &str, tone: Tone| -> Vec<Cell> {
            let spans = |cell: &str| cell.replace("\\|", "|").replace("<br>", " ").replace('\t', " ");
            cells(line).into_iter().map(|cell| InlineText::parse(&spans(cell), tone.into(), page.style).spans).collect()
        };
        let mut header = parse(&lines[0], Tone::Strong);
        let mut rows: Vec<_> = lines[2..].iter().map(|line| parse(line, Tone::Normal)).collect();
        let columns = rows.iter().map(Vec::len).fold(header.len(), usize::max);
        rows.iter_mut().chain([&mut header]).for_each(|row| row.resize(columns, Cell::new()));
        let width = |column: usize| rows.iter().chain([&header]).map(|row| Span::width_of(&row[column])).max();
        let widths = (0..columns).filter_map(width).collect();
        Self { header, alignments: cells(&lines[1]), rows, widths }
    }

    fn write(mut self, page: &mut Page) {
        let Some((last, others)) = self.widths.split_last_mut() else { return };
        let indent: usize = others.iter().map(|width| width + COLUMN_GAP).sum();
        let room = page.width.saturating_sub(indent);
        if *last > room && (room < MIN_WRAPPED_COLUMNS || indent > page.width / 3 * 2) && !self.rows.is_empty() {
            return self.write_records(page);
        }
        *last = room.min(*last);
        self.write_row(&self.header, indent, page);
        let rules: Vec<_> = self.widths.iter().map(|width| page.style.pick("─", "-").repeat(*width)).collect();
        page.line(Tone::Muted, &rules.join(&" ".repeat(COLUMN_GAP)));
        self.rows.iter().for_each(|row| self.write_row(row, indent, page));
    }

    fn write_row(&self, row: &[Cell], indent: usize, page: &mut Page) {
        let mut spaces = 0;
        for (column, (cell, width)) in row.iter().zip(&self.widths).enumerate() {
            let spare = width.saturating_sub(Span::width_of(cell));
            let before = match self.alignments.get(column).map(|rule| (rule.starts_with(':'), rule.ends_with(':'))) {
                Some((false, true)) => spare,
                Some((true, true)) => spare / 2,
                _ => 0,
            };
            spaces += before;
            if spare < *width {
                page.write(Tone::Normal, &" ".repeat(std::mem::take(&mut spaces)));
                write_cell(cell, indent, page);
            }
            spaces += spare - before + COLUMN_GAP;
        }
        page.end_line();
    }

    fn write_records(&self, page: &mut Page) {
        let widest = self.header.iter().map(|name| Span::width_of(name)).max().unwrap_or(0) + COLUMN_GAP;
        let is_aligned = widest <= page.width / 2;
        for (index, row) in self.rows.iter().enumerate() {
            if index > 0 {
                page.gap();
            }
            for (name, cell) in self.header.iter().zip(row) {
                let mut wrapper = WordWrapper::new(
                    Vec::new(),
                    vec![Span::new(Tone::Normal, " ".repeat(if is_aligned { widest } else { COLUMN_GAP }))],
                );
                name.iter().for_each(|span| wrapper.push(Tone::Muted, &span.text, page));
                let padding = if is_aligned { widest - 1 - Span::width_of(name) } else { 1 };
                wrapper.push(Tone::Muted, &format!(":{}", " ".repeat(padding)), page);
                cell.iter().for_each(|span| wrapper.push_span(span, page));
                wrapper.end_line(page);
            }
        }
    }
}

fn write_cell(cell: &Cell, indent: usize, page: &mut Page) {
    if Span::width_of(cell) <= page.room() {
        return page.write_spans(cell);
    }
    let mut wrapper = WordWrapper::continuing(indent);
    cell.iter().for_each(|span| wrapper.push(span.style, &span.text, page));
    wrapper.place_word(page);
}

/// Splits a row at its bars, other than those that are escaped or within backticks.
fn cells(line: &str) -> Vec<&str> {
    let line = line.trim().strip_prefix('|').unwrap_or(line);
    let (mut cells, mut start, mut is_in_code) = (Vec::new(), 0, false);
    for (at, c) in line.char_indices().filter(|(at, _)| !line[..*at].ends_with('\\')) {
        match c {
            '`' => is_in_code = !is_in_code && line[at + 1..].contains('`'),
            '|' if !is_in_code => {
                cells.push(line[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    cells.extend(Some(line[start..].trim()).filter(|last| !last.is_empty() || start == 0));
    cells
}
