//! Turns each event into the text that it adds to the conversation.

use super::calls::{self, CallEnding, CallLines};
use super::markdown::MarkdownStyler;
use super::page::{OutputStyle, Page, Tone};
use super::safe::EscapeFilter;
use super::{question_text, safe, visible, wording};
use crate::protocol::{
    Call, Delivery, Event, Level, Origin, Outcome, Question, QuestionBody, SessionInfo, StopKey, TaskStatus, ToolView,
    TurnReport, Usage,
};
use crate::util::text::{count, one_line, tail};

/// How many characters of reasoning are shown without `--verbose`.
const FOLDED_CHARS: usize = 60;
/// Of a message, so that the line that marks its delivery fits 80 columns.
const DELIVERED_CHARS: usize = 55;
/// How many characters stand for a message or a task's result that is named in passing.
const MENTION_CHARS: usize = 200;
/// A model that streams nothing but spaces has only this many of them kept.
const MAX_INDENT_BYTES: usize = 256;

/// Turns events into text. It only ever appends, may stop in the middle of a line, and never leaves a style switched
/// on.
pub struct Renderer {
    page: Page,
    verbose: bool,
    stream: OpenStream,
    filter: EscapeFilter,
    /// Spaces that begin an answer, if words follow them.
    indent: String,
    calls: CallLines,
    /// Answers stand apart from the work around them.
    last: OutputBlock,
    /// Why this request was last tried again. The same reason is given only once.
    retried_for: Option<String>,
    replaying: bool,
}

enum OpenStream {
    None,
    Answer(MarkdownStyler),
    /// How many more characters may be shown; `None` once it has been folded.
    Reasoning(Option<usize>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OutputBlock {
    Answer,
    Work,
    /// A line that the user has just entered.
    Typed,
    Other,
}

impl Renderer {
    pub fn new(style: OutputStyle, verbose: bool) -> Self {
        Self {
            page: Page::new(style),
            verbose,
            stream: OpenStream::None,
            filter: EscapeFilter::default(),
            indent: String::new(),
            calls: CallLines::default(),
            last: OutputBlock::Other,
            retried_for: None,
            replaying: false,
        }
    }

    /// For a file or a pipe: no escape code and no carriage return.
    pub fn plain(verbose: bool) -> Self {
        Self::new(OutputStyle::File, verbose)
    }

    pub fn render(&mut self, event: &Event) -> String {
        self.event(event);
        self.page.take()
    }

    /// A line that the user gave and that no event repeats, such as a slash command or an answer.
    pub fn typed(&mut self, prompt: &str, line: &str) -> String {
        self.said(prompt, line, "");
        self.last = OutputBlock::Typed;
        self.page.take()
    }

    /// The user's line is already on the screen, where they typed it.
    pub fn echoed(&mut self) {
        self.page.skip_line();
        self.last = OutputBlock::Typed;
    }

    /// A muted line of the front end's own.
    pub fn hint(&mut self, text: &str) -> String {
        self.notice(Tone::Muted, text);
        self.page.take()
    }

    /// Ends the unfinished line, if there is one.
    pub fn finish(&mut self) -> String {
        self.end_stream();
        self.page.end_line();
        self.page.take()
    }

    fn event(&mut self, event: &Event) {
        match event {
            Event::Started(info) => self.started(info),
            Event::History(events) => self.replay(events),
            Event::Accepted { text, origin, waits, waiting } => {
                let prompt = if *origin == Origin::User { "> " } else { "(from outside) > " };
                self.said(prompt, text, &waits.map(|_| wording::counts(*waiting)).unwrap_or_default());
            }
            Event::Refused { origin: Origin::User, reason, .. } => {
                self.notice(Tone::Warning, &format!("Not sent: {reason}"));
            }
            Event::Refused { reason, .. } => {
                self.notice(Tone::Warning, &format!("A message from outside was refused: {reason}"));
            }
            Event::Delivered { text, delivery } => {
                let kind = if *delivery == Delivery::Steer { "Steer" } else { "Follow-up" };
                self.notice(Tone::Muted, &format!("{kind} delivered: {}", one_line(text, DELIVERED_CHARS)));
            }
            Event::Dropped(messages) => self.dropped(messages),
            Event::Text(text) => self.answer(text),
            Event::Reasoning(text) => self.reasoning(text),
            Event::TurnStarted | Event::ReplyEnded => {
                self.end_stream();
                self.retried_for = None;
            }
            Event::Retrying { reason, wait } => {
                self.end_stream();
                let is_new = self.retried_for.replace(reason.clone()).as_ref() != Some(reason);
                let why = if is_new { format!(": {reason}") } else { String::new() };
                self.notice(Tone::Warning, &format!("Retrying in {}{why}", wording::duration(*wait)));
            }
            Event::ToolStarted(call) if call.is_user_command() => self.own_command(call),
            // The user asked for this output, so all of it is shown.
            Event::ToolEnded { call, view: ToolView::Output(text) | ToolView::Summary(text), .. }
                if call.is_user_command() =>
            {
                self.notice(Tone::Normal, text);
            }
            Event::ToolStarted(call) => {
                self.begin(OutputBlock::Work);
                self.calls.start(call, &mut self.page);
            }
            Event::ToolEnded { call, status, view } => {
                self.begin(OutputBlock::Work);
                let is_live = !self.replaying && self.page.style != OutputStyle::File;
                let was_just_answered = is_live && matches!(view, ToolView::Survey(_));
                let ending = CallEnding { status: *status, view: (!was_just_answered).then(|| view.clone()) };
                self.calls.end(call, ending, &mut self.page);
            }
            Event::TurnEnded(report) => self.turn_ended(report),
            Event::Asked(question) => self.question(question),
            Event::TaskStarted { id, description } => {
                self.notice(Tone::Muted, &format!("{id} started: {}", one_line(description, MENTION_CHARS)));
            }
            Event::TaskEnded { id, status, summary } => {
                let tone = if *status == TaskStatus::Failed { Tone::Bad } else { Tone::Muted };
                let line = format!("{id} {status}: {}", one_line(summary, MENTION_CHARS));
                self.notice(tone, line.trim_end_matches([':', ' ']));
            }
            Event::Notice { level: Level::Info, text } => self.notice(Tone::Muted, text),
            Event::Notice { level: Level::Warning, text } => self.notice(Tone::Warning, &format!("warning: {text}")),
            Event::Notice { level: Level::Error, text } => self.notice(Tone::Bad, &format!("error: {text}")),
            Event::Output { .. } | Event::Listing(_) | Event::ModeChanged(_) | Event::ModelChanged { .. } => {
                self.notice(Tone::Normal, &wording::requested_text(event).unwrap_or_default());
            }
            Event::Diff(text) => calls::diff(text, &mut self.page),
            Event::Exit(_) => self.page.end_line(),
            Event::Status(_)
            | Event::ToolOutput { .. }
            | Event::Settled(_)
            | Event::CallStreaming { .. }
            | Event::Progress { .. }
            | Event::Synced => {}
        }
    }

    fn started(&mut self, info: &SessionInfo) {
        self.end_stream();
        self.calls = CallLines::default();
        self.page.timestamps = info.preferences.timestamps;
        let dot = self.page.style.pick(" · ", ", ");
        let folder = match dirs::home_dir().and_then(|home| Some(info.folder.strip_prefix(home).ok()?.to_owned())) {
            Some(below) => format!("~/{}", below.display()).trim_end_matches('/').to_owned(),
            None => info.folder.display().to_string(),
        };
        self.page.gap();
        self.page.write(Tone::Strong, "steerline");
        self.page.write(Tone::Muted, &safe(&format!("{dot}{}{dot}{} mode{dot}{folder}", info.model, info.mode)));
        if !info.loaded.is_empty() {
            self.notice(Tone::Muted, &format!("Loaded {}", info.loaded.join(", ")));
        }
        if self.page.style != OutputStyle::File {
            self.notice(Tone::Muted, &format!("/help for commands{dot}Esc stops the work"));
        }
        self.page.gap();
    }

    fn replay(&mut self, events: &[Event]) {
        // The present time would be the wrong one.
        let timestamps = std::mem::take(&mut self.page.timestamps);
        self.replaying = true;
        events.iter().for_each(|event| self.event(event));
        (self.replaying, self.page.timestamps) = (false, timestamps);
        // A reply that is still under way carries on where it stands.
        if matches!(self.stream, OpenStream::None) {
            self.page.gap();
        }
    }

    fn said(&mut self, prompt: &str, text: &str, counts: &str) {
        self.last = OutputBlock::Other;
        self.page.begin();
        self.page.write(Tone::Normal, &format!("{prompt}{}", safe(text).trim_end()));
        self.page.write(Tone::Muted, counts);
        self.page.end_line();
    }

    fn own_command(&mut self, call: &Call) {
        if self.last != OutputBlock::Typed {
            self.said("> !", &call.subject(), "");
        }
        self.last = OutputBlock::Other;
    }

    fn dropped(&mut self, messages: &[String]) {
        if messages.is_empty() {
            return;
        }
        let recall = if self.page.style == OutputStyle::File { "" } else { " (Up recalls)" };
        self.notice(Tone::Muted, &format!("Dropped {}{recall}:", count(messages.len(), "message")));
        for message in messages {
            self.notice(Tone::Muted, &format!("  {}", one_line(message, MENTION_CHARS)));
        }
    }

    fn answer(&mut self, text: &str) {
        let text = std::mem::take(&mut self.indent) + &self.filter.pass(text);
        let mut text = text.as_str();
        if !matches!(self.stream, OpenStream::Answer(_)) {
            let blank = &text[..text.len() - text.trim_start().len()];
            text = &text[blank.rfind('\n').map_or(0, |newline| newline + 1)..];
            if text.trim().is_empty() {
                self.indent = tail(text, MAX_INDENT_BYTES).to_owned();
                return;
            }
            self.begin(OutputBlock::Answer);
            self.page.begin();
            if self.page.style == OutputStyle::PlainScreen {
                self.page.write(Tone::Normal, "assistant: ");
            }
            self.stream = OpenStream::Answer(MarkdownStyler::default());
        }
        if let OpenStream::Answer(markdown) = &mut self.stream {
            markdown.write(text, &mut self.page);
        }
    }

    fn reasoning(&mut self, text: &str) {
        let text = self.filter.pass(text);
        let mut text = text.as_str();
        if !matches!(self.stream, OpenStream::Reasoning(_)) {
            text = text.trim_start();
            if text.is_empty() {
                return;
            }
            self.begin(OutputBlock::Work);
            self.page.begin();
            self.page.write(Tone::Muted, "thinking: ");
            self.stream = OpenStream::Reasoning(Some(FOLDED_CHARS));
        }
        if self.verbose {
            self.page.write(Tone::Muted, text);
        } else if let OpenStream::Reasoning(Some(room)) = self.stream {
            let shown: String = text.chars().take(room).map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
            self.page.write(Tone::Muted, &shown);
            let room = room.checked_sub(text.chars().count());
            if room.is_none() {
                self.page.write(Tone::Muted, self.page.style.pick("…\n", "...\n"));
            }
            self.stream = OpenStream::Reasoning(room);
        }
    }

    fn turn_ended(&mut self, report: &TurnReport) {
        self.end_stream();
        std::mem::take(&mut self.calls).catch_up(&mut self.page);
        match &report.outcome {
            Outcome::Done if report.usage == Usage::default() => {}
            Outcome::Done => {
                let dot = self.page.style.pick(" · ", ", ");
                let line = format!("{}{dot}{}", wording::duration(report.elapsed), wording::tokens(report.usage));
                self.notice(Tone::Muted, &line);
            }
            Outcome::Interrupted(key) => self.notice(
                Tone::Muted,
                match key {
                    Some(StopKey::Esc) => "Interrupted (Esc)",
                    Some(StopKey::CtrlC) => "Interrupted (Ctrl+C)",
                    Some(StopKey::CtrlD) => "Interrupted (Ctrl+D)",
                    None => "Interrupted",
                },
            ),
            Outcome::Failed(reason) => self.notice(Tone::Bad, &format!("error: {reason}")),
            Outcome::Limited(reason) => self.notice(Tone::Warning, reason),
            Outcome::Moved(task) => self.notice(Tone::Muted, &format!("Moved to the background as {task}")),
        }
        self.page.gap();
        self.last = OutputBlock::Other;
    }

    fn question(&mut self, question: &Question) {
        // A file gets the whole survey when it ends.
        if matches!(question.body, QuestionBody::Survey { .. }) && self.page.style == OutputStyle::File {
            return;
        }
        self.calls.catch_up(&mut self.page);
        if let Some(diff) = question.body.diff() {
            calls::diff(diff, &mut self.page);
            self.calls.asked_about(diff);
        }
        let text = visible(&question_text(question));
        let mut lines: Vec<&str> = text.trim_end().lines().collect();
        // An approval names its command on its second line, which need not repeat the line just above it.
        if let QuestionBody::Approval { call, .. } = question.body
            && let Some(subject) = self.calls.subject_above(call, &self.page)
            && lines.get(1) == Some(&subject.as_str())
        {
            lines.remove(1);
        }
        self.page.line(Tone::Normal, &lines.join("\n"));
    }

    /// Lines that may come at any time. A stream that they break into carries on below them.
    fn notice(&mut self, tone: Tone, text: &str) {
        self.page.line(tone, safe(text).trim_end());
    }

    fn begin(&mut self, block: OutputBlock) {
        self.end_stream();
        if self.last != block && matches!(self.last, OutputBlock::Answer | OutputBlock::Work) {
            self.page.gap();
        }
        self.last = block;
    }

    fn end_stream(&mut self) {
        self.indent.clear();
        match std::mem::replace(&mut self.stream, OpenStream::None) {
            OpenStream::None => return,
            OpenStream::Answer(mut markdown) => markdown.finish(&mut self.page),
            OpenStream::Reasoning(_) => {}
        }
        self.filter = EscapeFilter::default();
        self.page.end_line();
    }
}
