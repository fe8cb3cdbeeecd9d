//! This module runs the real binary on a pseudo-terminal, and uses it as a person would.
//!
//! Every wait is for a condition, and a wait that fails prints the screen.

mod keys;
mod pty;

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

pub use keys::Key;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;
pub use rustix::process::Signal;

use self::pty::Pty;
use super::child::Child;
use super::scratch::{Endpoint, Scratch, eventually};

const QUESTION_PROMPTS: [&str; 7] = ["allow> ", "plan> ", "command> ", "answer> ", "[y/N] ", "number> ", "batch> "];
/// Marks every process that descends from one terminal's program, even once it has been orphaned.
const MARK: &str = "TEST_TERMINAL";

/// This builder collects a terminal's arguments, environment, files and size before it starts.
pub struct Setup {
    scratch: Arc<Scratch>,
    args: Vec<String>,
    env: Vec<(String, std::ffi::OsString)>,
    size: (u16, u16),
    script: Option<String>,
}

impl Setup {
    /// Adds the flags that point steerline at `model`.
    pub fn model(self, model: &impl Endpoint) -> Self {
        self.args(model.flags())
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn mode(self, mode: &str) -> Self {
        self.args(["--mode", mode])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn config(self, text: &str) -> Self {
        self.scratch.config(text);
        self
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.scratch.write(path, content);
        self
    }

    /// Uses a home and project that the test has prepared, or that another terminal has used.
    pub fn scratch(self, scratch: &Arc<Scratch>) -> Self {
        Self { scratch: Arc::clone(scratch), ..self }
    }

    pub fn size(self, columns: u16, rows: u16) -> Self {
        Self { size: (columns, rows), ..self }
    }

    /// Runs a shell script in which `"$@"` is steerline and its arguments, as in `"$@" | tee log`.
    pub fn in_shell(self, script: &str) -> Self {
        Self { script: Some(script.into()), ..self }
    }

    /// Starts, and waits for the prompt.
    #[track_caller]
    pub fn start(self) -> Terminal {
        let mut terminal = self.spawn();
        terminal.wait_for_prompt();
        terminal
    }

    /// Starts, for when something other than the prompt comes first.
    pub fn spawn(self) -> Terminal {
        let mut command = self.scratch.steerline();
        if let Some(script) = &self.script {
            let steerline = command.get_program().to_owned();
            command = self.scratch.program("/bin/sh");
            command.args(["-c", script, "sh"]).arg(steerline);
        }
        let pty = Pty::open(self.size.0, self.size.1);
        let mark = format!("{:x}", fastrand::u64(..));
        command.args(self.args).env("TERM", "xterm-256color").env(MARK, &mark).envs(self.env);
        let first_modes = modes(&pty);
        Terminal { scratch: self.scratch, child: spawn_on(&pty, command), pty, mark, first_modes }
    }
}

fn spawn_on(pty: &Pty, mut command: Command) -> Child {
    let device = || Stdio::from(pty.device.try_clone().unwrap());
    command.stdin(device()).stdout(device()).stderr(device());
    let take_terminal = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: between fork and exec it makes two system calls, and allocates nothing.
    Child(unsafe { command.pre_exec(take_terminal) }.spawn().unwrap())
}

fn modes(pty: &Pty) -> String {
    format!("{:?}", rustix::termios::tcgetattr(&pty.device))
}

/// This is a running program on a pseudo-terminal. It is killed if the test ends first.
pub struct Terminal {
    pub scratch: Arc<Scratch>,
    child: Child,
    pty: Pty,
    mark: String,
    first_modes: String,
}

impl Terminal {
    /// 80 by 24, in a new scratch folder, with no model yet.
    pub fn setup() -> Setup {
        Setup { scratch: Arc::new(Scratch::new()), args: Vec::new(), env: Vec::new(), size: (80, 24), script: None }
    }

    pub fn with(model: &impl Endpoint) -> Setup {
        Self::setup().model(model)
    }

    /// At the prompt, in `full` mode, so that tools run unasked on any machine.
    #[track_caller]
    pub fn start(model: &impl Endpoint) -> Self {
        Self::with(model).mode("full").start()
    }

    /// Sends these bytes at once, and waits for nothing.
    #[track_caller]
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.pty.send(bytes.as_ref());
        self
    }

    /// After Esc, wait for its effect: a key straight after it would make an Alt key.
    #[track_caller]
    pub fn press(&mut self, key: Key) -> &mut Self {
        self.send(key.bytes())
    }

    #[track_caller]
    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.send(format!("\x1b[200~{}\x1b[201~", text.replace('\n', "\r")))
    }

    /// Types `text`, with Alt+Enter for a newline, and waits until its end shows before the cursor.
    #[track_caller]
    pub fn type_text(&mut self, text: &str) -> &mut Self {
        let last_line = text.rsplit('\n').next().unwrap().trim_end();
        let end = &last_line[last_line.char_indices().rev().take(8).last().map_or(0, |(at, _)| at)..];
        self.send(text.replace('\n', "\x1b\r"));
        self.wait_until(&format!("{end:?} before the cursor"), |term| {
            term.pty.display().before_cursor().trim_end().ends_with(end)
        })
    }

    /// Types a line and Enter, and waits until it has been taken. Idle or not, at a question or not.
    #[track_caller]
    pub fn submit(&mut self, line: &str) -> &mut Self {
        let seen = self.type_text(line).pty.display().raw.len();
        self.press(Key::Enter)
            .wait_until("the line to be taken", |term| term.pty.display().raw[seen..].contains(&b'\n'))
    }

    /// Submits a line at the prompt, and waits until the prompt is back: a whole turn, or a command.
    #[track_caller]
    pub fn exchange(&mut self, line: &str) -> &mut Self {
        self.wait_for_prompt().submit(line).wait_for_prompt()
    }

    /// Waits for a question's row, and answers it.
    #[track_caller]
    pub fn answer(&mut self, line: &str) -> &mut Self {
        self.wait_for_question().submit(line)
    }

    #[track_caller]
    pub fn wait_for_question(&mut self) -> &mut Self {
        self.wait_until("a question's row", |term| QUESTION_PROMPTS.iter().any(|prompt| term.row().contains(prompt)))
    }

    /// Waits until nothing runs and the prompt is empty.
    #[track_caller]
    pub fn wait_for_prompt(&mut self) -> &mut Self {
        self.wait_for_row("> ")
    }

    /// Waits until the cursor's line reads just this, up to the cursor. The time on the `Working…` row, and what
    /// follows it, may be left out.
    #[track_caller]
    pub fn wait_for_row(&mut self, row: &str) -> &mut Self {
        let is_progress = |rest: &str| row.starts_with("Working…") && rest.trim_start().starts_with(char::is_numeric);
        self.wait_until(&format!("the row {row:?}"), |term| {
            term.row().strip_prefix(row).is_some_and(|rest| rest.is_empty() || is_progress(rest))
        })
    }

    /// Waits until `text` is anywhere on the screen or in the scrollback, which includes what was typed.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_for_count(text, 1)
    }

    #[track_caller]
    pub fn wait_for_count(&mut self, text: &str, count: usize) -> &mut Self {
        self.wait_until(&format!("{count} of {text:?}"), |term| term.count(text) >= count)
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) -> &mut Self {
        // A program that has ended will show nothing more.
        let mut holds = false;
        let _ = eventually(|| {
            let has_ended = self.child.has_ended();
            holds = condition(self);
            holds || has_ended
        });
        assert!(holds, "waited in vain for {what} (exit: {:?}). The screen:\n{}", self.child.status(), self.screen());
        self
    }

    /// The scrollback and the screen, with the lines that the terminal wrapped joined again.
    pub fn screen(&self) -> String {
        self.pty.display().text()
    }

    pub fn shows(&self, text: &str) -> bool {
        self.count(text) > 0
    }

    /// A phrase is also found where steerline has wrapped it at a space.
    pub fn count(&self, text: &str) -> usize {
        let screen = self.screen();
        let unwrapped = || screen.lines().map(str::trim).collect::<Vec<_>>().join(" ").matches(text).count();
        screen.matches(text).count().max(if text.trim().contains(' ') { unwrapped() } else { 0 })
    }

    /// The cursor's line, up to the cursor.
    pub fn row(&self) -> String {
        self.pty.display().row()
    }

    /// All that the program wrote, codes included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.pty.display().raw).into_owned()
    }

    pub fn has_first_modes(&self) -> bool {
        modes(&self.pty) == self.first_modes && !self.pty.display().marks_pastes()
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.pty.resize(columns, rows);
        self
    }

    /// A frozen terminal reads nothing, like one whose connection has silently died.
    pub fn freeze(&mut self, is_frozen: bool) -> &mut Self {
        self.pty.display().is_frozen = is_frozen;
        self
    }

    /// Whether a write to the terminal would block.
    pub fn is_full(&self) -> bool {
        poll(&mut [PollFd::new(&self.pty.device, PollFlags::OUT)], Some(&Timespec::default())) == Ok(0)
    }

    pub fn hang_up(&mut self) -> &mut Self {
        self.pty.hang_up();
        self
    }

    pub fn pid(&self) -> Pid {
        self.child.pid()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        self.child.signal(signal);
        self
    }

    /// Waits for the end. `None` if a signal killed it.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        assert!(eventually(|| self.child.has_ended()), "still running. The screen:\n{}", self.screen());
        self.child.status().unwrap().code()
    }

    /// Leaves from the prompt, and waits for a clean exit.
    #[track_caller]
    pub fn quit(&mut self) -> &mut Self {
        let code = self.wait_for_prompt().press(Key::Ctrl('d')).exit_code();
        assert_eq!(code, Some(0), "The screen:\n{}", self.screen());
        self
    }

    /// The command lines of the program's living descendants, other than its own supervisors.
    pub fn surviving_processes(&self) -> Vec<String> {
        let mark = format!("{MARK}={}", self.mark);
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let others = processes.filter(|process| process.file_name() != *self.child.0.id().to_string());
        others
            .filter_map(|process| {
                let read =
                    |name| Some(String::from_utf8_lossy(&std::fs::read(process.path().join(name)).ok()?).into_owned());
                read("environ")?.contains(&mark).then(|| read("cmdline"))?
            })
            .map(|line| line.replace('\0', " ").trim_end().to_owned())
            .filter(|line| !line.starts_with("sl-supervisor"))
            .collect()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.0.kill();
        self.pty.hang_up();
    }
}
