//! The lines of tool calls, and the order in which they are printed.

use std::collections::VecDeque;

use unicode_width::UnicodeWidthStr;

use super::lookups::Lookups;
use super::page::{OutputStyle, Page, Tone};
use super::wrap::{WordWrapper, wrapped};
use super::{results, safe, visible};
use crate::protocol::{Call, CallDetail, CallNumber, ToolStatus, ToolView};
use crate::util::text::{count, head, one_line};

/// The most characters shown of a call's subject, or of a remark about it.
const LINE_CHARS: usize = 400;
/// A screen shows a command up to these limits. A file gets all of it.
const COMMAND_LINES: usize = 20;
const COMMAND_BYTES: usize = 1600;

/// The lines of running calls. Calls that run at the same time are shown one after another, so that each result stands
/// under its own call.
#[derive(Default)]
pub struct CallLines {
    /// Whether runs of reads and searches are folded.
    folds: bool,
    lookups: Lookups,
    /// The running call whose line was printed last.
    shown: Option<Call>,
    /// The calls that wait for its end, some of them ended already.
    unshown: VecDeque<(Call, Option<CallEnding>)>,
    /// The diff of the last approval, which need not be printed twice.
    approved_diff: Option<String>,
}

/// How a call ended, and what to show of its result.
#[derive(Clone)]
pub struct CallEnding {
    pub status: ToolStatus,
    /// `None` where the user has seen it already.
    pub view: Option<ToolView>,
}

impl CallLines {
    pub fn new(folds: bool) -> Self {
        Self { folds, ..Self::default() }
    }

    pub fn start(&mut self, call: &Call, page: &mut Page) {
        self.unshown.push_back((call.clone(), None));
        self.show_next(page);
    }

    pub fn end(&mut self, call: &Call, ending: CallEnding, page: &mut Page) {
        if self.shown.take_if(|shown| shown.number == call.number).is_some() {
            self.result(call, ending, page);
        } else if let Some((_, slot)) = self.unshown.iter_mut().find(|(other, _)| other.number == call.number) {
            *slot = Some(ending);
        } else {
            self.unshown.push_back((call.clone(), Some(ending)));
        }
        self.show_next(page);
    }

    /// Shows every call that waits. One that is passed over gets its line again when it ends.
    pub fn catch_up(&mut self, page: &mut Page) {
        self.end_lookups(page);
        while let Some((call, ending)) = self.unshown.pop_front() {
            self.shown = None;
            self.show(call, ending, page);
        }
    }

    /// Prints the run of reads and searches so far, as something else is about to be printed.
    pub fn end_lookups(&mut self, page: &mut Page) {
        std::mem::take(&mut self.lookups).write(page);
    }

    /// Writes the run that may still grow, and the read or search that is under way.
    pub fn preview(&self, page: &mut Page) {
        self.lookups.write(page);
        if let (None, Some((call, _))) = (&self.shown, self.unshown.front()) {
            heading(call, page);
        }
    }

    /// Whether the last thing printed is this call's line, with all of `command` in it.
    pub fn shows_above(&self, number: CallNumber, command: &str, page: &Page) -> bool {
        let is_whole = |call: &Call| matches!(&call.detail, CallDetail::Command(its) if its == command);
        let is_above = self.shown.as_ref().is_some_and(|call| call.number == number && is_whole(call));
        is_above
            && (page.is_mid_line() || page.style == OutputStyle::File)
            && shown_part(command.trim(), page.style) == command.trim()
    }

    pub fn asked_about(&mut self, diff: &str) {
        self.approved_diff = Some(diff.to_owned());
    }

    fn show_next(&mut self, page: &mut Page) {
        while self.shown.is_none()
            && let Some((call, ending)) = self.unshown.pop_front()
        {
            match (self.folds && Lookups::takes(&call, ending.as_ref()), ending) {
                (true, Some(ending)) => self.lookups.push(call, ending, page),
                (true, None) => return self.unshown.push_front((call, None)),
                (false, ending) => self.show(call, ending, page),
            }
        }
    }

    fn show(&mut self, call: Call, ending: Option<CallEnding>, page: &mut Page) {
        self.end_lookups(page);
        heading(&call, page);
        match ending {
            Some(ending) => self.result(&call, ending, page),
            None => self.shown = Some(call),
        }
    }

    fn result(&mut self, call: &Call, mut ending: CallEnding, page: &mut Page) {
        if self.approved_diff.take().is_some_and(|diff| ending.view == Some(ToolView::Diff(diff))) {
            ending.view = None;
        }
        results::write(call, &ending, page);
    }
}

/// Writes the tool and what it is given. On a full screen the line is left open for a remark.
pub fn heading(call: &Call, page: &mut Page) {
    page.begin();
    page.write(Tone::Muted, page.style.pick("▸ ", "tool: "));
    page.write(Tone::Strong, &one_line(&visible(&call.tool), LINE_CHARS));
    if let CallDetail::Command(command) = &call.detail {
        command_lines(command.trim(), call.number, page);
    } else if !call.subject().is_empty() {
        let mut wrapper = WordWrapper::continuing(2);
        wrapper.push(Tone::Normal, &format!(" {}", visible(&call.subject())), page);
        wrapper.place_word(page);
    }
    if !page.style.redraws() {
        page.end_line();
    }
}

/// A command keeps its own lines, and gets no others, so that it reads as it ran.
fn command_lines(command: &str, number: CallNumber, page: &mut Page) {
    let shown = shown_part(command, page.style);
    for (index, line) in visible(shown).split('\n').enumerate() {
        if index == 0 {
            page.write(Tone::Normal, " ");
        } else {
            page.write(Tone::Muted, page.style.pick("\n  │ ", "\n  | "));
        }
        page.write(Tone::Normal, line);
    }
    let left_out = match command[shown.len()..].strip_prefix('\n') {
        _ if shown.len() == command.len() => return,
        Some(lines) => count(lines.lines().count(), "more line"),
        None => count(command[shown.len()..].chars().count(), "more character"),
    };
    wrapped(Tone::Warning, &format!("  ({left_out} of the command: /output {})", number.0), page);
}

fn shown_part(command: &str, style: OutputStyle) -> &str {
    if style == OutputStyle::File {
        return command;
    }
    let end = command.match_indices('\n').nth(COMMAND_LINES - 1).map_or(command.len(), |(at, _)| at);
    head(&command[..end], COMMAND_BYTES)
}

/// Adds a few words after a call's line, or below it if they don't fit there.
pub fn remark(tone: Tone, words: &str, page: &mut Page) {
    let words = one_line(&safe(words), LINE_CHARS);
    if words.is_empty() {
        return;
    }
    if page.is_mid_line() && words.width() + 2 <= page.room() {
        page.write(tone, &format!("  {words}"));
    } else {
        wrapped(tone, &format!("  {words}"), page);
    }
}
