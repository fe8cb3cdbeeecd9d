//! Tool calls: one line each, then a few words, a tail of the output or a diff.

use std::collections::VecDeque;

use super::page::{OutputStyle, Page, Tone};
use super::{safe, visible};
use crate::protocol::{Call, CallNumber, SurveyAnswer, SurveyItem, ToolStatus, ToolView};
use crate::util::text::{count, one_line};

const TAIL_LINES: usize = 5;
const DIFF_LINES: usize = 40;
/// The most characters shown of a call's subject, or of one line of its result.
const LINE_CHARS: usize = 400;

/// The lines of running calls. Calls that run at the same time are shown one after another, so that each result stands
/// under its own call.
#[derive(Default)]
pub struct CallLines {
    /// The running call whose line was printed last.
    shown: Option<Call>,
    /// The calls that wait for its end, some of them ended already.
    unshown: VecDeque<(Call, Option<CallEnding>)>,
    /// The diff of the last approval, which need not be printed twice.
    approved_diff: Option<String>,
}

/// How a call ended, and what to show of its result.
pub struct CallEnding {
    pub status: ToolStatus,
    /// `None` where the user has seen it already.
    pub view: Option<ToolView>,
}

impl CallLines {
    pub fn start(&mut self, call: &Call, page: &mut Page) {
        self.unshown.push_back((call.clone(), None));
        self.show_next(page);
    }

    pub fn end(&mut self, call: &Call, ending: CallEnding, page: &mut Page) {
        if self.shown.take_if(|shown| shown.number == call.number).is_some() {
            self.result(call.number, &ending, page);
        } else if let Some((_, slot)) = self.unshown.iter_mut().find(|(other, _)| other.number == call.number) {
            *slot = Some(ending);
        } else {
            self.unshown.push_back((call.clone(), Some(ending)));
        }
        self.show_next(page);
    }

    /// Shows every call that waits. One that is passed over gets its line again when it ends.
    pub fn catch_up(&mut self, page: &mut Page) {
        while !self.unshown.is_empty() {
            self.shown = None;
            self.show_next(page);
        }
    }

    /// The subject as this call's line shows it, if that line is the last thing printed.
    pub fn subject_above(&self, number: CallNumber, page: &Page) -> Option<String> {
        self.shown.as_ref().filter(|call| call.number == number && page.is_mid_line()).map(subject)
    }

    pub fn asked_about(&mut self, diff: &str) {
        self.approved_diff = Some(diff.to_owned());
    }

    fn show_next(&mut self, page: &mut Page) {
        while self.shown.is_none()
            && let Some((call, ending)) = self.unshown.pop_front()
        {
            heading(&call, page);
            match ending {
                Some(ending) => self.result(call.number, &ending, page),
                None => self.shown = Some(call),
            }
        }
    }

    fn result(&mut self, number: CallNumber, CallEnding { status, view }: &CallEnding, page: &mut Page) {
        let (tone, verdict) = match status {
            ToolStatus::Failed => (Tone::Bad, "failed"),
            ToolStatus::Refused => (Tone::Muted, "refused"),
            ToolStatus::Done | ToolStatus::Interrupted => (Tone::Muted, ""),
        };
        let approved_diff = self.approved_diff.take();
        match view {
            None => {}
            Some(ToolView::Survey(items)) => survey(items, page),
            // The turn's own line says so, once. `/output` has what the call got done.
            Some(ToolView::Summary(_) | ToolView::Output(_)) if *status == ToolStatus::Interrupted => {}
            Some(ToolView::Summary(words)) if verdict.is_empty() => remark(tone, words, page),
            Some(ToolView::Summary(words)) => remark(tone, &format!("{verdict}: {words}"), page),
            Some(ToolView::Output(output)) => {
                // A refusal's words say that it is one, so the verdict gets no line of its own.
                if *status != ToolStatus::Refused || page.is_mid_line() {
                    remark(tone, verdict, page);
                }
                tail(output, number, page);
            }
            Some(ToolView::Diff(text)) if approved_diff.as_ref() == Some(text) => remark(tone, verdict, page),
            Some(ToolView::Diff(text)) => short_diff(text, number, page),
        }
        page.end_line();
    }
}

/// On a full screen the line is left open for a remark.
fn heading(call: &Call, page: &mut Page) {
    page.begin();
    page.write(Tone::Muted, page.style.pick("▸ ", "tool: "));
    page.write(Tone::Strong, &one_line(&visible(&call.tool), LINE_CHARS));
    let subject = subject(call);
    if !subject.is_empty() {
        page.write(Tone::Normal, &format!(" {subject}"));
    }
    if !matches!(page.style, OutputStyle::Screen { .. }) {
        page.end_line();
    }
}

fn subject(call: &Call) -> String {
    one_line(&visible(&call.subject()), LINE_CHARS)
}

fn remark(tone: Tone, words: &str, page: &mut Page) {
    let words = one_line(&safe(words), LINE_CHARS);
    if !words.is_empty() {
        page.write(tone, &format!("  {words}"));
    }
}

fn tail(output: &str, number: CallNumber, page: &mut Page) {
    let output = safe(output);
    let lines: Vec<&str> = output.trim_end().lines().collect();
    let hidden = lines.len().saturating_sub(TAIL_LINES);
    if hidden > 0 {
        page.line(Tone::Muted, &format!("  ({}: /output {})", count(hidden, "earlier line"), number.0));
    }
    for line in &lines[hidden..] {
        page.line(Tone::Muted, &format!("  {}", shortened(line)));
    }
}

fn short_diff(text: &str, number: CallNumber, page: &mut Page) {
    // The call's line has named the file.
    let mut lines = text.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ "));
    for line in lines.by_ref().take(DIFF_LINES) {
        page.line(diff_tone(line), &format!("  {}", shortened(&visible(line))));
    }
    match lines.count() {
        0 => {}
        hidden => page.line(Tone::Muted, &format!("  ({}: /output {})", count(hidden, "more line"), number.0)),
    }
}

/// A whole unified diff, with no margin.
pub fn diff(text: &str, page: &mut Page) {
    text.lines().for_each(|line| page.line(diff_tone(line), &visible(line)));
}

fn diff_tone(line: &str) -> Tone {
    match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Tone::Strong,
        [b'+', ..] => Tone::Good,
        [b'-', ..] => Tone::Bad,
        _ => Tone::Muted,
    }
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LINE_CHARS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}

fn survey(items: &[SurveyItem], page: &mut Page) {
    for (number, item) in (1..).zip(items) {
        let answer = match &item.answer {
            SurveyAnswer::Given(text) => text,
            SurveyAnswer::Skipped => "(skipped)",
            SurveyAnswer::TimedOut => "(timed out)",
            SurveyAnswer::Cancelled => "(cancelled)",
        };
        let indented = |text: &str| safe(text).replace('\n', "\n      ");
        page.line(Tone::Muted, &format!("  Q{number}: {}", indented(&item.question)));
        page.line(Tone::Normal, &format!("  A{number}: {}", indented(answer)));
    }
}
