//! Decides when the next line of input is due, and what it means. It does no I/O.

use super::input::InputItem;
use crate::frontend::input::answer::{AnswerAction, AnswerRow, yes_or_no};
use crate::frontend::input::{Commands, Input};
use crate::protocol::{
    Activity, Answer, Command, Confirmation, Event, Question, QuestionBody, StopKey, Submission, exit,
};

/// Something that a script wants its front end to do.
#[derive(Debug, PartialEq)]
pub enum ScriptAction {
    Send(Command),
    /// A line that no event will repeat.
    Echo {
        prompt: &'static str,
        line: String,
    },
    /// Something of the front end's own, worded as an event.
    Show(Event),
}

/// Feeds lines of input to the engine, each when the one before has been dealt with.
pub struct Script {
    phase: ScriptPhase,
    started: bool,
    activity: Activity,
    question: Option<Question>,
    commands: Commands,
    /// Input that came at a question and was no answer to it.
    held: Option<InputItem>,
    /// The command of `--until`. It is the finish line of a single message, and runs after the last line of a script.
    until: Option<String>,
    actions: Vec<ScriptAction>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScriptPhase {
    Ready,
    /// What the last line led to is not known before `Synced`.
    Syncing,
    /// The input has ended, and the engine finishes its work.
    Finishing,
    Stopped,
}

impl Script {
    pub fn new(commands: Commands, until: Option<String>) -> Self {
        Self {
            phase: ScriptPhase::Ready,
            started: false,
            activity: Activity::Idle,
            question: None,
            commands,
            held: None,
            until,
            actions: Vec::new(),
        }
    }

    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::Started(info) => {
                self.started = true;
                self.commands.set_custom(&info.commands);
            }
            Event::CommandsChanged(commands) => self.commands.set_custom(commands),
            Event::Status(status) => self.activity = status.activity,
            Event::Asked(question) => self.question = Some(question.clone()),
            Event::Settled(id) => drop(self.question.take_if(|open| open.id == *id)),
            Event::Synced if self.phase == ScriptPhase::Syncing => self.phase = ScriptPhase::Ready,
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
        self.phase == ScriptPhase::Ready && (at_rest || self.question.is_some())
    }

    pub fn take(&mut self, item: InputItem) {
        match (item, self.question.clone()) {
            (InputItem::Warning(text), _) => self.actions.push(ScriptAction::Show(Event::warning(text))),
            (InputItem::Unusable(super::input::InputError::Empty), _) if self.until.is_some() => {}
            (InputItem::Unusable(error), _) => self.fail(error.to_string()),
            (item, Some(question)) => self.answer(&question, item),
            (InputItem::Line(line), None) => self.run(&line),
            (InputItem::Message { text, piped }, None) => self.open_with(&text, piped),
            (InputItem::End, None) if let Some(command) = self.until.take() => {
                self.send(Command::slash("until", &command))
            }
            (InputItem::End, None) => {
                self.phase = ScriptPhase::Finishing;
                self.actions.push(ScriptAction::Send(Command::Finish));
            }
        }
    }

    /// Takes no more input. The caller sends the command.
    pub fn stop(&mut self, code: u8) -> Command {
        self.phase = ScriptPhase::Stopped;
        Command::Shutdown(code)
    }

    pub fn is_stopped(&self) -> bool {
        self.phase == ScriptPhase::Stopped
    }

    pub fn actions(&mut self) -> Vec<ScriptAction> {
        std::mem::take(&mut self.actions)
    }

    fn run(&mut self, line: &str) {
        let input = self.commands.parse(line);
        if !matches!(input, Input::Nothing | Input::Send(Command::Submit(_))) {
            self.actions.push(ScriptAction::Echo { prompt: "> ", line: line.to_owned() });
        }
        match input {
            Input::Nothing => {}
            Input::Send(command) => self.send(command),
            Input::Help(topic) => {
                let help = if topic.is_empty() { self.commands.help() } else { self.commands.help_on(&topic) };
                self.actions.push(ScriptAction::Show(Event::Listing(help)));
            }
            // With no terminal to hand over, the second `!` is the shell's own.
            Input::HandOver(command) => self.send(Command::Shell(format!("!{command}"))),
            Input::Editor => self.actions.push(ScriptAction::Show(Event::warning("/editor needs a terminal."))),
            Input::Problem(problem) => self.actions.push(ScriptAction::Show(Event::warning(problem))),
        }
    }

    /// Only the argument can be a command. What is piped in is always text.
    fn open_with(&mut self, text: &str, piped: Option<String>) {
        match (self.commands.parse(text), piped) {
            (Input::Problem(problem), _) => self.fail(problem),
            (Input::Nothing, piped) => {
                let until = self.until.take();
                self.send(Command::Submit(Submission { piped, until, ..Submission::typed("") }))
            }
            (Input::Send(Command::Submit(message)), piped) => {
                let until = self.until.take();
                self.send(Command::Submit(Submission { piped, until, ..message }))
            }
            (_, Some(_)) => self.fail("piped input can be added to a message, but not to this command".to_owned()),
            (_, None) => self.run(text),
        }
    }

    /// Answers with the next line if that line is an answer. Otherwise the line waits until the question is closed.
    fn answer(&mut self, question: &Question, item: InputItem) {
        let row = AnswerRow::of(&question.body);
        let line = if let InputItem::Line(line) = &item { Some(line.trim()) } else { None };
        let needs_yes = matches!(&question.body, QuestionBody::Confirm(about) if about.needs_explicit_yes());
        let (typed, is_used) = match (row, line) {
            (AnswerRow::BatchLine, _) => (Some(line.unwrap_or_default()), line.is_some()),
            (_, Some("")) => return,
            (AnswerRow::Confirm, Some(line)) if yes_or_no(line).is_some() => (Some(line), true),
            (AnswerRow::Confirm, _) if needs_yes => (Some("n"), false),
            // The script's own command led to the question, and that counts as consent.
            (AnswerRow::Confirm, _) => (Some("y"), false),
            (AnswerRow::Pick, Some(line)) if !line.starts_with(['/', '!']) => (Some(line), true),
            // Only `/allow` asks for an approval here, and only an explicit answer counts.
            (AnswerRow::Approval, Some(line)) if yes_or_no(line).is_some() => (Some(line), true),
            _ => (None, false),
        };
        self.actions.extend(typed.map(|line| ScriptAction::Echo { prompt: row.prompt(), line: line.into() }));
        let command = match typed.map(|line| row.read(&question.body, line)) {
            _ if !is_used && matches!(question.body, QuestionBody::Confirm(Confirmation::Undo { .. })) => {
                Command::Answer { id: question.id, answer: Answer::Assumed }
            }
            Some(AnswerAction::Answer(answer)) => Command::Answer { id: question.id, answer },
            // The lines that follow were not written for this list, so it is not asked again.
            Some(AnswerAction::Invalid(problem)) => {
                self.actions.push(ScriptAction::Show(Event::warning(problem)));
                Command::Answer { id: question.id, answer: Answer::Pick(None) }
            }
            _ => Command::Cancel(StopKey::CtrlD),
        };
        self.send(command);
        self.question = None;
        self.held = (!is_used).then_some(item);
    }

    fn send(&mut self, command: Command) {
        self.phase = ScriptPhase::Syncing;
        self.actions.extend([ScriptAction::Send(command), ScriptAction::Send(Command::Sync)]);
    }

    fn fail(&mut self, reason: String) {
        let stop = self.stop(exit::USAGE);
        self.actions.extend([ScriptAction::Show(Event::error(reason)), ScriptAction::Send(stop)]);
    }
}
