//! This module opens a pseudo-terminal and reads it with an emulator, as a user's terminal would. It answers no query.

use std::fs::File;
use std::io::Write;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::support::scratch::eventually;

const SCROLLBACK_ROWS: usize = 20_000;

/// This is a pseudo-terminal whose output feeds a display.
pub struct Pty {
    /// The program's side.
    pub device: File,
    /// `None` after a hang-up.
    line: Option<MasterSide>,
    display: Arc<Mutex<Display>>,
}

/// This is the test's side of a pseudo-terminal, with the thread that reads it.
struct MasterSide {
    master: Arc<File>,
    is_cut: Arc<AtomicBool>,
    reader: JoinHandle<()>,
}

/// A display holds the emulated screen, and every byte that the program has written to it.
pub struct Display {
    emulator: vt100::Parser,
    pub raw: Vec<u8>,
    pub is_frozen: bool,
}

impl Pty {
    pub fn open(columns: u16, rows: u16) -> Self {
        // Closed on exec from the start, or the child of another test could hold off a hang-up.
        let flags = OpenptFlags::from_bits_retain((OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC).bits());
        let master = Arc::new(File::from(pty::openpt(flags).unwrap()));
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let device = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();

        let emulator = vt100::Parser::new(NonZero::new(rows).unwrap(), NonZero::new(columns).unwrap(), SCROLLBACK_ROWS);
        let display = Arc::new(Mutex::new(Display { emulator, raw: Vec::new(), is_frozen: false }));
        let is_cut = Arc::<AtomicBool>::default();
        let reader = thread::spawn({
            let (master, display, is_cut) = (master.clone(), display.clone(), is_cut.clone());
            move || {
                while !is_cut.load(Ordering::Relaxed) {
                    let wanted = if lock(&display).is_frozen { PollFlags::empty() } else { PollFlags::IN };
                    let _ =
                        poll(&mut [PollFd::new(&master, wanted)], Some(&Timespec { tv_sec: 0, tv_nsec: 20_000_000 }));
                    lock(&display).read(&master);
                }
            }
        });
        let pty = Self { device: device.into(), line: Some(MasterSide { master, is_cut, reader }), display };
        pty.resize(columns, rows);
        pty
    }

    /// Up to date with what has been written so far.
    pub fn display(&self) -> MutexGuard<'_, Display> {
        let mut display = lock(&self.display);
        self.line.iter().for_each(|line| display.read(&line.master));
        display
    }

    #[track_caller]
    pub fn send(&self, mut bytes: &[u8]) {
        let mut master = &*self.line.as_ref().expect("the terminal has hung up").master;
        let is_sent = eventually(|| {
            while let Ok(written @ 1..) = master.write(bytes) {
                bytes = &bytes[written..];
            }
            bytes.is_empty()
        });
        assert!(is_sent, "the program isn't reading its keyboard");
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.display().emulator.screen_mut().set_size(NonZero::new(rows).unwrap(), NonZero::new(columns).unwrap());
        tcsetwinsize(&self.device, Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    }

    pub fn hang_up(&mut self) {
        if let Some(line) = self.line.take() {
            line.is_cut.store(true, Ordering::Relaxed);
            let _ = line.reader.join();
        }
    }
}

fn lock(display: &Mutex<Display>) -> MutexGuard<'_, Display> {
    display.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Display {
    fn read(&mut self, master: &File) {
        let mut chunk = [0; 4096];
        // Bounded, so that endless output can't keep the test from looking.
        for _ in 0..if self.is_frozen { 0 } else { 32 } {
            let Ok(length @ 1..) = rustix::io::read(master, &mut chunk) else { return };
            self.emulator.process(&chunk[..length]);
            self.raw.extend(&chunk[..length]);
        }
    }

    /// The scrollback and the screen, with the lines that the terminal wrapped joined again.
    pub fn text(&mut self) -> String {
        let screen = self.emulator.screen_mut();
        screen.set_scrollback(usize::MAX);
        let (mut text, mut above) = (String::new(), screen.scrollback());
        loop {
            screen.set_scrollback(above);
            let page = screen.rows(0, u16::MAX).take(if above == 0 { usize::MAX } else { above });
            let page: Vec<_> = (0..).zip(page).collect();
            for (number, row) in &page {
                text.extend([row.as_str(), if screen.row_wrapped(*number) { "" } else { "\n" }]);
            }
            if above == 0 {
                return text.trim_end_matches('\n').to_owned();
            }
            above -= page.len();
        }
    }

    /// The cursor's line, up to the cursor.
    pub fn row(&self) -> String {
        let screen = self.emulator.screen();
        let (row, column) = screen.cursor_position();
        let first = (0..row).rev().take_while(|above| screen.row_wrapped(*above)).last().unwrap_or(row);
        screen.contents_between(first, 0, row, column)
    }

    /// All that stands before the cursor, as one line: rustyline breaks a line where it reaches the edge.
    pub fn before_cursor(&self) -> String {
        let (row, column) = self.emulator.screen().cursor_position();
        self.emulator.screen().contents_between(0, 0, row, column).replace('\n', "")
    }

    pub fn marks_pastes(&self) -> bool {
        self.emulator.screen().bracketed_paste()
    }
}
