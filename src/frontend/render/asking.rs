//! Lays out a question above its answer row. Its words are in [`super::questions`].

use super::calls::CallLines;
use super::diff::DiffLines;
use super::page::{OutputStyle, Page, Tone};
use super::wrap::wrapped;
use super::{question_text, visible};
use crate::protocol::{CallRef, Question, QuestionBody};
use crate::util::text::count;

/// On a screen, a longer diff is summed up, so that the question fits the window with what it is about.
const WHOLE_DIFF_LINES: usize = 40;
const SUMMED_UP_LINES: usize = 12;

pub fn write(question: &Question, calls: &mut CallLines, page: &mut Page) {
    // A file gets the whole survey when it ends.
    if matches!(question.body, QuestionBody::Survey { .. }) && page.style == OutputStyle::File {
        return;
    }
    calls.catch_up(page);
    if let Some(diff) = question.body.diff() {
        proposed_diff(diff, page);
        calls.asked_about(diff);
    }
    let text = question_text(question);
    let QuestionBody::Approval { call, request } = &question.body else {
        return wrapped(Tone::Normal, visible(&text).trim_end(), page);
    };
    let around_command = request.command().and_then(|command| text.split_once(&format!("\n{command}\n")));
    let (asked, keys) = around_command.or(text.split_once('\n')).unwrap_or((&text, ""));
    let is_above = |command| matches!(call, CallRef::Foreground(number) if calls.shows_above(*number, command, page));
    let command = request.command().filter(|command| around_command.is_some() && !is_above(command));
    wrapped(Tone::Strong, &visible(asked), page);
    // A command gets no added newline, which would change what it seems to do.
    page.line(Tone::Normal, &visible(command.unwrap_or_default()));
    wrapped(Tone::Normal, &visible(keys), page);
}

fn proposed_diff(text: &str, page: &mut Page) {
    let diff = DiffLines::read(text);
    if page.style == OutputStyle::File || text.lines().count() <= WHOLE_DIFF_LINES {
        return diff.write_whole(page);
    }
    let hidden = diff.write_changes(SUMMED_UP_LINES, page);
    let more = if hidden > 0 { format!("{}, ", count(hidden, "more line")) } else { String::new() };
    wrapped(Tone::Warning, &format!("  ({more}{} in all: d shows the whole diff)", diff.counts()), page);
}
