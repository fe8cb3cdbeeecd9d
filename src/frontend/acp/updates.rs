//! Tells an editor what happens in one session, as `session/update` notifications.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    ContentChunk, SessionId, SessionNotification, SessionUpdate, ToolCallId, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields, UsageUpdate,
};
use tokio::time::Instant;

use super::{Editor, calls};
use crate::frontend::render::{losses, requested_text, safe, task_news, whole_seconds};
use crate::protocol::{Call, CallNumber, Event, Level, Outcome, TurnReport};
use crate::util::text::{fenced, one_line, tail};

/// An update replaces all the output that was shown before, so only its end is sent, and only this often.
const LIVE_OUTPUT_BYTES: usize = 4096;
const LIVE_OUTPUT_INTERVAL: Duration = Duration::from_millis(100);
const TASK_SUMMARY_CHARS: usize = 200;

/// The sender of one session's updates.
pub struct Updates {
    pub editor: Editor,
    pub session: SessionId,
    pub folder: PathBuf,
    running: HashMap<CallNumber, RunningCall>,
    /// When the output of the running calls is next sent.
    pub output_due: Option<Instant>,
    paragraph: Paragraph,
}

struct RunningCall {
    title: String,
    output: String,
    has_new_output: bool,
}

/// Where the agent's message stands. An editor joins all its chunks into one Markdown text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Paragraph {
    None,
    Streaming,
    Ended,
}

impl Updates {
    pub fn new(editor: Editor, session: SessionId, folder: PathBuf) -> Self {
        Self { editor, session, folder, running: HashMap::new(), output_due: None, paragraph: Paragraph::None }
    }

    pub fn send(&self, update: SessionUpdate) {
        // The router notices an editor that has gone.
        let _ = self.editor.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    pub fn update_call(&self, id: ToolCallId, fields: ToolCallUpdateFields) {
        self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields)));
    }

    /// The next text is the start of a message.
    pub fn begin_message(&mut self) {
        self.paragraph = Paragraph::None;
    }

    /// A paragraph of steerline's own.
    pub fn say(&mut self, text: &str) {
        self.end_paragraph();
        self.write(safe(text).trim_end());
        self.end_paragraph();
    }

    /// Shows a stored session, with the user's messages, which an editor otherwise shows by itself.
    pub fn replay(&mut self, events: &[Event]) {
        for event in events {
            match event {
                Event::Accepted { text, .. } => {
                    self.send(SessionUpdate::UserMessageChunk(chunk(text)));
                    self.begin_message();
                }
                Event::TurnEnded(TurnReport { outcome: Outcome::Failed(reason), .. }) => {
                    self.say(&format!("Error: {reason}"))
                }
                // Without some text here, the editor would join the messages before and after it.
                Event::TurnEnded(TurnReport { outcome: Outcome::Interrupted(_), .. }) => self.say("Interrupted."),
                event => self.show(event),
            }
        }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Text(text) => self.write(text),
            Event::Reasoning(text) => self.send(SessionUpdate::AgentThoughtChunk(chunk(text))),
            Event::ReplyEnded => self.end_paragraph(),
            Event::ToolStarted(call) => self.start_call(call),
            Event::ToolOutput { number, text } => self.add_output(*number, text),
            Event::ToolEnded { call, status, view } => {
                if !self.running.contains_key(&call.number) {
                    self.start_call(call);
                }
                self.running.remove(&call.number);
                self.update_call(calls::id(call.number), calls::ended(call, *status, view, &self.folder));
            }
            Event::TurnEnded(report) => self.end_turn(report),
            event => remark(event).into_iter().for_each(|text| self.say(&text)),
        }
    }

    pub fn send_output(&mut self) {
        self.output_due = None;
        let changed = self.running.iter_mut().filter_map(|(number, call)| {
            std::mem::take(&mut call.has_new_output).then(|| (*number, calls::verbatim(&call.output)))
        });
        for (number, content) in changed.collect::<Vec<_>>() {
            self.update_call(calls::id(number), ToolCallUpdateFields::new().content(content));
        }
    }

    /// Shows a call as running again, after a question about it.
    pub fn resume_call(&self, number: CallNumber) {
        if let Some(RunningCall { title, output, .. }) = self.running.get(&number) {
            let fields = ToolCallUpdateFields::new().status(ToolCallStatus::InProgress);
            self.update_call(calls::id(number), fields.title(title.clone()).content(calls::verbatim(output)));
        }
    }

    fn write(&mut self, text: &str) {
        let gap = if self.paragraph == Paragraph::Ended { "\n\n" } else { "" };
        self.send(SessionUpdate::AgentMessageChunk(chunk(&format!("{gap}{text}"))));
        self.paragraph = Paragraph::Streaming;
    }

    fn end_paragraph(&mut self) {
        if self.paragraph == Paragraph::Streaming {
            self.paragraph = Paragraph::Ended;
        }
    }

    fn start_call(&mut self, call: &Call) {
        let running = RunningCall { title: calls::title(call), output: String::new(), has_new_output: false };
        self.running.insert(call.number, running);
        self.send(SessionUpdate::ToolCall(calls::started(call, &self.folder)));
    }

    fn add_output(&mut self, number: CallNumber, text: &str) {
        let Some(call) = self.running.get_mut(&number) else { return };
        call.output = tail(&(std::mem::take(&mut call.output) + text), LIVE_OUTPUT_BYTES).to_owned();
        call.has_new_output = true;
        self.output_due.get_or_insert_with(|| Instant::now() + LIVE_OUTPUT_INTERVAL);
    }

    fn end_turn(&mut self, report: &TurnReport) {
        let limit = if let Outcome::Limited(reason) = &report.outcome { Some(reason.clone()) } else { None };
        let check = report.check.as_ref().map(ToString::to_string);
        [losses(&report.changes), check, limit].into_iter().flatten().for_each(|text| self.say(&text));
        if let Some(window) = report.spending.window {
            self.send(SessionUpdate::UsageUpdate(UsageUpdate::new(report.spending.context_tokens, window)));
        }
    }
}

fn chunk(text: &str) -> ContentChunk {
    ContentChunk::new(text.into())
}

/// The words for an event that the protocol has no update for. `None` where the user needs none.
fn remark(event: &Event) -> Option<String> {
    Some(match event {
        Event::Notice { level: Level::Info, text } => text.clone(),
        Event::Notice { level: Level::Warning, text } => format!("Warning: {text}"),
        Event::Notice { level: Level::Error, text } => format!("Error: {text}"),
        Event::Retrying { reason, wait } => format!("Retrying in {}: {reason}", whole_seconds(*wait)),
        Event::Dropped(messages) => format!("Not sent:\n{}", fenced("", &messages.join("\n"))),
        Event::TaskStarted { id, description } => {
            format!("{id} started: {}", one_line(description, TASK_SUMMARY_CHARS))
        }
        Event::TaskEnded { id, status, summary } => {
            format!("{id} {status}: {}", one_line(summary, TASK_SUMMARY_CHARS)).trim_end_matches([':', ' ']).into()
        }
        Event::Diff(text) => fenced("diff", text),
        event => match requested_text(event) {
            Some(text) if text.trim_end().contains('\n') => fenced("", &text),
            Some(text) => text.into_owned(),
            None => task_news(event)?,
        },
    })
}
