//! What is shown under a call's line: a few words, the reason for a failure, the end of the output, or a diff.

use super::calls::{CallEnding, remark};
use super::diff::DiffLines;
use super::page::{OutputStyle, Page, Tone};
use super::wrap::{clipped, wrapped};
use super::{safe, visible};
use crate::protocol::{Call, CallDetail, CallNumber, SurveyAnswer, SurveyItem, ToolStatus, ToolView};
use crate::util::text::count;

/// How many lines of output are shown in a file, or after a failure.
const TAIL_LINES: usize = 5;
const SHORT_TAIL_LINES: usize = 3;
const FILE_DIFF_LINES: usize = 40;
const SCREEN_DIFF_LINES: usize = 10;
/// The most columns shown of one line of a result.
const LINE_COLUMNS: usize = 400;

pub fn write(call: &Call, CallEnding { status, view }: &CallEnding, page: &mut Page) {
    let (tone, verdict) = match status {
        ToolStatus::Failed => (Tone::Bad, "failed"),
        ToolStatus::Refused => (Tone::Muted, "refused"),
        ToolStatus::Done | ToolStatus::Interrupted => (Tone::Muted, ""),
    };
    // Words after the last line of a script would read as a part of it.
    if matches!(&call.detail, CallDetail::Command(command) if command.trim().contains('\n')) {
        page.end_line();
    }
    match view {
        None => {}
        Some(ToolView::Survey(items)) => survey(items, page),
        // The turn's own line says so, once. `/output` has what the call got done.
        Some(ToolView::Summary(_) | ToolView::Output(_)) if *status == ToolStatus::Interrupted => {}
        Some(ToolView::Summary(words)) if verdict.is_empty() => remark(tone, words, page),
        Some(ToolView::Summary(words)) => remark(tone, &format!("{verdict}: {words}"), page),
        Some(ToolView::Output(output)) if *status == ToolStatus::Failed => failure(call, &safe(output), page),
        Some(ToolView::Output(output)) if *status == ToolStatus::Refused => {
            // A refusal's words say that it is one, so the verdict gets no line of its own.
            if page.is_mid_line() {
                remark(tone, verdict, page);
            }
            first_lines(&safe(output), call.number, page);
        }
        Some(ToolView::Output(output)) => {
            let limit = if page.style == OutputStyle::File { TAIL_LINES } else { SHORT_TAIL_LINES };
            last_lines(&safe(output), limit, call.number, page);
        }
        Some(ToolView::Diff(text)) if page.style == OutputStyle::File => unified_diff(text, call.number, page),
        Some(ToolView::Diff(text)) => {
            let diff = DiffLines::read(text);
            remark(Tone::Muted, &diff.counts(), page);
            let hidden = diff.write_changes(SCREEN_DIFF_LINES, page);
            left_out(hidden, "more line", call.number, page);
        }
    }
    page.end_line();
}

/// A command's reason is the note in brackets after its output. Any other failure begins with its reason.
fn failure(call: &Call, output: &str, page: &mut Page) {
    let mut lines: Vec<&str> = output.trim_end().lines().collect();
    let notes = lines.iter().rev().take_while(|line| line.starts_with('[') && line.ends_with(']')).count();
    let is_ending =
        |line: &&str| ["[exit code ", "[killed ", "[timed out "].iter().any(|start| line.starts_with(start));
    let ending = lines.iter().rposition(is_ending).filter(|at| *at >= lines.len() - notes);
    if let (CallDetail::Command(_) | CallDetail::Task { .. }, Some(at)) = (&call.detail, ending) {
        remark(Tone::Bad, &format!("failed: {}", lines.remove(at).trim_matches(['[', ']'])), page);
        return last_lines(&lines.join("\n"), TAIL_LINES, call.number, page);
    }
    let (reason, rest) = output.trim().split_once('\n').unwrap_or((output.trim(), ""));
    remark(Tone::Bad, format!("failed: {reason}").trim_end_matches([':', ' ']), page);
    if rest.lines().count() <= SHORT_TAIL_LINES || page.style == OutputStyle::File {
        first_lines(rest, call.number, page);
    } else {
        left_out(rest.lines().count(), "more line", call.number, page);
    }
}

fn first_lines(text: &str, number: CallNumber, page: &mut Page) {
    let mut lines = text.trim_end().lines();
    for line in lines.by_ref().take(TAIL_LINES) {
        wrapped(Tone::Muted, &format!("  {}", clipped(line, LINE_COLUMNS, "...")), page);
    }
    left_out(lines.count(), "more line", number, page);
}

fn last_lines(output: &str, limit: usize, number: CallNumber, page: &mut Page) {
    let lines: Vec<&str> = output.trim_end().lines().collect();
    let is_shown = |line: &str| page.style == OutputStyle::File || !line.trim().is_empty();
    // On a screen, saying that one line is left out would take as much room as that line.
    let limit = if lines.len() == limit + 1 && page.style != OutputStyle::File { limit + 1 } else { limit };
    let mut shown: Vec<_> = lines.iter().enumerate().rev().filter(|(_, line)| is_shown(line)).take(limit).collect();
    shown.reverse();
    let hidden = shown.first().map_or(0, |(index, _)| *index);
    left_out(hidden, "earlier line", number, page);
    // Once `/output` has been named, a long line of a call that went well takes only one row.
    let columns = if hidden > 0 && limit == SHORT_TAIL_LINES { page.width.saturating_sub(2) } else { usize::MAX };
    for (_, line) in shown {
        let line = clipped(line, columns.min(LINE_COLUMNS), page.style.pick("…", "..."));
        page.line(Tone::Muted, &format!("  {line}"));
    }
}

fn unified_diff(text: &str, number: CallNumber, page: &mut Page) {
    let mut lines = text.lines();
    for line in lines.by_ref().take(FILE_DIFF_LINES) {
        page.line(Tone::Normal, &format!("  {}", clipped(&visible(line), LINE_COLUMNS, "...")));
    }
    left_out(lines.count(), "more line", number, page);
}

fn left_out(lines: usize, noun: &str, number: CallNumber, page: &mut Page) {
    if lines > 0 {
        if !page.style.redraws() {
            page.end_line();
        }
        remark(Tone::Muted, &format!("({}: /output {})", count(lines, noun), number.0), page);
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
        wrapped(Tone::Muted, &format!("  Q{number}: {}", indented(&item.question)), page);
        wrapped(Tone::Normal, &format!("  A{number}: {}", indented(answer)), page);
    }
}
