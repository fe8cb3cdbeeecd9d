//! The prompt that is shown while the session is idle. rustyline runs on its own thread and reads from a private pty,
//! to which we forward the editing keys.
//!
//! Every call here except [`LineEditor::edit`] returns only when rustyline has finished writing, so the two threads
//! never write to the terminal at once.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, channel};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};
use rustyline::config::{BellStyle, Configurer};
use rustyline::history::MemHistory;
use rustyline::{
    Behavior, Cmd, ConditionalEventHandler, Config, Editor, Event, EventContext, EventHandler, KeyCode, KeyEvent,
    Modifiers, Movement, RepeatCount,
};

use super::draft::Draft;
use super::keys::Key;
use super::signals;

pub const PROMPT: &str = "> ";

// We control rustyline by sending it F9 to F12. The user's own presses of these keys are never forwarded.
const REPORT_DRAFT: &str = "\x1b[20~";
const CLEAR_DRAFT: &str = "\x1b[21~";
const INTERRUPT: &str = "\x1b[23~";
const REPAINT: &str = "\x1b[24~";

/// Ctrl+R skips longer entries, because rustyline would repaint them at every key.
const MAX_SEARCHED_BYTES: usize = 4096;

/// The console thread's handle to the rustyline thread.
pub struct LineEditor {
    keyboard: File,
    requests: Sender<OpenRequest>,
    replies: Receiver<EditorReply>,
    is_open: bool,
    /// How many history entries rustyline has been given.
    history_len: usize,
}

/// A request to show the prompt, with its initial text and any history entries that rustyline doesn't have yet.
struct OpenRequest {
    draft: Draft,
    history: Vec<String>,
}

/// A message from the rustyline thread.
enum EditorReply {
    Draft(Draft),
    Closed,
}

impl LineEditor {
    /// Puts the private pty on stdin. Dropping the prompt closes it, which ends the thread.
    pub fn start() -> io::Result<Self> {
        let keyboard = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&keyboard, rustix::io::FdFlags::CLOEXEC)?;
        pty::grantpt(&keyboard)?;
        pty::unlockpt(&keyboard)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let stdin = rustix::fs::open(pty::ptsname(&keyboard, Vec::new())?, flags, Mode::empty())?;
        let mut raw = termios::tcgetattr(&stdin)?;
        raw.make_raw();
        termios::tcsetattr(&stdin, OptionalActions::Now, &raw)?;
        rustix::stdio::dup2_stdin(&stdin)?;

        let (requests, request_receiver) = channel();
        let (reply_sender, replies) = channel();
        std::thread::Builder::new().name("prompt".into()).spawn(move || serve(&request_receiver, &reply_sender))?;
        Ok(Self { keyboard: keyboard.into(), requests, replies, is_open: false, history_len: 0 })
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn has_history(&self, history: &[String]) -> bool {
        self.history_len == history.len()
    }

    /// `history` is for Ctrl+R, and may be left out until that is pressed.
    pub fn open(&mut self, draft: &Draft, history: Option<&[String]>) {
        let new = history.map_or(&[][..], |history| &history[self.history_len..]);
        self.history_len += new.len();
        let history =
            new.iter().filter(|entry| entry.len() <= MAX_SEARCHED_BYTES).map(|entry| Draft::new(entry).take());
        self.is_open = self.requests.send(OpenRequest { draft: draft.clone(), history: history.collect() }).is_ok();
    }

    /// Forwards `key` to rustyline if it is a pure editing key. Returns false for other keys, which the caller handles.
    pub fn edit(&mut self, key: &Key) -> bool {
        let Some(bytes) = encode(key) else { return false };
        self.press(&bytes);
        true
    }

    /// Asks rustyline for the current draft. Returns `None` if rustyline has failed.
    pub fn draft(&mut self) -> Option<Draft> {
        self.press(REPORT_DRAFT);
        match self.replies.recv() {
            Ok(EditorReply::Draft(draft)) => Some(draft),
            Ok(EditorReply::Closed) | Err(_) => {
                self.is_open = false;
                None
            }
        }
    }

    /// Closes the prompt and leaves its line on the screen.
    pub fn accept(&mut self, is_wrapped: bool) {
        // rustyline inserts a hard line break when typing passes the right edge. Repainting removes it, so that the
        // line can be copied in one piece.
        if is_wrapped {
            self.press(REPAINT);
        }
        self.close_with("\r");
    }

    /// Empties and closes the prompt. Returns the escape codes that erase its remaining row.
    pub fn withdraw(&mut self) -> &'static str {
        self.close_with(&format!("{CLEAR_DRAFT}{INTERRUPT}"));
        "\x1b[A\r\x1b[K"
    }

    fn close_with(&mut self, keys: &str) {
        if std::mem::take(&mut self.is_open) {
            self.press(keys);
            let _ = self.replies.recv();
        }
    }

    fn press(&mut self, bytes: &str) {
        if let Err(error) = self.keyboard.write_all(bytes.as_bytes()) {
            tracing::warn!(%error, "can't pass keys to the line editor");
        }
    }
}

/// Returns the bytes that rustyline expects for an editing key. Keys that read a further key as their argument are left
/// out, because they would swallow one of our control keys.
fn encode(key: &Key) -> Option<String> {
    let bytes = match key {
        Key::Text(text) => text,
        Key::Backspace => "\x7f",
        Key::Delete => "\x1b[3~",
        Key::Left => "\x1b[D",
        Key::Right => "\x1b[C",
        Key::Home => "\x1b[H",
        Key::End => "\x1b[F",
        // Ctrl+G, which leaves a search and otherwise does nothing.
        Key::Esc => "\x07",
        Key::Ctrl(c) if "abefgklrstuwy_".contains(*c) => return Some(char::from(*c as u8 & 0x1f).into()),
        Key::Alt(c) if "bcdfltuy\x7f".contains(*c) => return Some(format!("\x1b{c}")),
        _ => return None,
    };
    Some(bytes.to_owned())
}

fn serve(requests: &Receiver<OpenRequest>, replies: &Sender<EditorReply>) -> rustyline::Result<()> {
    signals::block_resize_signal();
    let config = Config::builder()
        .behavior(Behavior::Stdio)
        .bracketed_paste(false)
        .bell_style(BellStyle::None)
        .max_history_size(usize::MAX)?
        .build();
    let history = MemHistory::with_config(&config);
    let mut editor = Editor::<(), _>::with_history(config, history)?;
    editor.enable_synchronized_output(false);
    let function_key = |number| KeyEvent(KeyCode::F(number), Modifiers::NONE);
    editor.bind_sequence(function_key(9), EventHandler::Conditional(Box::new(DraftReporter(replies.clone()))));
    editor.bind_sequence(function_key(10), Cmd::Kill(Movement::WholeBuffer));
    editor.bind_sequence(function_key(11), Cmd::Interrupt);
    editor.bind_sequence(function_key(12), Cmd::Repaint);

    for OpenRequest { draft, history } in requests {
        for entry in history {
            editor.add_history_entry(entry)?;
        }
        match editor.readline_with_initial(PROMPT, (draft.before(), draft.after())) {
            Ok(_) | Err(rustyline::error::ReadlineError::Interrupted) => _ = replies.send(EditorReply::Closed),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A rustyline key handler that sends the current draft to the console thread.
struct DraftReporter(Sender<EditorReply>);

impl ConditionalEventHandler for DraftReporter {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (before, after) = context.line().split_at(context.pos());
        let _ = self.0.send(EditorReply::Draft(Draft::around_cursor(before, after)));
        Some(Cmd::Noop)
    }
}
