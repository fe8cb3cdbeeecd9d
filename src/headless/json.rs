//! The `--json` schema. Scripts rely on it, so it is kept apart from [`Event`], which may change freely.

use std::borrow::Cow;

use serde::Serialize;

use crate::protocol::{
    Call, Delivery, Event, Level, Mode, Outcome, SessionId, SurveyAnswer, TaskStatus, ToolStatus, ToolView, TurnReport,
    Usage,
};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    Session { id: &'a SessionId, model: &'a str, mode: Mode, folder: Cow<'a, str> },
    User { text: &'a str, waits: Option<Delivery> },
    Unsent { text: &'a str, reason: &'a str },
    Reasoning { text: String },
    Assistant { text: String },
    ToolStart { call: usize, tool: &'a str, subject: &'a str },
    ToolEnd { call: usize, tool: &'a str, subject: &'a str, status: ToolStatus, output: Cow<'a, str> },
    TurnEnd { outcome: &'a str, reason: Option<&'a str>, answer: &'a str, usage: Usage, milliseconds: u128 },
    TaskStart { task: String, description: &'a str },
    TaskEnd { task: String, status: TaskStatus, summary: &'a str },
    Output { text: &'a str },
    Notice { level: Level, text: Cow<'a, str> },
    Exit { code: u8 },
}

/// Gathers a streaming reply, so that a script sees it once, whole, and never one that a retry made void.
#[derive(Default)]
pub struct JsonLines {
    reasoning: String,
    text: String,
}

impl JsonLines {
    pub fn render(&mut self, event: &Event) -> String {
        let mut lines = Vec::new();
        match event {
            Event::Text(text) => self.text.push_str(text),
            Event::Reasoning(text) => self.reasoning.push_str(text),
            Event::Retrying { .. } => *self = Self::default(),
            Event::ReplyEnded | Event::TurnEnded(_) => {
                let Self { reasoning, text } = std::mem::take(self);
                lines.extend((!reasoning.is_empty()).then_some(Line::Reasoning { text: reasoning }));
                lines.extend((!text.is_empty()).then_some(Line::Assistant { text }));
            }
            Event::Dropped(texts) => lines.extend(texts.iter().map(|text| Line::Unsent { text, reason: "dropped" })),
            _ => {}
        }
        lines.extend(line(event));
        lines
            .iter()
            .filter_map(|line| serde_json::to_string(line).ok())
            .map(|json| escape_controls(&json) + "\n")
            .collect()
    }
}

fn line(event: &Event) -> Option<Line<'_>> {
    Some(match event {
        Event::Started(info) => {
            Line::Session { id: &info.id, model: &info.model, mode: info.mode, folder: info.folder.to_string_lossy() }
        }
        Event::Accepted { text, waits, .. } => Line::User { text, waits: *waits },
        Event::Refused { text, reason, .. } => Line::Unsent { text, reason },
        Event::ToolStarted(Call { number, tool, subject }) => Line::ToolStart { call: number.0, tool, subject },
        Event::ToolEnded { call: Call { number, tool, subject }, status, view } => {
            Line::ToolEnd { call: number.0, tool, subject, status: *status, output: output(view) }
        }
        Event::TurnEnded(TurnReport { outcome, answer, usage, elapsed }) => {
            let (outcome, reason) = match outcome {
                Outcome::Done => ("done", None),
                Outcome::Interrupted(_) => ("interrupted", None),
                Outcome::Failed(reason) => ("failed", Some(reason.as_str())),
                Outcome::Limited(reason) => ("limited", Some(reason.as_str())),
                Outcome::Moved(_) => ("moved", None),
            };
            Line::TurnEnd { outcome, reason, answer, usage: *usage, milliseconds: elapsed.as_millis() }
        }
        Event::TaskStarted { id, description } => Line::TaskStart { task: id.to_string(), description },
        Event::TaskEnded { id, status, summary } => Line::TaskEnd { task: id.to_string(), status: *status, summary },
        Event::Listing(text) | Event::Diff(text) => Line::Output { text },
        Event::Asked(question) if !question.text.is_empty() => Line::Output { text: &question.text },
        Event::Notice { level, text } => Line::Notice { level: *level, text: text.into() },
        Event::Retrying { reason, wait } => {
            Line::Notice { level: Level::Warning, text: format!("Retrying in {wait:.1?}: {reason}").into() }
        }
        Event::Exit(code) => Line::Exit { code: *code },
        _ => return None,
    })
}

fn output(view: &ToolView) -> Cow<'_, str> {
    match view {
        ToolView::Summary(text) | ToolView::Output(text) | ToolView::Diff(text) => text.into(),
        ToolView::Survey(items) => {
            let answers = items.iter().map(|item| match &item.answer {
                SurveyAnswer::Given(answer) => format!("{}\n{answer}\n", item.question),
                _ => format!("{}\n(no answer)\n", item.question),
            });
            answers.collect::<String>().into()
        }
    }
}

/// JSON lets these through, but a terminal acts on the first kind, and some readers split lines at the second.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => escaped += &format!("\\u{:04x}", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}
