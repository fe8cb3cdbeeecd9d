//! The idle prompt: rustyline on its own thread, reading a private pty that is fed the editing keys.
//!
//! Every call here but [`Prompt::edit`] returns only when rustyline has done its part, so the two threads never
//! write to the terminal at once.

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

// Spare keys, which the user's own presses never reach: F9 to F12.
const REPORT: &str = "\x1b[20~";
const WIPE: &str = "\x1b[21~";
const LEAVE: &str = "\x1b[23~";
const REPAINT: &str = "\x1b[24~";

/// Ctrl+R passes over longer entries, which it would repaint at every key.
const MAX_SEARCHED_BYTES: usize = 4096;

pub struct Prompt {
    keyboard: File,
    openings: Sender<Opening>,
    reports: Receiver<Report>,
    is_open: bool,
    /// How many history entries rustyline has been given.
    taught: usize,
}

struct Opening {
    draft: Draft,
    history: Vec<String>,
}

enum Report {
    Draft(Draft),
    Closed,
}

impl Prompt {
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

        let (openings, orders) = channel();
        let (reporter, reports) = channel();
        std::thread::Builder::new().name("prompt".into()).spawn(move || serve(&orders, &reporter))?;
        Ok(Self { keyboard: keyboard.into(), openings, reports, is_open: false, taught: 0 })
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn knows(&self, history: &[String]) -> bool {
        self.taught == history.len()
    }

    /// `history` is for Ctrl+R, and may be left out until that is pressed.
    pub fn open(&mut self, draft: &Draft, history: Option<&[String]>) {
        let new = history.map_or(&[][..], |history| &history[self.taught..]);
        self.taught += new.len();
        let history =
            new.iter().filter(|entry| entry.len() <= MAX_SEARCHED_BYTES).map(|entry| Draft::new(entry).take());
        self.is_open = self.openings.send(Opening { draft: draft.clone(), history: history.collect() }).is_ok();
    }

    /// Gives rustyline `key`, if it is one of those that only edit. The rest are the session's to decide.
    pub fn edit(&mut self, key: &Key) -> bool {
        let Some(bytes) = encode(key) else { return false };
        self.press(&bytes);
        true
    }

    /// The draft as it stands. `None` if rustyline has failed.
    pub fn draft(&mut self) -> Option<Draft> {
        self.press(REPORT);
        match self.reports.recv() {
            Ok(Report::Draft(draft)) => Some(draft),
            Ok(Report::Closed) | Err(_) => {
                self.is_open = false;
                None
            }
        }
    }

    /// Closes the prompt and leaves its line on the screen.
    pub fn accept(&mut self, is_wrapped: bool) {
        // Typing past the edge leaves a hard break there. Painted in one go, the line copies whole.
        if is_wrapped {
            self.press(REPAINT);
        }
        self.close_with("\r");
    }

    /// Closes the prompt, emptied. Returns the codes that remove what is left of it.
    pub fn withdraw(&mut self) -> &'static str {
        self.close_with(&format!("{WIPE}{LEAVE}"));
        "\x1b[A\r\x1b[K"
    }

    fn close_with(&mut self, keys: &str) {
        if std::mem::take(&mut self.is_open) {
            self.press(keys);
            let _ = self.reports.recv();
        }
    }

    fn press(&mut self, bytes: &str) {
        let _ = self.keyboard.write_all(bytes.as_bytes());
    }
}

/// Leaves out the keys after which rustyline would take a spare key for their argument.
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

fn serve(openings: &Receiver<Opening>, reports: &Sender<Report>) -> rustyline::Result<()> {
    signals::shield_from_resizes();
    let config = Config::builder()
        .behavior(Behavior::Stdio)
        .bracketed_paste(false)
        .bell_style(BellStyle::None)
        .max_history_size(usize::MAX)?
        .build();
    let history = MemHistory::with_config(&config);
    let mut editor = Editor::<(), _>::with_history(config, history)?;
    editor.enable_synchronized_output(false);
    let spare = |number| KeyEvent(KeyCode::F(number), Modifiers::NONE);
    editor.bind_sequence(spare(9), EventHandler::Conditional(Box::new(Reporter(reports.clone()))));
    editor.bind_sequence(spare(10), Cmd::Kill(Movement::WholeBuffer));
    editor.bind_sequence(spare(11), Cmd::Interrupt);
    editor.bind_sequence(spare(12), Cmd::Repaint);

    for Opening { draft, history } in openings {
        for entry in history {
            editor.add_history_entry(entry)?;
        }
        match editor.readline_with_initial(PROMPT, (draft.before(), draft.after())) {
            Ok(_) | Err(rustyline::error::ReadlineError::Interrupted) => _ = reports.send(Report::Closed),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

struct Reporter(Sender<Report>);

impl ConditionalEventHandler for Reporter {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (before, after) = context.line().split_at(context.pos());
        let _ = self.0.send(Report::Draft(Draft::around_cursor(before, after)));
        Some(Cmd::Noop)
    }
}
