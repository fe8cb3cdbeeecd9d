//! Folds a run of reads and searches into one line.

use unicode_width::UnicodeWidthStr;

use super::calls::{self, CallEnding};
use super::page::{Page, Span, Tone};
use super::visible;
use super::wrap::clipped;
use crate::protocol::{Call, CallDetail, ToolStatus, ToolView};
use crate::util::text::one_line;

/// A shorter run keeps a line for each call.
const MIN_FOLDED: usize = 3;
/// A longer run gets another line, so that the scrollback keeps up with the work.
const MAX_FOLDED: usize = 50;
const NAME_COLUMNS: usize = 40;

/// A lookup is a read or a search. This is a run of them that succeeded, and that has not been printed yet.
#[derive(Clone, Default)]
pub struct Lookups(Vec<(Call, CallEnding)>);

impl Lookups {
    /// Whether this call belongs in a run, or may do so once it has ended.
    pub fn takes(call: &Call, ending: Option<&CallEnding>) -> bool {
        let is_brief = |ending: &CallEnding| {
            ending.status == ToolStatus::Done && matches!(ending.view, Some(ToolView::Summary(_)))
        };
        matches!(call.detail, CallDetail::Read { .. } | CallDetail::Search { .. }) && ending.is_none_or(is_brief)
    }

    pub fn push(&mut self, call: Call, ending: CallEnding, page: &mut Page) {
        if self.0.len() == MAX_FOLDED {
            std::mem::take(self).write(page);
        }
        self.0.push((call, ending));
    }

    pub fn write(&self, page: &mut Page) {
        if self.0.len() < MIN_FOLDED {
            for (call, ending) in &self.0 {
                calls::heading(call, page);
                super::results::write(call, ending, page);
            }
            return;
        }
        let numbers = || self.0.iter().map(|(call, _)| call.number.0);
        let output = format!("(/output {}-{})", numbers().min().unwrap_or(0), numbers().max().unwrap_or(0));
        page.begin();
        page.write(Tone::Muted, "▸ ");
        let (whole, short) = (self.names(false), self.names(true));
        let fewer = (0..=page.width.min(self.0.len())).rev().map(|most| listing(&short, most));
        let room = page.room().saturating_sub(output.width() + 2);
        let fitting = [listing(&whole, usize::MAX)].into_iter().chain(fewer).find(|line| Span::width_of(line) <= room);
        page.write_spans(&fitting.unwrap_or_else(|| listing(&short, 0)));
        calls::remark(Tone::Muted, &output, page);
        page.end_line();
    }

    /// Each tool with the paths or patterns that it was given, in the order of their first use.
    fn names(&self, without_folders: bool) -> Vec<(&str, Vec<String>)> {
        let mut tools: Vec<(&str, Vec<String>)> = Vec::new();
        for (call, _) in &self.0 {
            let name = match &call.detail {
                CallDetail::Read { path } if without_folders => path.rsplit('/').find(|name| !name.is_empty()),
                detail => detail.parts().first().copied(),
            };
            let name = clipped(&one_line(&visible(name.unwrap_or("/")), 200), NAME_COLUMNS, "…");
            match tools.iter_mut().find(|(tool, _)| *tool == call.tool) {
                Some((_, names)) => names.push(name),
                None => tools.push((&call.tool, vec![name])),
            }
        }
        tools
    }
}

/// Such as `read a.rs, b.rs +3 · grep main`, with at most `most` names for each tool.
fn listing(tools: &[(&str, Vec<String>)], most: usize) -> Vec<Span> {
    let mut spans = Vec::new();
    for (tool, names) in tools {
        let (named, others) = names.split_at(most.min(names.len()));
        spans.extend((!spans.is_empty()).then(|| Span::new(Tone::Muted, " · ")));
        spans.push(Span::new(Tone::Strong, visible(tool)));
        spans.extend((!named.is_empty()).then(|| Span::new(Tone::Normal, format!(" {}", named.join(", ")))));
        let number =
            if named.is_empty() { format!(" ×{}", others.len()) } else { format!(" and {} more", others.len()) };
        spans.extend((!others.is_empty()).then(|| Span::new(Tone::Muted, number)));
    }
    spans
}
