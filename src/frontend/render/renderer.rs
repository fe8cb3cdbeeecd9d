//! Turns each event into the text that it adds to the conversation.

use super::calls::{CallEnding, CallLines};
use super::diff::DiffLines;
use super::page::{OutputStyle, Page, Tone};
use super::streams::OpenStream;
use super::wrap::{WordWrapper, wrapped};
use super::{asking, safe, visible, wording};
use crate::protocol::{
    Call, Delivery, Event, Level, MarkdownMode, Origin, Outcome, Question, SessionInfo, StopKey, TaskStatus, ToolView,
    TurnReport, Usage,
};
use crate::util::text::safe::EscapeFilter;
use crate::util::text::{count, one_line};

/// Of a message, so that the line that marks its delivery fits 80 columns.
const DELIVERED_CHARS: usize = 55;
/// How many characters stand for a message or a task's result that is named in passing.
const MENTION_CHARS: usize = 200;
/// On a screen, a longer message that waits is shown only by its start.
const WAITING_LINES: usize = 10;

/// Turns events into text. It only ever appends, may stop in the middle of a line, and never leaves a style switched
/// on.
pub struct Renderer {
    pub(super) page: Page,
    pub(super) verbose: bool,
    pub(super) markdown: MarkdownMode,
    pub(super) stream: OpenStream,
    pub(super) filter: EscapeFilter,
    /// Spaces that begin an answer, if words follow them.
    pub(super) indent: String,
    pub(super) calls: CallLines,
    /// Answers stand apart from the work around them.
    last: OutputBlock,
    /// Why this request was last tried again. The same reason is given only once.
    retried_for: Option<String>,
    replaying: bool,
}

/// The kind of thing that was printed last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OutputBlock {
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
            markdown: MarkdownMode::default(),
            calls: CallLines::new(style.redraws() && !verbose),
            last: OutputBlock::Other,
            retried_for: None,
            replaying: false,
        }
    }

    /// For a file or a pipe: no escape code and no carriage return.
    pub fn plain(verbose: bool) -> Self {
        Self::new(OutputStyle::File, verbose)
    }

    /// Sets the width of the window. Its last column stays free, as terminals differ in what they do after filling it.
    pub fn resize(&mut self, columns: usize) {
        self.page.width = columns.saturating_sub(1).max(1);
    }

    /// How the text that is held back would carry on from what was rendered. It may still change.
    pub fn preview(&self) -> String {
        let mut page = self.page.clone();
        match &self.stream {
            OpenStream::Answer(answer) => answer.preview(&mut page),
            OpenStream::WholeReasoning(wrapper) => wrapper.clone().preview(&mut page),
            OpenStream::None | OpenStream::Reasoning(_) => self.calls.preview(&mut page),
        }
        page.take()
    }

    /// Gives up a held word that ends a sentence, as its stream has fallen silent.
    pub fn settle(&mut self) -> String {
        self.settle_answer();
        self.page.take()
    }

    /// A question's rows, which don't count as printed.
    pub fn question_alone(&self, question: &Question) -> String {
        self.aside(|page| asking::write(question, &mut CallLines::default(), page))
    }

    /// Wrapped rows of `text`, which don't count as printed.
    pub fn text_alone(&self, text: &str) -> String {
        self.aside(|page| wrapped(Tone::Normal, text, page))
    }

    fn aside(&self, write: impl FnOnce(&mut Page)) -> String {
        let mut page = Page::new(self.page.style);
        page.width = self.page.width;
        write(&mut page);
        page.take()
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

    /// Tab's list, in which two spaces part the names. Its rows end between names, and have no hanging indent.
    pub fn choices(&mut self, list: &str) -> String {
        self.interject();
        for line in safe(list).lines() {
            let mut wrapper = WordWrapper::default();
            for name in line.split("  ") {
                wrapper.push_unbroken(Tone::Muted.into(), name);
                wrapper.push(Tone::Muted, "  ", &mut self.page);
            }
            wrapper.end_line(&mut self.page);
        }
        self.page.take()
    }

    /// Ends the unfinished line, if there is one.
    pub fn finish(&mut self) -> String {
        self.end_stream();
        self.interject();
        self.page.take()
    }

    fn event(&mut self, event: &Event) {
        match event {
            Event::Started(info) => self.started(info),
            Event::History(events) => self.replay(events),
            Event::Accepted { text, origin, waits, waiting } => {
                let prompt = if *origin == Origin::User { "> " } else { "(from outside) > " };
                match waits {
                    Some(_) => self.said(prompt, &self.folded(text), &wording::counts(*waiting)),
                    None => self.said(prompt, text, ""),
                }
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
                self.verbatim(text);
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
            Event::Asked(question) => {
                self.settle_answer();
                asking::write(question, &mut self.calls, &mut self.page);
            }
            // The text before a call is whole, though the reply has not ended.
            Event::CallStreaming { .. } if self.page.style != OutputStyle::File => self.end_stream(),
            Event::Output { call, text } => {
                if let Some(call) = call {
                    self.interject();
                    self.page.line(Tone::Strong, &visible(&call.in_full()));
                }
                self.verbatim(text);
            }
            Event::TaskTold { .. } | Event::TaskBlocked { .. } | Event::Woken { .. } => {
                self.notice(Tone::Muted, &super::task_news(event).unwrap_or_default());
            }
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
            Event::Listing(_) | Event::ModeChanged(_) | Event::ModelChanged { .. } | Event::EffortChanged { .. } => {
                self.notice(Tone::Normal, &wording::requested_text(event).unwrap_or_default());
            }
            Event::Diff(text) => {
                self.interject();
                DiffLines::read(text).write_whole(&mut self.page);
            }
            Event::Exit(_) => self.interject(),
            Event::Status(_)
            | Event::ToolOutput { .. }
            | Event::Settled(_)
            | Event::CallStreaming { .. }
            | Event::Progress { .. }
            | Event::CommandsChanged(_)
            | Event::EditDiff(_)
            | Event::Draft(_)
            | Event::Synced => {}
        }
    }

    fn started(&mut self, info: &SessionInfo) {
        self.end_stream();
        self.end_calls();
        self.markdown = info.preferences.markdown;
        self.page.timestamps = info.preferences.timestamps;
        let dot = self.page.style.pick(" · ", ", ");
        let folder = match dirs::home_dir().and_then(|home| Some(info.folder.strip_prefix(home).ok()?.to_owned())) {
            Some(below) => format!("~/{}", below.display()).trim_end_matches('/').to_owned(),
            None => info.folder.display().to_string(),
        };
        self.page.gap();
        let mut banner = WordWrapper::default();
        banner.push(Tone::Strong, "steerline", &mut self.page);
        let facts = safe(&format!("{dot}{}{dot}{} mode{dot}{folder}", info.model, info.mode));
        banner.push(Tone::Muted, &facts.replace('\n', " "), &mut self.page);
        banner.end_line(&mut self.page);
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
        let mut events = events.iter().peekable();
        while let Some(event) = events.next() {
            // The start of a `!command` shows its own line, which the log gives as a message too.
            let command_follows = matches!(events.peek(), Some(Event::ToolStarted(call)) if call.is_user_command());
            if !(command_follows && matches!(event, Event::Accepted { .. })) {
                self.event(event);
            }
        }
        (self.replaying, self.page.timestamps) = (false, timestamps);
        // A reply that is still under way carries on where it stands.
        if matches!(self.stream, OpenStream::None) {
            self.interject();
            self.page.gap();
        }
    }

    fn said(&mut self, prompt: &str, text: &str, counts: &str) {
        self.last = OutputBlock::Other;
        self.interject();
        self.page.begin();
        self.page.write(Tone::User, &format!("{prompt}{}", safe(text).trim_end()));
        self.page.write(Tone::Muted, counts);
        self.page.end_line();
    }

    /// A long message that waits would push the running turn out of the window.
    fn folded(&self, message: &str) -> String {
        let lines: Vec<_> = message.lines().collect();
        if lines.len() <= WAITING_LINES || !self.page.style.redraws() {
            return message.to_owned();
        }
        let shown = WAITING_LINES / 2;
        format!("{}\n[{}]", lines[..shown].join("\n"), count(lines.len() - shown, "more line"))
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

    fn turn_ended(&mut self, report: &TurnReport) {
        self.end_stream();
        self.end_calls();
        super::changes::losses(&report.changes).iter().for_each(|line| self.notice(Tone::Warning, line));
        super::changes::facts(&report.changes).iter().for_each(|line| self.notice(Tone::Muted, line));
        match &report.outcome {
            Outcome::Done if report.usage == Usage::default() => {}
            Outcome::Done => {
                let dot = self.page.style.pick(" · ", ", ");
                let facts: Vec<_> =
                    [wording::duration(report.elapsed)].into_iter().chain(wording::spending(report.spending)).collect();
                self.notice(Tone::Muted, &facts.join(dot));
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
        if let Some(check) = report.check.as_ref().filter(|_| !matches!(report.outcome, Outcome::Moved(_))) {
            let is_clean = check.passed && check.changed_tests.is_empty();
            self.notice(if is_clean { Tone::Good } else { Tone::Warning }, &check.to_string());
        }
        self.page.gap();
        self.last = OutputBlock::Other;
    }

    fn end_calls(&mut self) {
        let next = CallLines::new(self.page.style.redraws() && !self.verbose);
        std::mem::replace(&mut self.calls, next).catch_up(&mut self.page);
    }

    fn notice(&mut self, tone: Tone, text: &str) {
        self.interject();
        wrapped(tone, safe(text).trim_end(), &mut self.page);
    }

    /// A program's output is not wrapped, so that it can be copied.
    fn verbatim(&mut self, text: &str) {
        self.interject();
        self.page.line(Tone::Normal, safe(text).trim_end());
    }

    /// Makes way for lines that may come at any time. A stream that they break into carries on below them.
    pub(super) fn interject(&mut self) {
        self.settle_answer();
        self.calls.end_lookups(&mut self.page);
        self.page.end_line();
    }

    pub(super) fn begin(&mut self, block: OutputBlock) {
        self.end_stream();
        if self.last != block && matches!(self.last, OutputBlock::Answer | OutputBlock::Work) {
            self.page.gap();
        }
        self.last = block;
    }
}
