//! The front end's state machine: where a key goes and what stands below the conversation.
//! It touches neither the terminal nor the engine, and is told the time.

mod drafting;
mod input;
mod question;
#[cfg(test)]
mod tests;
mod view;
mod work;

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::question::{LateAnswer, OpenQuestion};
use self::work::WorkProgress;
use super::draft::Draft;
use super::editing::{DraftEditor, HistorySearch};
use super::history::History;
use super::keys::KeyPress;
use super::pastes::FoldedPastes;
use crate::frontend::input::Commands;
use crate::frontend::render::OutputStyle;
use crate::protocol::{Activity, Command, Event, Origin, Outcome, Question, SessionInfo, Status, TaskId, WakeState};
use crate::util::text::one_line;

/// A turn that took this long ends with a bell.
const LONG_TURN: Duration = Duration::from_secs(10);
const LATE_ANSWER_CHARS: usize = 1000;

/// What the console is to do, in order.
#[derive(Debug, PartialEq)]
pub enum Effect {
    Send(Command),
    Show(Event),
    /// A muted line that is no part of the conversation.
    Hint(String),
    /// What Tab could complete the word to.
    Choices(String),
    Entered {
        line: String,
        is_message: bool,
    },
    Answered {
        prompt: &'static str,
        line: String,
    },
    Bell,
    /// Open a plan in the user's editor, and answer its question with the result.
    EditPlan {
        id: crate::protocol::QuestionId,
        text: String,
    },
    /// Open this diff in the user's editor, and send it back.
    EditDiff(String),
    /// Open the draft in the user's editor.
    Edit,
    /// Run a `!!COMMAND` with the terminal.
    HandOver {
        command: String,
        folder: PathBuf,
    },
}

/// The state of the terminal's input: the draft, the open question, and the keys that wait.
pub struct InputState {
    pub draft: Draft,
    pub history: History,
    editor: DraftEditor,
    search: Option<HistorySearch>,
    pastes: FoldedPastes,
    /// This conversation's tasks, for completion.
    tasks: BTreeSet<TaskId>,
    /// A word such as `exit` that was just answered with a hint. It is sent if it comes again.
    hinted_word: Option<String>,
    effects: Vec<Effect>,
    style: OutputStyle,
    commands: Commands,
    /// `None` during set-up.
    info: Option<Box<SessionInfo>>,
    first_lines: Vec<String>,
    status: Status,
    work: WorkProgress,
    question: Option<OpenQuestion>,
    late: Option<LateAnswer>,
    /// Keys wait here while the engine has yet to answer a `Sync`, as only then is it known where they belong.
    keys: VecDeque<KeyPress>,
    unsynced: usize,
    /// Keys typed during set-up, which wait for the prompt.
    early: Vec<KeyPress>,
    last_key: Option<Instant>,
    /// The last message as it was typed, such as `/queue TEXT`, in case it comes back.
    last_message: String,
    after_ctrl_x: bool,
    history_failed: bool,
}

impl InputState {
    pub fn new(style: OutputStyle, commands: Commands, history: History, first_lines: Vec<String>) -> Self {
        Self {
            draft: Draft::default(),
            history,
            editor: DraftEditor::default(),
            search: None,
            pastes: FoldedPastes::default(),
            tasks: BTreeSet::new(),
            hinted_word: None,
            effects: Vec::new(),
            style,
            commands,
            info: None,
            first_lines,
            status: Status::default(),
            work: WorkProgress::default(),
            question: None,
            late: None,
            keys: VecDeque::new(),
            unsynced: 0,
            early: Vec::new(),
            last_key: None,
            last_message: String::new(),
            after_ctrl_x: false,
            history_failed: false,
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Nothing runs and nothing is asked: the time for the prompt.
    pub fn is_idle(&self) -> bool {
        let is_free = self.question.is_none() && self.late.is_none() && self.unsynced == 0;
        is_free && self.info.is_some() && self.status.activity == Activity::Idle && !self.work.is_downloading()
    }

    /// Whether the model would go on by itself now, if the user has no draft.
    pub fn may_wake(&self) -> bool {
        self.status.wake == WakeState::Due && self.is_idle()
    }

    pub fn event(&mut self, event: Event, now: Instant) {
        self.work.follow(&event, now);
        self.info.iter_mut().for_each(|info| info.follow(&event));
        match &event {
            Event::Started(info) => {
                self.commands.set_custom(&info.commands);
                self.info = Some(info.clone());
                self.tasks.clear();
            }
            Event::TaskStarted { id, .. } | Event::TaskEnded { id, .. } => _ = self.tasks.insert(*id),
            Event::History(events) => self.tasks.extend(events.iter().filter_map(|event| match event {
                Event::TaskStarted { id, .. } => Some(*id),
                _ => None,
            })),
            Event::CommandsChanged(commands) => return self.commands.set_custom(commands),
            Event::Status(status) => self.status = *status,
            Event::Refused { text, origin: Origin::User, .. } => self.hand_back(text),
            Event::Draft(text) => self.hand_back(text),
            Event::EditDiff(diff) => self.effects.push(Effect::EditDiff(diff.clone())),
            Event::Dropped(messages) => self.history.make_newest(messages),
            Event::TurnEnded(report) if report.elapsed >= LONG_TURN => {
                self.ring_if(!matches!(report.outcome, Outcome::Interrupted(_) | Outcome::Moved(_)));
            }
            Event::Asked(question) => self.asked(question, now),
            Event::Settled(id) if self.question.as_ref().is_some_and(|open| open.question.id == *id) => {
                self.close_question(now);
            }
            Event::Synced => {
                self.unsynced = self.unsynced.saturating_sub(1);
                self.repeat_question_if_needed();
            }
            _ => {}
        }
        let has_started = matches!(event, Event::Started(_));
        self.effects.push(Effect::Show(event));
        if has_started {
            self.early.drain(..).rev().for_each(|press| self.keys.push_front(press));
            for line in std::mem::take(&mut self.first_lines) {
                self.enter(self.commands.shortened(line));
            }
        }
    }

    /// Lets time pass. Called once the keys so far have been dealt with, and just before drawing.
    pub fn tick(&mut self, now: Instant) {
        // With the prompt back, what the user begins to type is plainly a message.
        let is_over = self.status.activity == Activity::Idle && self.question.is_none();
        if let Some(late) = self.late.take_if(|late| late.until <= now || (is_over && late.answer.is_empty())) {
            self.not_sent(&late.answer);
        }
        if self.may_wake() && self.draft.is_empty() {
            self.send(Command::Wake);
        }
        let counts_down = self.counts_down();
        let Some(open) = self.question.as_mut().filter(|_| self.late.is_none() && self.unsynced == 0) else { return };
        open.tick(now, !self.draft.is_empty());
        if !counts_down && open.warning_time().is_some_and(|time| time <= now) {
            open.warned = true;
            self.effects.extend(open.seconds_left(now).map(|left| Effect::Hint(format!("{left} s left to answer"))));
        }
    }

    /// When to call [`Self::tick`] if nothing else happens.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        match (&self.late, &self.question) {
            (Some(late), _) => Some(late.until),
            (None, Some(open)) => open.deadline(self.counts_down(), now).filter(|_| self.unsynced == 0),
            (None, None) => self.next_tick(now),
        }
    }

    fn counts_down(&self) -> bool {
        self.style != OutputStyle::PlainScreen
    }

    fn asked(&mut self, question: &Question, now: Instant) {
        self.close_question(now);
        self.ring_if(!question.expected);
        // Someone with a draft under way may only be pausing for thought.
        let last_key = if self.draft.is_empty() { self.last_key } else { Some(now) };
        self.question = Some(OpenQuestion::new(question.clone(), last_key, now));
    }

    fn close_question(&mut self, now: Instant) {
        let Some(open) = self.question.take() else { return };
        let is_users_doing = open.dismissed || self.unsynced > 0;
        if open.is_live() && !is_users_doing {
            self.late = Some(LateAnswer::new(now));
        }
        if !open.is_unedited() {
            self.not_sent(&open.answer);
        }
    }

    fn not_sent(&mut self, answer: &Draft) {
        if !answer.is_empty() {
            let answer = one_line(answer.text(), LATE_ANSWER_CHARS);
            self.effects.push(Effect::Hint(format!("Not sent, as the question has closed: {answer}")));
        }
    }

    fn repeat_question_if_needed(&mut self) {
        if let Some(open) = self.question.as_mut().filter(|open| open.needs_repeating && self.unsynced == 0) {
            open.needs_repeating = false;
            let mut question = open.question.clone();
            question.body.drop_diff();
            self.effects.push(Effect::Show(Event::Asked(question)));
        }
    }

    fn hand_back(&mut self, text: &str) {
        let text = if self.last_message.trim_end().ends_with(text.trim_end()) { &self.last_message } else { text };
        if let Some(search) = self.search.take() {
            self.draft = search.into_original();
        }
        let separator = if self.draft.is_empty() { "" } else { "\n" };
        self.draft = Draft::new(&[text, separator, self.draft.text()].concat());
    }

    fn ring_if(&mut self, is_due: bool) {
        if is_due && self.info.as_ref().is_some_and(|info| info.preferences.bell) {
            self.effects.push(Effect::Bell);
        }
    }

    pub fn send_answer(&mut self, id: crate::protocol::QuestionId, answer: crate::protocol::Answer) {
        self.send(Command::Answer { id, answer });
    }

    /// Sends a command, and holds further keys until its events are in.
    pub fn send(&mut self, command: Command) {
        self.effects.push(Effect::Send(command));
        self.sync();
    }

    fn sync(&mut self) {
        self.effects.push(Effect::Send(Command::Sync));
        self.unsynced += 1;
    }
}
