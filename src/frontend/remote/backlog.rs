//! A bounded queue of events that a terminal has not seen yet. When it overflows, output is left out, but events that
//! change the terminal's state are kept.

use std::collections::VecDeque;
use std::mem::discriminant;

use crate::frontend::render::question_text;
use crate::protocol::{Event, Origin, SessionId, SurveyAnswer, ToolView};
use crate::util::text::{head, tail};

/// Deltas are joined up to this size. A front end counts the events it holds, so this bounds its memory too.
const CHUNK_BYTES: usize = 1024;
/// A running command shows only its latest line.
const OUTPUT_BYTES: usize = 2048;

/// The events that wait for one terminal.
pub struct Backlog {
    limit: usize,
    gap: Gap,
    events: VecDeque<Event>,
    bytes: usize,
}

/// What stands for the events that were left out.
#[derive(Default)]
struct Gap {
    bytes: usize,
    /// At most one of each kind.
    kept: VecDeque<Event>,
    syncs: usize,
}

impl Backlog {
    pub fn new(limit: usize) -> Self {
        Self { limit, gap: Gap::default(), events: VecDeque::new(), bytes: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes > self.limit
    }

    pub fn push(&mut self, event: &Event) {
        match event {
            Event::Text(text) => self.push_delta(text, Event::Text),
            Event::Reasoning(text) => self.push_delta(text, Event::Reasoning),
            Event::ToolOutput { number, text } => {
                let earlier =
                    self.take_last_if(|last| matches!(last, Event::ToolOutput { number: n, .. } if n == number));
                let mut all = if let Some(Event::ToolOutput { text, .. }) = earlier { text } else { String::new() };
                all += tail(text, OUTPUT_BYTES);
                self.append(Event::ToolOutput { number: *number, text: tail(&all, OUTPUT_BYTES).to_owned() });
            }
            Event::Progress { .. } | Event::CallStreaming { .. } => {
                self.take_last_if(|last| discriminant(last) == discriminant(event));
                self.append(event.clone());
            }
            _ => self.append(event.clone()),
        }
    }

    /// Leaves out the oldest events until the rest fit. The newest always stays.
    pub fn trim(&mut self) {
        while self.is_full()
            && self.events.len() > 1
            && let Some(event) = self.take_first()
        {
            self.gap.swallow(event);
        }
    }

    /// `session` is named to whoever has missed something.
    pub fn pop(&mut self, session: Option<&SessionId>) -> Option<Event> {
        self.gap.pop(session).or_else(|| self.take_first())
    }

    /// All that there is to show, which stays here.
    pub fn replay(&self, session: &SessionId) -> Vec<Event> {
        self.gap.note(Some(session)).into_iter().chain(self.events.iter().cloned()).collect()
    }

    fn push_delta(&mut self, mut delta: &str, kind: fn(String) -> Event) {
        let same_kind = discriminant(&kind(String::new()));
        if let Some(Event::Text(text) | Event::Reasoning(text)) =
            self.events.back_mut().filter(|last| discriminant(&**last) == same_kind)
            && text.len() + delta.len() <= CHUNK_BYTES
        {
            self.bytes += delta.len();
            return text.push_str(delta);
        }
        while !delta.is_empty() {
            let chunk = head(delta, CHUNK_BYTES);
            self.append(kind(chunk.to_owned()));
            delta = &delta[chunk.len()..];
        }
    }

    fn append(&mut self, event: Event) {
        self.bytes += weight(&event);
        self.events.push_back(event);
    }

    fn take_first(&mut self) -> Option<Event> {
        self.events.pop_front().inspect(|event| self.bytes -= weight(event))
    }

    fn take_last_if(&mut self, wanted: impl FnOnce(&Event) -> bool) -> Option<Event> {
        self.events.pop_back_if(|last| wanted(last)).inspect(|event| self.bytes -= weight(event))
    }
}

impl Gap {
    fn swallow(&mut self, event: Event) {
        match &event {
            Event::Synced => self.syncs += 1,
            Event::Settled(id) => {
                let unseen = self.kept.iter().position(|kept| matches!(kept, Event::Asked(open) if open.id == *id));
                match unseen {
                    Some(index) => drop(self.kept.remove(index)),
                    None => self.keep(event),
                }
            }
            Event::Started(_)
            | Event::Status(_)
            | Event::ModeChanged(_)
            | Event::CommandsChanged(_)
            | Event::ModelChanged { .. }
            | Event::EffortChanged { .. }
            | Event::Asked(_)
            | Event::Refused { origin: Origin::User, .. } => {
                self.keep(event);
            }
            Event::TurnStarted | Event::CallStreaming { .. } | Event::ToolOutput { .. } | Event::Progress { .. } => {}
            _ => {
                self.bytes += text_bytes(&event);
                // Or a code block that was open would run on into what follows the gap.
                self.keep(Event::ReplyEnded);
            }
        }
    }

    fn keep(&mut self, event: Event) {
        self.kept.retain(|kept| discriminant(kept) != discriminant(&event));
        self.kept.push_back(event);
    }

    fn pop(&mut self, session: Option<&SessionId>) -> Option<Event> {
        if let Some(note) = self.note(session) {
            self.bytes = 0;
            return Some(note);
        }
        self.kept.pop_front().or_else(|| {
            self.syncs = self.syncs.checked_sub(1)?;
            Some(Event::Synced)
        })
    }

    fn note(&self, session: Option<&SessionId>) -> Option<Event> {
        (self.bytes > 0).then(|| {
            let (size, id) = (self.bytes.div_ceil(1024), session.map(|id| format!(" {id}")).unwrap_or_default());
            Event::warning(format!("{size} KiB of output is left out here. `steerline export{id}` has it."))
        })
    }
}

fn weight(event: &Event) -> usize {
    size_of::<Event>() + text_bytes(event)
}

fn text_bytes(event: &Event) -> usize {
    match event {
        Event::Text(text)
        | Event::Reasoning(text)
        | Event::Listing(text)
        | Event::Diff(text)
        | Event::Output { text, .. }
        | Event::Accepted { text, .. }
        | Event::Refused { text, .. }
        | Event::Delivered { text, .. }
        | Event::ToolOutput { text, .. }
        | Event::Notice { text, .. }
        | Event::Retrying { reason: text, .. }
        | Event::TaskStarted { description: text, .. }
        | Event::TaskEnded { summary: text, .. } => text.len(),
        Event::History(events) => events.iter().map(text_bytes).sum(),
        Event::Dropped(messages) => messages.iter().map(String::len).sum(),
        Event::ToolStarted(call) => call.detail.parts().concat().len(),
        Event::ToolEnded { call, view, .. } => call.detail.parts().concat().len() + view_bytes(view),
        Event::TurnEnded(report) => report.answer.len(),
        Event::Asked(question) => question_text(question).len() + question.body.diff().map_or(0, str::len),
        _ => 0,
    }
}

fn view_bytes(view: &ToolView) -> usize {
    let answer = |answer: &SurveyAnswer| if let SurveyAnswer::Given(text) = answer { text.len() } else { 0 };
    match view {
        ToolView::Summary(text) | ToolView::Output(text) | ToolView::Diff(text) => text.len(),
        ToolView::Survey(items) => items.iter().map(|item| item.question.len() + answer(&item.answer)).sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Activity, CallNumber, Question, QuestionBody, QuestionId, Status};

    fn backlog_of(limit: usize, events: impl IntoIterator<Item = Event>) -> Vec<Event> {
        let mut backlog = Backlog::new(limit);
        for event in events {
            backlog.push(&event);
            backlog.trim();
        }
        let events = std::iter::from_fn(|| backlog.pop(Some(&SessionId("abc".into())))).collect();
        assert_eq!(backlog.bytes, 0);
        events
    }

    fn asked(id: u64) -> Event {
        let body = QuestionBody::BatchLine { so_far: 1 };
        Event::Asked(Question { id: QuestionId(id), body, expected: false, timeout: None })
    }

    #[test]
    fn deltas_of_one_kind_are_joined_and_long_ones_split_between_characters() {
        let (text, thought) = (|text: &str| Event::Text(text.into()), |text: &str| Event::Reasoning(text.into()));
        let events = backlog_of(usize::MAX, [thought("a"), thought("b"), text("c"), text("d"), text(&"€".repeat(342))]);
        assert_eq!(events, [thought("ab"), text("cd"), text(&"€".repeat(341)), text("€")]);
    }

    #[test]
    fn a_command_that_floods_takes_the_room_of_its_last_lines() {
        let output = |text: String| Event::ToolOutput { number: CallNumber(1), text };
        let flood = (0..1000).map(|_| output("x".repeat(5000))).chain([output("end".into())]);
        assert_eq!(backlog_of(usize::MAX, flood), [output("x".repeat(OUTPUT_BYTES - 3) + "end")]);
    }

    #[test]
    fn a_gap_is_owned_up_to_and_keeps_the_status_the_open_question_and_every_sync() {
        let status = |activity| Event::Status(Status { activity, ..Status::default() });
        let settled = |id| Event::Settled(QuestionId(id));
        let missed = [
            Event::Text("x".repeat(3000)),
            settled(1),
            Event::Synced,
            status(Activity::Paused),
            asked(2),
            settled(2),
            status(Activity::Working),
            asked(3),
            Event::Synced,
            Event::Exit(0),
        ];
        let note = Event::warning("3 KiB of output is left out here. `steerline export abc` has it.");
        let state = [Event::ReplyEnded, settled(1), status(Activity::Working), asked(3)];
        assert_eq!(
            backlog_of(0, missed),
            [&[note][..], &state, &[Event::Synced, Event::Synced, Event::Exit(0)]].concat()
        );
    }
}
