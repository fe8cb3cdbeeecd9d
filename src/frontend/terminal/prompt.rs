//! The prompt that is shown while the session is idle. rustyline runs on its own thread and reads from a private pty,
//! to which we forward the editing keys.
//!
//! Every call here except [`LineEditor::edit`] returns only when rustyline has finished writing, so the two threads
//! never write to the terminal at once.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};
use rustyline::config::{BellStyle, Configurer};
use rustyline::highlight::Highlighter;
use rustyline::history::MemHistory;
use rustyline::{
    Behavior, Cmd, ColorMode, ConditionalEventHandler, Config, EditMode, Editor, Event, EventContext, EventHandler,
    KeyCode, KeyEvent, Modifiers, Movement, RepeatCount,
};

use super::draft::Draft;
use super::editing::MAX_SEARCHED_BYTES;
use super::keys::Key;
use super::signals;
use super::vi::ViKeys;
use crate::frontend::render::{OutputStyle, Tone};

pub const PROMPT: &str = "> ";

// We control rustyline by sending it F9 to F12. The user's own presses of these keys are never forwarded.
const REPORT_DRAFT: &str = "\x1b[20~";
const CLEAR_DRAFT: &str = "\x1b[21~";
const INTERRUPT: &str = "\x1b[23~";
const REPAINT: &str = "\x1b[24~";

/// Alt and a key that vi has no command for, which only leaves insert mode.
const VI_COMMAND_MODE: &str = "\x1bq";

/// The console thread's handle to the rustyline thread.
pub struct LineEditor {
    keyboard: File,
    requests: Sender<OpenRequest>,
    replies: Receiver<EditorReply>,
    is_open: bool,
    /// How many history entries rustyline has been given.
    history_len: usize,
    is_accepting: Arc<AtomicBool>,
}

/// A request to show the prompt, with its initial text and any history entries that rustyline doesn't have yet.
struct OpenRequest {
    draft: Draft,
    history: Vec<String>,
    mode: EditMode,
}

/// A message from the rustyline thread.
enum EditorReply {
    Draft(Draft),
    Closed,
}

impl LineEditor {
    /// Puts the private pty on stdin. Dropping the prompt closes it, which ends the thread.
    pub fn start(style: OutputStyle) -> io::Result<Self> {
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
        let is_accepting = Arc::<AtomicBool>::default();
        let painter = LinePainter { style, is_accepting: Arc::clone(&is_accepting) };
        let thread = std::thread::Builder::new().name("prompt".into());
        thread.spawn(move || serve(&request_receiver, &reply_sender, painter))?;
        Ok(Self { keyboard: keyboard.into(), requests, replies, is_open: false, history_len: 0, is_accepting })
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn has_history(&self, history: &[String]) -> bool {
        self.history_len == history.len()
    }

    /// `history` is for Ctrl+R, and may be left out until that is pressed.
    pub fn open(&mut self, draft: &Draft, history: Option<&[String]>, vi: Option<&ViKeys>) {
        let new = history.map_or(&[][..], |history| &history[self.history_len..]);
        self.history_len += new.len();
        let history =
            new.iter().filter(|entry| entry.len() <= MAX_SEARCHED_BYTES).map(|entry| Draft::new(entry).take());
        let mode = if vi.is_some() { EditMode::Vi } else { EditMode::Emacs };
        let request = OpenRequest { draft: draft.clone(), history: history.collect(), mode };
        self.is_open = self.requests.send(request).is_ok();
        if vi.is_some_and(ViKeys::is_in_command_mode) {
            self.press(VI_COMMAND_MODE);
        }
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
    pub fn accept(&mut self) {
        // Repainting gives the line the user's colour. It also removes the hard line break that rustyline inserts when
        // typing passes the right edge, so that the line can be copied in one piece.
        self.is_accepting.store(true, Ordering::SeqCst);
        self.close_with(&format!("{REPAINT}\r"));
        self.is_accepting.store(false, Ordering::SeqCst);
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
        Key::Alt(c) if "bcdfhltuy\x7f".contains(*c) => return Some(format!("\x1b{c}")),
        _ => return None,
    };
    Some(bytes.to_owned())
}

fn serve(
    requests: &Receiver<OpenRequest>,
    replies: &Sender<EditorReply>,
    painter: LinePainter,
) -> rustyline::Result<()> {
    signals::block_resize_signal();
    let config = Config::builder()
        .behavior(Behavior::Stdio)
        .color_mode(ColorMode::Forced)
        .bracketed_paste(false)
        .bell_style(BellStyle::None)
        .max_history_size(usize::MAX)?
        .build();
    let history = MemHistory::with_config(&config);
    let mut editor = Editor::with_history(config, history)?;
    editor.set_helper(Some(painter));
    editor.enable_synchronized_output(false);
    let function_key = |number| KeyEvent(KeyCode::F(number), Modifiers::NONE);
    editor.bind_sequence(function_key(9), EventHandler::Conditional(Box::new(DraftReporter(replies.clone()))));
    editor.bind_sequence(function_key(10), Cmd::Kill(Movement::WholeBuffer));
    editor.bind_sequence(function_key(11), Cmd::Interrupt);
    editor.bind_sequence(function_key(12), Cmd::Repaint);

    for OpenRequest { draft, history, mode } in requests {
        editor.set_edit_mode(mode);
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

/// A rustyline helper that colours a line as it is entered, so that it stands out in the scrollback.
struct LinePainter {
    style: OutputStyle,
    is_accepting: Arc<AtomicBool>,
}

impl LinePainter {
    fn paint<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut painted = String::new();
        let tone = if self.is_accepting.load(Ordering::SeqCst) { Tone::User } else { Tone::Normal };
        self.style.paint(&mut painted, tone, text);
        painted.into()
    }
}

impl Highlighter for LinePainter {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        self.paint(line)
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        self.paint(prompt)
    }
}

impl rustyline::completion::Completer for LinePainter {
    type Candidate = String;
}

impl rustyline::hint::Hinter for LinePainter {
    type Hint = String;
}

impl rustyline::validate::Validator for LinePainter {}

impl rustyline::Helper for LinePainter {}

/// A rustyline key handler that sends the current draft to the console thread.
struct DraftReporter(Sender<EditorReply>);

impl ConditionalEventHandler for DraftReporter {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (before, after) = context.line().split_at(context.pos());
        let _ = self.0.send(EditorReply::Draft(Draft::around_cursor(before, after)));
        Some(Cmd::Noop)
    }
}
