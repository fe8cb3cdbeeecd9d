//! The console thread does all of the terminal's output. It carries out the effects that the input state machine asks
//! for, and it may block while writing.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;
use unicode_width::UnicodeWidthStr;

use super::draft::Draft;
use super::handover;
use super::key_reader::KeyReader;
use super::keys::{Key, KeyPress};
use super::link::EngineSender;
use super::output::ConsoleOutput;
use super::prompt::{LineEditor, PROMPT};
use super::state::{Effect, InputState};
use super::tty::{Tty, WindowSize};
use super::vi::{self, ViKeys};
use crate::frontend::input::answer::AnswerRow;
use crate::protocol::{Activity, Answer, Command, EditMode, Event, PlanDecision, Status, exit};

/// Streamed text is gathered for this long between writes. Keys never wait.
const FRAME: Duration = Duration::from_millis(8);

/// A message to the console thread, from the key reader or the async runtime.
pub enum ConsoleInput {
    Keys(Vec<KeyPress>),
    /// A batch of engine events. The next batch is not sent until the permit is dropped.
    Events(Vec<Event>, OwnedSemaphorePermit),
    Resized,
    /// Another process sent SIGTSTP.
    Suspend,
    /// SIGCONT arrived. A shell may have changed the terminal's modes while we were stopped.
    Continued,
    End,
}

/// The state of the console thread, which connects keys and engine events to the screen.
pub struct Console {
    pub tty: Arc<Tty>,
    pub link: Arc<EngineSender>,
    pub key_reader: Arc<KeyReader>,
    pub session: InputState,
    pub output: ConsoleOutput,
    /// `None` on a plain screen, where the draft row does all the editing.
    pub prompt: Option<LineEditor>,
    /// `None` where the prompt has Emacs keys.
    pub vi: Option<ViKeys>,
}

impl Console {
    pub fn run(mut self, inbox: &Receiver<ConsoleInput>) {
        self.tty.set_modes();
        let mut frame: Option<(Instant, OwnedSemaphorePermit)> = None;
        loop {
            let deadlines =
                [self.session.deadline(Instant::now()), self.output.deadline(), frame.as_ref().map(|frame| frame.0)];
            let first = match deadlines.into_iter().flatten().min() {
                Some(deadline) => inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())),
                None => inbox.recv().map_err(RecvTimeoutError::from),
            };
            let first = match first {
                Ok(input) => Some(input),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(ConsoleInput::End),
            };
            for input in first.into_iter().chain(inbox.try_iter()) {
                match input {
                    ConsoleInput::Keys(presses) => self.session.queue_keys(presses),
                    ConsoleInput::Events(events, permit) => {
                        let wait = if events.last().is_some_and(is_streamed) { FRAME } else { Duration::ZERO };
                        events.into_iter().for_each(|event| self.event(event));
                        frame = Some((Instant::now() + wait, permit));
                    }
                    ConsoleInput::Resized => self.output.resize(),
                    ConsoleInput::Suspend => self.suspend(),
                    ConsoleInput::Continued => self.tty.set_modes(),
                    ConsoleInput::End => return self.end(),
                }
                while let Some(press) = self.session.next_key() {
                    self.vi_key(press);
                }
            }
            self.draw();
            frame.take_if(|frame| frame.0 <= Instant::now());
        }
    }

    fn event(&mut self, event: Event) {
        if !matches!(event, Event::Synced | Event::Status(Status { activity: Activity::Idle, .. })) {
            self.close_prompt();
        }
        match &event {
            Event::Started(info) if self.prompt.is_some() => {
                let mode = info.preferences.edit_mode.unwrap_or_else(vi::readline_mode);
                self.vi = (mode == EditMode::Vi).then(ViKeys::default);
            }
            // A draft that is typed during a turn is carried on in insert mode.
            Event::TurnStarted => self.vi.iter_mut().for_each(|vi| *vi = ViKeys::default()),
            _ => {}
        }
        self.session.event(event, Instant::now());
        self.apply_effects();
    }

    /// Acts on a key, as vi would read it if the idle prompt has vi keys.
    fn vi_key(&mut self, press: KeyPress) {
        let is_edited = self.vi.is_some() && !press.cancel_sent && self.open_prompt_if_idle(false);
        let Some(vi) = self.vi.as_mut().filter(|_| is_edited) else { return self.key(press) };
        let (first, rest) = vi.split(press.key);
        if let Some(key) = rest {
            self.session.unread_key(KeyPress { key, ..press });
        }
        if let Some(key) = vi.translate(first) {
            self.key(KeyPress { key, ..press });
        }
    }

    fn key(&mut self, mut press: KeyPress) {
        if press.cancel_sent {
            self.link.cancel_handled();
        }
        if self.session.awaits_second_key() {
            press.key = self.session.second_key(press.key);
        }
        if press.key == Key::Ctrl('z') {
            return self.suspend();
        }
        if press.key == Key::Ctrl('r')
            && self.prompt.as_ref().is_some_and(|prompt| !prompt.has_history(self.session.history.entries()))
        {
            self.close_prompt();
            self.open_prompt_if_idle(true);
        }
        // A paste, Up or Down closes the prompt. It stays closed until the next draw, or until a key needs rustyline.
        if !matches!(press.key, Key::Paste(_) | Key::Up | Key::Down) {
            self.open_prompt_if_idle(false);
        }
        let Some(prompt) = self.prompt.as_mut().filter(|prompt| prompt.is_open()) else {
            self.session.key(press);
            return self.apply_effects();
        };
        if !press.cancel_sent && !self.session.may_delete_label(&press.key) && prompt.edit(&press.key) {
            return;
        }

        let before = prompt.draft().unwrap_or_default();
        self.session.draft = before.clone();
        self.session.key(press);
        let effects = self.session.take_effects();
        let is_entered = effects.iter().any(|effect| matches!(effect, Effect::Entered { .. }));
        // When stdout is a pipe, its reader prints the entered line with the rest of the conversation, so we erase
        // ours.
        let stays = is_entered && !self.output.is_piped();
        if stays {
            prompt.accept();
        } else if !effects.is_empty() || self.session.draft != before {
            self.tty.write(prompt.withdraw());
        }
        effects.into_iter().for_each(|effect| self.apply(effect, stays));
    }

    fn apply_effects(&mut self) {
        self.session.take_effects().into_iter().for_each(|effect| self.apply(effect, false));
    }

    fn apply(&mut self, effect: Effect, is_on_screen: bool) {
        match effect {
            Effect::Send(command) => {
                if let Err(overtaken) = self.link.send_in_order(command) {
                    self.event(Event::Dropped(vec![overtaken]));
                }
            }
            Effect::Show(event) => self.output.event(&event),
            Effect::Hint(text) => self.output.hint(&text),
            Effect::Choices(list) => self.output.choices(&list),
            Effect::Entered { line, is_message } => {
                self.output.entered(&line, is_message, is_on_screen);
                if !is_message && !line.trim().is_empty() {
                    self.link.send(Command::Typed { prompt: PROMPT.into(), line });
                }
            }
            Effect::Answered { prompt, line } => {
                self.output.answered(prompt, &line);
                // A survey's answers are not sent one by one, as the transcript records them together when it ends.
                if prompt != AnswerRow::Survey.prompt() {
                    self.link.send(Command::Typed { prompt: prompt.into(), line });
                }
            }
            Effect::Bell => self.tty.write("\x07"),
            Effect::Edit => self.edit(),
            Effect::HandOver { command, folder } => self.hand_over(&command, &folder),
            Effect::EditDiff(diff) => self.edit_diff(&diff),
            Effect::EditPlan { id, text } => {
                let edited = self.run_editor(&text, ".md");
                self.session.send_answer(id, Answer::Plan(PlanDecision::Edited(edited.unwrap_or(text))));
                self.apply_effects();
            }
        }
    }

    fn draw(&mut self) {
        let now = Instant::now();
        if self.session.may_wake()
            && let Some(draft) = self.prompt.as_mut().filter(|prompt| prompt.is_open()).and_then(LineEditor::draft)
        {
            self.session.draft = draft;
        }
        self.session.tick(now);
        self.apply_effects();
        if !self.open_prompt_if_idle(false) {
            self.flush_redirected();
            self.session.view(now, |live| self.output.draw(live));
        }
    }

    /// Opens the rustyline prompt if the session is idle and the draft fits the window. Returns whether it is open.
    fn open_prompt_if_idle(&mut self, with_history: bool) -> bool {
        let Some(is_open) = self.prompt.as_ref().map(LineEditor::is_open) else { return false };
        if is_open
            || !self.session.is_idle()
            || self.session.is_searching()
            || !fits(&self.session.draft, self.tty.size())
        {
            return is_open;
        }
        self.release_screen();
        let InputState { draft, history, .. } = &mut self.session;
        self.prompt.as_mut().is_some_and(|prompt| {
            prompt.open(draft, with_history.then(|| history.entries()), self.vi.as_ref());
            prompt.is_open()
        })
    }

    fn close_prompt(&mut self) {
        if let Some(prompt) = self.prompt.as_mut().filter(|prompt| prompt.is_open())
            && let Some(draft) = prompt.draft()
        {
            self.session.draft = draft;
            self.tty.write(prompt.withdraw());
        }
    }

    fn release_screen(&mut self) {
        self.close_prompt();
        self.flush_redirected();
        self.output.release();
    }

    fn end(&mut self) {
        self.release_screen();
        // Save a draft that a signal or a hang-up interrupted, so that Up recalls it next time.
        if let Err(error) = self.session.save_draft() {
            tracing::warn!(%error, "can't save the draft in the history");
        }
    }

    fn flush_redirected(&mut self) {
        match self.output.flush_redirected() {
            Ok(()) => {}
            // A hang-up also ends the pipe's reader. The `on_hangup` setting decides what happens then, not this error.
            Err(_) if self.tty.has_hung_up() => {}
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.link.send(Command::Shutdown(exit::DONE)),
            Err(error) => self.output.event(&Event::warning(format!("stdout can't be written any more: {error}"))),
        }
    }

    fn suspend(&mut self) {
        self.release_screen();
        self.key_reader.while_paused(|| self.tty.suspend());
        self.output.resize();
    }

    /// Returns the edited text, or says why there is none.
    fn run_editor(&mut self, text: &str, suffix: &str) -> Option<String> {
        self.release_screen();
        let edited = self.key_reader.while_paused(|| handover::edit(text, suffix, &self.tty));
        let edited = edited.inspect_err(|error| self.output.event(&Event::error(error.to_string()))).ok();
        if let Some(invalid) = edited.as_ref().and_then(|edited| edited.invalid) {
            let warning = format!("In the edited text, {invalid}. Such bytes are read as \u{fffd}; save it as UTF-8.");
            self.output.event(&Event::warning(warning));
        }
        self.output.resize();
        edited.map(|edited| edited.into_lf().trim_end().to_owned())
    }

    fn edit_diff(&mut self, diff: &str) {
        if let Some(edited) = self.run_editor(diff, ".diff") {
            self.session.send(Command::EditedDiff(edited));
        }
    }

    fn hand_over(&mut self, command: &str, folder: &Path) {
        self.release_screen();
        let status = self.key_reader.while_paused(|| handover::run(command, folder, &self.tty));
        self.output.take_back();
        match status {
            Ok(status) if status.success() => {}
            Ok(status) => self.output.hint(&format!("The command ended with {status}.")),
            Err(error) => self.output.event(&Event::error(format!("your shell can't be started: {error}"))),
        }
    }

    fn edit(&mut self) {
        let text = self.session.edited().text().to_owned();
        if let Some(text) = self.run_editor(&text, ".md") {
            *self.session.edited() = Draft::new(&text);
        }
    }
}

fn is_streamed(event: &Event) -> bool {
    matches!(event, Event::Text(_) | Event::Reasoning(_) | Event::ToolOutput { .. } | Event::Progress { .. })
}

/// rustyline repaints a whole draft, which fills the scrollback with copies once it is taller than the window.
fn fits(draft: &Draft, size: WindowSize) -> bool {
    let rows = |line: &str| 1 + (PROMPT.len() + line.width() + 7 * line.matches('\t').count()) / size.columns;
    draft.is_empty()
        || (draft.text().len() < 4 * size.columns * size.rows
            && draft.text().split('\n').map(rows).sum::<usize>() < size.rows)
}
