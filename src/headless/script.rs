//! Decides when the next line of input is due, and what it means. It does no I/O.

use super::input::Item;
use crate::protocol::{Activity, Command, Event, QuestionId, QuestionKind, StopKey, Submission, exit};
use crate::slash::{Commands, Input};

#[derive(Debug, PartialEq)]
pub enum Action {
    Send(Command),
    /// A line that no event will repeat.
    Echo {
        prompt: &'static str,
        line: String,
    },
    /// Something of the front end's own, worded as an event.
    Show(Event),
}

pub struct Script {
    phase: Phase,
    started: bool,
    activity: Activity,
    question: Option<(QuestionId, QuestionKind)>,
    /// The last line answered a list. If the list comes again, the lines after it are not meant for it.
    picked: bool,
    commands: Commands,
    /// Input that came at a question and was no answer to it.
    held: Option<Item>,
    actions: Vec<Action>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Ready,
    /// What the last line led to is not known before `Synced`.
    Syncing,
    /// The input has ended, and the engine finishes its work.
    Finishing,
    Stopped,
}

impl Script {
    pub fn new(commands: Commands) -> Self {
        Self {
            phase: Phase::Ready,
            started: false,
            activity: Activity::Idle,
            question: None,
            picked: false,
            commands,
            held: None,
            actions: Vec::new(),
        }
    }

    pub fn hear(&mut self, event: &Event) {
        match event {
            Event::Started(info) => {
                self.started = true;
                self.commands.set_custom(&info.commands);
            }
            Event::Status(status) => self.activity = status.activity,
            Event::Asked(question) => self.question = Some((question.id, question.kind)),
            Event::Settled(id) => self.question = self.question.filter(|(open, _)| open != id),
            Event::Synced if self.phase == Phase::Syncing => self.phase = Phase::Ready,
            _ => {}
        }
        if self.wants_input()
            && let Some(item) = self.held.take()
        {
            self.take(item);
        }
    }

    pub fn wants_input(&self) -> bool {
        let at_rest = self.started && matches!(self.activity, Activity::Idle | Activity::Paused);
        self.phase == Phase::Ready && (at_rest || self.question.is_some())
    }

    pub fn take(&mut self, item: Item) {
        match (item, self.question) {
            (Item::Warning(text), _) => self.actions.push(Action::Show(Event::warning(text))),
            (Item::Unusable(error), _) => self.fail(error.to_string()),
            (item, Some((id, kind))) => self.answer(id, kind, item),
            (Item::Line(line), None) => self.run(&line),
            (Item::Message { text, piped }, None) => self.open_with(&text, piped),
            (Item::End, None) => {
                self.phase = Phase::Finishing;
                self.actions.push(Action::Send(Command::Finish));
            }
        }
    }

    /// Takes no more input. The caller sends the command.
    pub fn stop(&mut self, code: u8) -> Command {
        self.phase = Phase::Stopped;
        Command::Shutdown(code)
    }

    pub fn is_stopped(&self) -> bool {
        self.phase == Phase::Stopped
    }

    pub fn actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    fn run(&mut self, line: &str) {
        self.picked = false;
        let input = self.commands.parse(line);
        if !matches!(input, Input::Nothing | Input::Send(Command::Submit(_))) {
            self.actions.push(Action::Echo { prompt: "> ", line: line.to_owned() });
        }
        match input {
            Input::Nothing => {}
            Input::Send(command) => self.send(command),
            Input::Help => self.actions.push(Action::Show(Event::Listing(self.commands.help()))),
            Input::Editor => self.actions.push(Action::Show(Event::warning("/editor needs a terminal."))),
            Input::Problem(problem) => self.actions.push(Action::Show(Event::warning(problem))),
        }
    }

    /// Only the argument can be a command. What is piped in is always text.
    fn open_with(&mut self, text: &str, piped: Option<String>) {
        match (self.commands.parse(text), piped) {
            (Input::Problem(problem), _) => self.fail(problem),
            (Input::Nothing, piped) => self.send(Command::Submit(Submission { piped, ..Submission::typed("") })),
            (Input::Send(Command::Submit(message)), piped) => {
                self.send(Command::Submit(Submission { piped, ..message }))
            }
            (_, Some(_)) => self.fail("piped input can be added to a message, but not to this command".to_owned()),
            (_, None) => self.run(text),
        }
    }

    fn answer(&mut self, id: QuestionId, kind: QuestionKind, item: Item) {
        let line = if let Item::Line(line) = &item { Some(line.trim()) } else { None };
        let is_yes_or_no = |line: &str| matches!(line.to_lowercase().as_str(), "y" | "yes" | "n" | "no");
        let (answer, used) = match (kind, line) {
            (QuestionKind::BatchLine, _) => (Some(line.unwrap_or_default()), line.is_some()),
            (_, Some("")) => return,
            (QuestionKind::Confirm, Some(line)) if is_yes_or_no(line) => (Some(line), true),
            // The script's own command led to the question, and is the consent.
            (QuestionKind::Confirm, _) => (Some("y"), false),
            (QuestionKind::Pick, Some(line)) if !self.picked && !line.starts_with(['/', '!']) => (Some(line), true),
            _ => (None, false),
        };
        match answer.map(str::to_owned) {
            Some(text) => {
                self.actions.push(Action::Echo { prompt: kind.prompt(), line: text.clone() });
                self.send(Command::Answer { id, text });
            }
            None => self.send(Command::Cancel(StopKey::CtrlD)),
        }
        self.question = None;
        self.picked = used && kind == QuestionKind::Pick;
        self.held = (!used).then_some(item);
    }

    fn send(&mut self, command: Command) {
        self.phase = Phase::Syncing;
        self.actions.extend([Action::Send(command), Action::Send(Command::Sync)]);
    }

    fn fail(&mut self, reason: String) {
        let stop = self.stop(exit::USAGE);
        self.actions.extend([Action::Show(Event::error(reason)), Action::Send(stop)]);
    }
}
