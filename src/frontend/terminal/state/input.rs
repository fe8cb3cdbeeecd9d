//! What each key does.

use super::{Effect, InputState};
use crate::frontend::input::Input;
use crate::frontend::input::answer::{AnswerAction, AnswerRow};
use crate::frontend::terminal::draft::Draft;
use crate::frontend::terminal::editing::HistorySearch;
use crate::frontend::terminal::keys::{Key, KeyPress};
use crate::protocol::{Activity, Answer, Command, Decision, Event, Origin, StopKey, Submission, WakeState};

/// Which buffer a key belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyTarget {
    Draft,
    Answer,
    LateAnswer,
}

impl InputState {
    pub fn queue_keys(&mut self, presses: Vec<KeyPress>) {
        self.keys.extend(presses);
    }

    /// Puts a key back, to be the next.
    pub fn unread_key(&mut self, press: KeyPress) {
        self.keys.push_front(press);
    }

    /// The next key whose turn has come.
    pub fn next_key(&mut self) -> Option<KeyPress> {
        let press = self.keys.pop_front_if(|_| self.unsynced == 0)?;
        self.last_key = Some(press.at);
        Some(press)
    }

    /// Whether the next key is the second of a pair.
    pub fn awaits_second_key(&self) -> bool {
        self.after_ctrl_x
    }

    /// Completes a pair that began with Ctrl+X at the idle prompt, as the single key that does the same.
    pub fn second_key(&mut self, key: Key) -> Key {
        self.after_ctrl_x = false;
        match key {
            Key::Ctrl('u') => Key::Ctrl('_'),
            Key::Backspace => Key::Ctrl('u'),
            Key::Ctrl('e') => {
                self.effects.push(Effect::Edit);
                Key::Other
            }
            other => other,
        }
    }

    pub fn key(&mut self, press: KeyPress) {
        let ctrl_d = (press.key == Key::Ctrl('d') && self.question.is_some()).then_some(StopKey::CtrlD);
        let target = self.target(&press);
        if let Some(stop) = press.key.stop().or(ctrl_d.filter(|_| target == KeyTarget::Answer || self.draft.is_empty()))
        {
            return self.stop(stop, press.cancel_sent);
        }
        if let Some(open) = &mut self.question {
            open.key_pressed(press.at);
            self.effects.extend(open.question.timeout.map(|_| Effect::Send(Command::Typing(open.question.id))));
        }
        if let Some(late) = &mut self.late {
            late.key_pressed(press.at);
        }
        if self.info.is_none() && target == KeyTarget::Draft {
            return self.early.push(press);
        }

        if target == KeyTarget::Draft && self.search_takes(&press.key) {
            return;
        }

        let is_working = self.status.activity != Activity::Idle;
        match press.key {
            Key::Enter if self.buffer(target).continue_line() => {}
            Key::Enter => self.take_line(target),
            Key::Paste(text) => self.paste(text, target),
            Key::Ctrl('r') if target == KeyTarget::Draft => self.search = Some(HistorySearch::new(&self.draft)),
            Key::Tab => self.complete(target),
            Key::Ctrl('x') if is_working => self.send(Command::ClearQueues),
            Key::Ctrl('x') => self.after_ctrl_x = true,
            Key::Ctrl('b') if is_working => self.send(Command::MoveToBackground),
            Key::Ctrl('b') => self.buffer(target).edit(&Key::Left),
            Key::Ctrl('d') if self.buffer(target).is_empty() => self.send(Command::Exit),
            Key::Up | Key::Ctrl('p') if target == KeyTarget::Draft => {
                if self.history.recalled(&self.draft) || !self.draft.line_up() {
                    self.history.back(&mut self.draft);
                }
            }
            Key::Down | Key::Ctrl('n') if target == KeyTarget::Draft => {
                if !self.draft.line_down() {
                    self.history.forward(&mut self.draft);
                }
            }
            Key::Up => _ = self.buffer(target).line_up(),
            Key::Down => _ = self.buffer(target).line_down(),
            key => self.edit(&key, target),
        }
    }

    fn target(&self, press: &KeyPress) -> KeyTarget {
        match &self.question {
            _ if self.late.is_some() => KeyTarget::LateAnswer,
            Some(open) if open.takes(press.at) => KeyTarget::Answer,
            _ => KeyTarget::Draft,
        }
    }

    pub(super) fn buffer(&mut self, target: KeyTarget) -> &mut Draft {
        match (target, &mut self.question, &mut self.late) {
            (KeyTarget::Answer, Some(open), _) => &mut open.answer,
            (KeyTarget::LateAnswer, _, Some(late)) => &mut late.answer,
            _ => &mut self.draft,
        }
    }

    fn stop(&mut self, key: StopKey, is_sent: bool) {
        self.late = None;
        if let Some(search) = self.search.take() {
            self.draft = search.into_original();
        }
        if let Some(open) = &mut self.question {
            open.dismissed = true;
        }
        if is_sent {
            // What is typed next belongs after the cancel.
            self.sync();
        } else if !self.is_idle() || key == StopKey::Esc && self.status.wake != WakeState::None {
            self.send(Command::Cancel(key));
        } else if key == StopKey::CtrlC {
            self.history.stop_browsing();
            if self.draft.take().is_empty() {
                self.effects.push(Effect::Hint("Ctrl+D or /exit quits".into()));
            }
        }
    }

    fn take_line(&mut self, target: KeyTarget) {
        match target {
            KeyTarget::Draft => self.enter_draft(),
            KeyTarget::Answer => self.answer(),
            KeyTarget::LateAnswer => {
                let answer = self.late.take().map(|late| late.answer);
                self.not_sent(&answer.unwrap_or_default());
            }
        }
    }

    pub(super) fn enter(&mut self, line: String) {
        let input = self.commands.parse(&line);
        if matches!(input, Input::Nothing) && !self.is_idle() {
            return;
        }
        let is_message = matches!(input, Input::Send(Command::Submit(_)));
        self.effects.push(Effect::Entered { line: line.clone(), is_message });
        self.act_on(input);
        if let Err(error) = self.history.add(&line)
            && !std::mem::replace(&mut self.history_failed, true)
        {
            self.effects.push(Effect::Show(Event::warning(format!("history can't be saved: {error}"))));
        }
        if is_message {
            self.last_message = line;
        }
    }

    fn answer(&mut self) {
        let Some(mut open) = self.question.take() else { return };
        let (line, row, id) = (open.answer.take(), open.row, open.question.id);
        self.effects.push(Effect::Answered { prompt: row.prompt(), line: line.clone() });
        let wants_diff = row == AnswerRow::Approval && matches!(line.trim().to_lowercase().as_str(), "d" | "diff");
        if let Some(diff) = open.question.body.diff().filter(|_| wants_diff) {
            self.effects.push(Effect::Show(Event::Diff(diff.to_owned())));
            open.needs_repeating = true;
            self.question = Some(open);
            return self.repeat_question_if_needed();
        }
        if let Some(input) = self.command_at_question(&line, row) {
            open.needs_repeating = true;
            self.question = Some(open);
            return self.act_on(input);
        }
        match row.read(&open.question.body, &line) {
            // A lone `a` could be the last word of the draft, and a rule outlasts the session.
            AnswerAction::Answer(Answer::Approval(Decision::Always))
                if !self.draft.is_empty() && line.trim().len() == 1 =>
            {
                self.effects.push(Effect::Hint("You have an unfinished message, so type always in full.".into()));
            }
            AnswerAction::Answer(answer) => return self.send(Command::Answer { id, answer }),
            AnswerAction::TakenAsNo => {
                self.hand_back(&line);
                let reason = "That was taken as no.".into();
                self.effects.push(Effect::Show(Event::Refused { text: line, origin: Origin::User, reason }));
                return self.send(Command::Answer { id, answer: Answer::Confirm(false) });
            }
            AnswerAction::Invalid(help) => {
                open.row = AnswerRow::of(&open.question.body);
                self.effects.push(Effect::Hint(help));
            }
            AnswerAction::EditPlan(text) => return self.effects.push(Effect::EditPlan { id, text }),
            AnswerAction::Edit(command) => (open.row, open.answer) = (AnswerRow::EditCommand, Draft::new(&command)),
        }
        self.question = Some(open);
    }

    fn command_at_question(&self, line: &str, row: AnswerRow) -> Option<Input> {
        if !line.trim_start().starts_with('/') || !row.takes_commands() {
            return None;
        }
        let is_known = self.commands.names().iter().any(|name| line.split_whitespace().next() == Some(name));
        match self.commands.parse(line) {
            // A path, which a survey may well have asked for.
            Input::Send(Command::Submit(Submission { delivery: None, .. })) if !is_known => None,
            Input::Problem(_) if !is_known && row == AnswerRow::Survey => None,
            input => Some(input),
        }
    }

    fn act_on(&mut self, input: Input) {
        match input {
            Input::Nothing => {}
            Input::Send(command) => self.send(command),
            Input::Help(topic) => self.effects.push(Effect::Show(Event::Listing(self.commands.help_on(&topic)))),
            Input::HandOver(command) => match self.info.as_ref().filter(|_| self.is_idle()) {
                Some(info) => self.effects.push(Effect::HandOver { command, folder: info.folder.clone() }),
                None => {
                    let (text, reason) = (format!("!!{command}"), "A !!command needs an idle conversation.".into());
                    self.hand_back(&text);
                    self.effects.push(Effect::Show(Event::Refused { text, origin: Origin::User, reason }));
                }
            },
            Input::Editor => self.effects.push(Effect::Edit),
            Input::Problem(problem) => self.effects.push(Effect::Show(Event::warning(problem))),
        }
        self.repeat_question_if_needed();
    }

    /// The buffer that `/editor` works on: an open question's answer, or else the draft.
    pub fn edited(&mut self) -> &mut Draft {
        if self.pastes.are_in(&self.draft) {
            self.draft = Draft::new(&self.pastes.unfold(self.draft.text()));
        }
        self.buffer(if self.question.as_ref().is_some_and(|open| open.is_live()) {
            KeyTarget::Answer
        } else {
            KeyTarget::Draft
        })
    }
}
