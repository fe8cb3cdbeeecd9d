//! The `--json` schema. Scripts rely on it, so it is kept apart from [`Event`], which may change freely.

use std::borrow::Cow;

use serde::Serialize;

use crate::frontend::render::{question_text, requested_text, task_news};
use crate::protocol::{
    CheckReport, Delivery, Event, Level, Mode, Outcome, SessionId, SurveyAnswer, TaskStatus, ToolStatus, ToolView,
    TurnChanges, TurnReport, Usage,
};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum JsonLine<'a> {
    Session {
        id: &'a SessionId,
        model: &'a str,
        mode: Mode,
        folder: Cow<'a, str>,
    },
    User {
        text: &'a str,
        waits: Option<Delivery>,
    },
    Unsent {
        text: &'a str,
        reason: &'a str,
    },
    Reasoning {
        text: String,
    },
    Assistant {
        text: String,
    },
    ToolStart {
        call: usize,
        tool: &'a str,
        subject: String,
    },
    ToolEnd {
        call: usize,
        tool: &'a str,
        subject: String,
        status: ToolStatus,
        output: Cow<'a, str>,
    },
    TurnEnd {
        outcome: &'a str,
        reason: Option<&'a str>,
        answer: &'a str,
        files: &'a [String],
        changes: JsonChanges<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        check: Option<JsonCheck<'a>>,
        usage: Usage,
        milliseconds: u128,
    },
    TaskStart {
        task: String,
        description: &'a str,
    },
    TaskEnd {
        task: String,
        status: TaskStatus,
        summary: &'a str,
    },
    Output {
        text: Cow<'a, str>,
    },
    Notice {
        level: Level,
        text: Cow<'a, str>,
    },
    Exit {
        code: u8,
    },
}

/// The facts of a turn, other than its files.
#[derive(Serialize)]
struct JsonChanges<'a> {
    lines_added: Option<usize>,
    lines_removed: Option<usize>,
    commits: usize,
    last_command_failed: Option<bool>,
    files_changed_after_last_command: Option<bool>,
    lost: &'a [String],
}

impl<'a> From<&'a TurnChanges> for JsonChanges<'a> {
    fn from(TurnChanges { files, lines, commits, last_command, lost, .. }: &'a TurnChanges) -> Self {
        let lines = lines.or(files.is_empty().then(Default::default));
        Self {
            lines_added: lines.map(|lines| lines.added),
            lines_removed: lines.map(|lines| lines.removed),
            commits: *commits,
            last_command_failed: last_command.map(|last| last.failed),
            files_changed_after_last_command: last_command.map(|last| last.files_changed_after),
            lost,
        }
    }
}

/// How the command of `--until` stood at the end of a turn.
#[derive(Serialize)]
struct JsonCheck<'a> {
    command: &'a str,
    passed: bool,
    attempts: u32,
    changed_tests: &'a [String],
}

impl<'a> From<&'a CheckReport> for JsonCheck<'a> {
    fn from(CheckReport { command, passed, attempts, changed_tests }: &'a CheckReport) -> Self {
        Self { command, passed: *passed, attempts: *attempts, changed_tests }
    }
}

/// Turns events into `--json` lines. It gathers a streaming reply, so that a script sees it once and whole, and never
/// sees one that was abandoned for a retry.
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
                lines.extend((!reasoning.is_empty()).then_some(JsonLine::Reasoning { text: reasoning }));
                lines.extend((!text.is_empty()).then_some(JsonLine::Assistant { text }));
            }
            Event::Dropped(texts) => {
                lines.extend(texts.iter().map(|text| JsonLine::Unsent { text, reason: "dropped" }))
            }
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

fn line(event: &Event) -> Option<JsonLine<'_>> {
    Some(match event {
        Event::Started(info) => JsonLine::Session {
            id: &info.id,
            model: &info.model,
            mode: info.mode,
            folder: info.folder.to_string_lossy(),
        },
        Event::Accepted { text, waits, .. } => JsonLine::User { text, waits: *waits },
        Event::Refused { text, reason, .. } => JsonLine::Unsent { text, reason },
        Event::ToolStarted(call) => {
            JsonLine::ToolStart { call: call.number.0, tool: &call.tool, subject: call.subject() }
        }
        Event::ToolEnded { call, status, view } => {
            let (tool, subject) = (&call.tool, call.subject());
            JsonLine::ToolEnd { call: call.number.0, tool, subject, status: *status, output: output(view) }
        }
        Event::TurnEnded(TurnReport { outcome, answer, usage, elapsed, changes, check, .. }) => {
            let (outcome, reason) = match outcome {
                Outcome::Done => ("done", None),
                Outcome::Interrupted(_) => ("interrupted", None),
                Outcome::Failed(reason) => ("failed", Some(reason.as_str())),
                Outcome::Limited(reason) => ("limited", Some(reason.as_str())),
                Outcome::Moved(_) => ("moved", None),
            };
            JsonLine::TurnEnd {
                outcome,
                reason,
                answer,
                files: &changes.files,
                changes: changes.into(),
                check: check.as_ref().map(Into::into),
                usage: *usage,
                milliseconds: elapsed.as_millis(),
            }
        }
        Event::TaskStarted { id, description } => JsonLine::TaskStart { task: id.to_string(), description },
        Event::TaskEnded { id, status, summary } => {
            JsonLine::TaskEnd { task: id.to_string(), status: *status, summary }
        }
        Event::Asked(question) => {
            JsonLine::Output { text: Some(question_text(question)).filter(|text| !text.is_empty())?.into() }
        }
        Event::TaskTold { id, text, is_resumed: true, .. } => {
            JsonLine::TaskStart { task: id.to_string(), description: text }
        }
        Event::TaskTold { .. } | Event::TaskBlocked { .. } | Event::Woken { .. } => {
            JsonLine::Notice { level: Level::Info, text: task_news(event)?.into() }
        }
        Event::Notice { level, text } => JsonLine::Notice { level: *level, text: text.into() },
        Event::Retrying { reason, wait } => {
            JsonLine::Notice { level: Level::Warning, text: format!("Retrying in {wait:.1?}: {reason}").into() }
        }
        Event::Exit(code) => JsonLine::Exit { code: *code },
        _ => JsonLine::Output { text: requested_text(event)? },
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

/// JSON allows these characters unescaped. But a terminal acts on U+007F to U+009F, and some readers split lines at
/// U+2028 and U+2029.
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
