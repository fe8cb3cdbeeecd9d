//! A session as Markdown, a record at a time.

use std::collections::BTreeSet;

use super::{DescribeCall, LogEvent, Record, Replay};
use crate::protocol::{Call, Event, Outcome, SurveyAnswer, SurveyItem, TaskId, ToolStatus, ToolView};
use crate::session::conversation::Change;
use crate::util::text::{code, fenced, one_line};

/// Writes a session as Markdown, one record at a time.
pub struct MarkdownExport {
    replay: Replay,
    /// Whether the last heading was the agent's.
    is_under_agent_heading: bool,
    running: BTreeSet<TaskId>,
}

impl MarkdownExport {
    pub fn new(describe: DescribeCall) -> Self {
        Self { replay: Replay::new(0, describe), is_under_agent_heading: false, running: BTreeSet::new() }
    }

    /// The text that `record` adds. Each block starts with a blank line.
    pub fn render(&mut self, record: &Record) -> String {
        let mut text: String = self.replay.events(record).iter().map(|event| self.event(event)).collect();
        match (record.task, &record.event) {
            // The event has only the start of the output.
            (Some(_), LogEvent::TaskEnded { output, .. }) => text += &quoted(output),
            (None, LogEvent::Change(Change::User(message))) => {
                text.extend(message.attachments.iter().map(|file| format!("\nAttached: {}\n", code(&file.name))));
            }
            _ => {}
        }
        text
    }

    pub fn finish(&mut self) -> String {
        let mut text: String = self.replay.finish().iter().map(|event| self.event(event)).collect();
        text.extend(self.running.iter().map(|id| format!("\n**Task {id} had not ended by the end of the log**\n")));
        text
    }

    fn event(&mut self, event: &Event) -> String {
        match event {
            Event::Accepted { text, waits, .. } => {
                self.is_under_agent_heading = false;
                format!("\n## User{}\n{}", if waits.is_some() { " (during the turn)" } else { "" }, prose(text))
            }
            Event::Text(text) if !text.trim().is_empty() => self.by_agent(prose(text)),
            Event::ToolEnded { view: ToolView::Survey(items), .. } => self.by_agent(survey(items)),
            Event::ToolEnded { call, view: ToolView::Output(text), .. } if call.is_user_command() => {
                fenced("text", text)
            }
            Event::ToolEnded { call, status, view } => self.by_agent(tool(call, *status, view)),
            Event::TaskStarted { id, description } => {
                self.running.insert(*id);
                format!("\n**Task {id} started**\n{}", quoted(description))
            }
            Event::TaskEnded { id, status, .. } => {
                self.running.remove(id);
                format!("\n**Task {id} {status}**\n")
            }
            Event::Dropped(texts) => texts.iter().map(|text| format!("\n*Not sent:*\n{}", quoted(text))).collect(),
            Event::Notice { text, .. } => format!("\n*{text}*\n"),
            Event::TurnEnded(report) => {
                let ending = match &report.outcome {
                    Outcome::Done => String::new(),
                    Outcome::Interrupted(_) => "\n*Interrupted.*\n".to_owned(),
                    Outcome::Failed(reason) => format!("\n*Failed:*\n{}", quoted(reason)),
                    Outcome::Limited(reason) => format!("\n*Stopped:*\n{}", quoted(reason)),
                    Outcome::Moved(task) => format!("\n*Moved to the background as {task}.*\n"),
                };
                report.check.iter().fold(ending, |text, check| text + &quoted(&check.to_string()))
            }
            _ => String::new(),
        }
    }

    fn by_agent(&mut self, text: String) -> String {
        if std::mem::replace(&mut self.is_under_agent_heading, true) { text } else { format!("\n## Agent\n{text}") }
    }
}

fn tool(call: &Call, status: ToolStatus, view: &ToolView) -> String {
    let status = match status {
        ToolStatus::Done => "",
        ToolStatus::Failed => " (failed)",
        ToolStatus::Refused => " (refused)",
        ToolStatus::Interrupted => " (interrupted)",
    };
    let shown = match view {
        ToolView::Summary(text) if !text.is_empty() => format!(": {}\n", one_line(text, 200)),
        ToolView::Output(text) if !text.trim().is_empty() => format!("\n{}", fenced("text", text)),
        ToolView::Diff(text) => format!("\n{}", fenced("diff", text)),
        ToolView::Summary(_) | ToolView::Output(_) | ToolView::Survey(_) => "\n".to_owned(),
    };
    match call.long_command() {
        Some(command) => {
            format!("\n{}{status}\n{}{}", code(&call.tool), fenced("sh", command), shown.trim_start_matches([':', ' ']))
        }
        None => format!("\n{}{status}{shown}", code(&call.to_string())),
    }
}

fn survey(items: &[SurveyItem]) -> String {
    let rows = items.iter().zip(1..).map(|(item, number)| {
        let answer = match &item.answer {
            SurveyAnswer::Given(answer) => answer,
            SurveyAnswer::Skipped => "*skipped*",
            SurveyAnswer::TimedOut => "*timed out*",
            SurveyAnswer::Cancelled => "*cancelled*",
        };
        format!("\n**Question {number}:** {}\n{}", item.question, quoted(answer))
    });
    rows.collect()
}

/// Closes a code block that the text left open, as an interrupted reply does.
fn prose(text: &str) -> String {
    let mut open = "";
    for line in text.lines().map(str::trim) {
        let rest = line.trim_start_matches('`');
        let fence = &line[..line.len() - rest.len()];
        if open.is_empty() && fence.len() >= 3 && !rest.contains('`') {
            open = fence;
        } else if fence.len() >= open.len() && rest.is_empty() {
            open = "";
        }
    }
    format!("\n{}\n", format!("{}\n{open}", text.trim_matches('\n')).trim_end())
}

fn quoted(text: &str) -> String {
    let lines: String = text.trim().lines().map(|line| format!("> {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}
