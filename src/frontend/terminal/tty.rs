//! Access to the real terminal: its modes, its size, and writing to it.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use super::signals;
use crate::util::disk::stream::write_all;

const BRACKETED_PASTE_ON: &str = "\x1b[?2004h";
const BRACKETED_PASTE_OFF: &str = "\x1b[?2004l";

/// The size of the terminal's window, in character cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowSize {
    pub columns: usize,
    pub rows: usize,
}

/// The user's terminal device, with the settings to restore at exit.
pub struct Tty {
    pub input: File,
    pub output: File,
    original: Termios,
    /// Whether it may be sent escape codes.
    escapes: bool,
}

impl Tty {
    /// Opens the terminal. If stdout is redirected, also returns the original stdout, and points file descriptor 1 at
    /// the terminal so that rustyline can draw there.
    pub fn open(escapes: bool) -> io::Result<(Self, Option<File>)> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let original = termios::tcgetattr(&input)?;
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        if stdout.is_terminal() {
            return Ok((Self { input, output: stdout, original, escapes }, None));
        }
        let output = File::options().write(true).open("/dev/tty").or_else(|_| input.try_clone())?;
        rustix::stdio::dup2_stdout(&output)?;
        Ok((Self { input, output, original, escapes }, Some(stdout)))
    }

    /// Enters raw mode, so that each key arrives as it is pressed. Output processing stays on, and type-ahead is kept.
    /// It never blocks.
    pub fn make_raw(&self) -> io::Result<()> {
        let mut raw = self.original.clone();
        raw.input_modes -= InputModes::ICRNL | InputModes::INLCR | InputModes::IGNCR;
        raw.input_modes -= InputModes::IXON | InputModes::ISTRIP | InputModes::BRKINT;
        raw.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::IEXTEN | LocalModes::ISIG;
        raw.special_codes[SpecialCodeIndex::VMIN] = 1;
        raw.special_codes[SpecialCodeIndex::VTIME] = 0;
        Ok(termios::tcsetattr(&self.input, OptionalActions::Now, &raw)?)
    }

    /// Never blocks.
    fn restore_line_settings(&self) {
        if let Err(error) = termios::tcsetattr(&self.input, OptionalActions::Now, &self.original) {
            tracing::warn!(%error, "can't restore the terminal's settings");
        }
    }

    /// Turns on raw mode and bracketed paste.
    pub fn set_modes(&self) {
        if let Err(error) = self.make_raw() {
            tracing::warn!(%error, "can't put the terminal in raw mode");
        }
        if self.escapes {
            self.write(BRACKETED_PASTE_ON);
        }
    }

    /// Puts all modes back as they were found.
    pub fn restore_modes(&self) {
        self.restore_line_settings();
        if self.escapes {
            self.write(BRACKETED_PASTE_OFF);
        }
    }

    /// Like [`Self::restore_modes`], but skips the escape codes if writing them would block.
    pub fn restore_modes_without_blocking(&self) {
        let mut ready = [PollFd::new(&self.output, PollFlags::OUT)];
        if poll(&mut ready, Some(&Timespec::default())) == Ok(1) {
            self.restore_modes();
        } else {
            self.restore_line_settings();
        }
    }

    /// Suspends the process, as for Ctrl+Z, and returns after `fg`.
    pub fn suspend(&self) {
        self.restore_modes();
        signals::stop_job();
        self.set_modes();
    }

    /// A failure is ignored: it means a hang-up, which the key reader reports.
    pub fn write(&self, text: &str) {
        let _ = write_all(&self.output, text.as_bytes());
    }

    pub fn has_hung_up(&self) -> bool {
        termios::tcgetattr(&self.input).is_err()
    }

    pub fn size(&self) -> WindowSize {
        let size = termios::tcgetwinsize(&self.output).map_or((0, 0), |size| (size.ws_col, size.ws_row));
        let or = |known: u16, usual| if known == 0 { usual } else { known.into() };
        WindowSize { columns: or(size.0, 80), rows: or(size.1, 24) }
    }
}
