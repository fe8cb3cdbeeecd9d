//! Tool calls: one line each, then a few words, a tail of the output or a diff.

use std::collections::VecDeque;

use super::page::{Medium, Page, Tone};
use super::{safe, visible};
use crate::protocol::{Call, CallNumber, SurveyAnswer, SurveyItem, ToolStatus, ToolView};
use crate::text::{count, one_line};

const TAIL_LINES: usize = 5;
const DIFF_LINES: usize = 40;
/// The most characters shown of a call's subject, or of one line of its result.
const LINE_CHARS: usize = 400;

/// Calls that run side by side are shown one after another, so that each result stands under its call.
#[derive(Default)]
pub struct Calls {
    /// The running call whose line is the last thing on the page.
    shown: Option<Call>,
    unshown: VecDeque<Call>,
    /// Running calls whose line is further up.
    passed: Vec<CallNumber>,
    /// The diff of the last approval, which need not be printed twice.
    approved_diff: Option<String>,
}

impl Calls {
    pub fn start(&mut self, call: &Call, page: &mut Page) {
        self.unshown.push_back(call.clone());
        self.show_next(page);
    }

    /// Something else is about to be printed.
    pub fn step_aside(&mut self, page: &mut Page) {
        self.passed.extend(self.shown.take().map(|call| call.number));
        for call in self.unshown.drain(..) {
            heading(&call, page);
            self.passed.push(call.number);
        }
    }

    /// What the last line of the page says of its call, so that an approval need not say it again.
    pub fn subject_above(&self) -> Option<String> {
        self.shown.as_ref().filter(|_| self.unshown.is_empty()).map(subject)
    }

    pub fn asked_about(&mut self, diff: &str) {
        self.approved_diff = Some(diff.to_owned());
    }

    /// `surveys` is false where the user has just seen the survey as they answered it.
    pub fn end(&mut self, call: &Call, status: ToolStatus, view: &ToolView, surveys: bool, page: &mut Page) {
        let shown = self.shown.take().map(|call| call.number);
        let (is_last, is_above) = (shown == Some(call.number), self.passed.contains(&call.number));
        self.passed.retain(|number| *number != call.number);
        self.unshown.retain(|other| other.number != call.number);
        if !is_last && (!is_above || shown.is_some() || !self.passed.is_empty()) {
            self.passed.extend(shown);
            heading(call, page);
        }

        let tone = if status == ToolStatus::Failed { Tone::Bad } else { Tone::Muted };
        let verdict = match status {
            ToolStatus::Failed => "failed",
            ToolStatus::Refused => "refused",
            ToolStatus::Done | ToolStatus::Interrupted => "",
        };
        match view {
            ToolView::Survey(items) if surveys => survey(items, page),
            ToolView::Survey(_) => {}
            // The turn's own line says so, once.
            ToolView::Summary(_) if status == ToolStatus::Interrupted => {}
            ToolView::Summary(words) if verdict.is_empty() => remark(tone, words, page),
            ToolView::Summary(words) => remark(tone, &format!("{verdict}: {words}"), page),
            ToolView::Output(output) => {
                remark(tone, verdict, page);
                tail(output, call.number, page);
            }
            ToolView::Diff(text) if self.approved_diff.as_ref() == Some(text) => remark(tone, verdict, page),
            ToolView::Diff(text) => short_diff(text, call.number, page),
        }
        self.approved_diff = None;
        page.end_line();
        self.show_next(page);
    }

    fn show_next(&mut self, page: &mut Page) {
        if self.shown.is_none()
            && let Some(call) = self.unshown.pop_front()
        {
            heading(&call, page);
            self.shown = Some(call);
        }
    }
}

/// On a full screen the line is left open for a remark.
fn heading(call: &Call, page: &mut Page) {
    page.begin();
    page.write(Tone::Muted, page.medium.pick("▸ ", "tool: "));
    page.write(Tone::Strong, &one_line(&visible(&call.tool), LINE_CHARS));
    let subject = subject(call);
    if !subject.is_empty() {
        page.write(Tone::Normal, &format!(" {subject}"));
    }
    if !matches!(page.medium, Medium::Screen { .. }) {
        page.end_line();
    }
}

fn subject(call: &Call) -> String {
    one_line(&visible(&call.subject), LINE_CHARS)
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
