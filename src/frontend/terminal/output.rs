//! Routes the rendered conversation to the screen, to a redirected stdout, or to both.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::prompt::PROMPT;
use super::surface::{AnsiSurface, LiveRows, PlainSurface, StreamState, Surface};
use super::tty::Tty;
use crate::frontend::input::answer::AnswerRow;
use crate::frontend::render::{OutputStyle, Renderer, question_text, visible};
use crate::protocol::{Event, Origin, Question};
use crate::util::disk::stream::write_all;

/// A stream that is silent for this long counts as stalled, and the status row is shown again.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);
/// The longest wait for a pipe's reader to take our lines.
const PIPE_DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
/// The extra time that the pipe's reader gets to print the lines that it has taken.
const PIPE_PRINT_DELAY: Duration = Duration::from_millis(15);

/// A writer that renders events, buffers the text, and sends it to the screen and to a redirected stdout.
pub struct ConsoleOutput {
    tty: Arc<Tty>,
    surface: Box<dyn Surface + Send>,
    renderer: Renderer,
    /// Rendered for the screen, and not yet written.
    text: String,
    stream: StreamState,
    last_streamed: Instant,
    /// Whether the message just sent is already on the screen, so that it is not printed again when it is accepted.
    echoed: bool,
    redirected: Option<RedirectedStdout>,
}

/// Stdout, when it is a file or a pipe instead of the terminal.
struct RedirectedStdout {
    file: File,
    /// A pipe's reader is assumed to print what it reads, as `tee` does. With a file, we also write to the screen.
    is_pipe: bool,
    renderer: Renderer,
    text: String,
    /// The first line of the open question, which is written to a pipe with the answer. The whole question is already
    /// on the screen, so any more would appear twice.
    question_line: String,
    /// Whether we have just written to the pipe, so that its reader may still be printing.
    was_just_written: bool,
}

impl ConsoleOutput {
    pub fn new(tty: Arc<Tty>, stdout: Option<File>, style: OutputStyle, verbose: bool) -> Self {
        let columns = tty.size().columns;
        let surface: Box<dyn Surface + Send> = match style {
            OutputStyle::Screen { .. } => Box::new(AnsiSurface::new(style, columns)),
            OutputStyle::PlainScreen | OutputStyle::File => Box::new(PlainSurface::new(columns)),
        };
        let redirected = stdout.map(|file| RedirectedStdout {
            is_pipe: file
                .metadata()
                .is_ok_and(|metadata| metadata.file_type().is_fifo() || metadata.file_type().is_socket()),
            file,
            renderer: Renderer::plain(verbose),
            text: String::new(),
            question_line: String::new(),
            was_just_written: false,
        });
        let renderer = Renderer::new(style, verbose);
        Self {
            tty,
            surface,
            renderer,
            text: String::new(),
            stream: StreamState::Idle,
            last_streamed: Instant::now(),
            echoed: false,
            redirected,
        }
    }

    pub fn is_piped(&self) -> bool {
        self.redirected.as_ref().is_some_and(|stdout| stdout.is_pipe)
    }

    pub fn event(&mut self, event: &Event) {
        if let Some(stdout) = &mut self.redirected {
            match event {
                // A question goes straight to the screen, because the pipe's reader may not show it to the user.
                Event::Asked(question) if stdout.is_pipe => stdout.question_line = first_line(question),
                _ => {
                    stdout.text += &stdout.renderer.render(event);
                    if stdout.is_pipe {
                        return;
                    }
                }
            }
        }
        if let Event::Accepted { origin: Origin::User, waits, .. } = event
            && std::mem::take(&mut self.echoed)
            && waits.is_none()
        {
            return;
        }
        let text = self.renderer.render(event);
        match event {
            Event::Text(_) | Event::Reasoning(_) if !text.is_empty() => {
                (self.stream, self.last_streamed) = (StreamState::Streaming, Instant::now());
            }
            Event::ToolStarted(_) | Event::TurnEnded(_) | Event::Retrying { .. } | Event::Delivered { .. } => {
                self.stream = StreamState::Idle;
            }
            _ => {}
        }
        self.text += &text;
    }

    /// Shows a line that was entered at the prompt. A message is left out, as it is shown when the engine accepts it.
    pub fn entered(&mut self, line: &str, is_message: bool, is_on_screen: bool) {
        self.echoed = is_on_screen && is_message;
        if is_on_screen {
            self.renderer.echoed();
        } else if !is_message && !self.is_piped() {
            self.text += &self.renderer.typed(PROMPT, line);
        }
        if let Some(stdout) = self.redirected.as_mut().filter(|_| !is_message) {
            stdout.text += &stdout.renderer.typed(PROMPT, line);
        }
    }

    pub fn answered(&mut self, prompt: &str, line: &str) {
        // A survey's answers are not written one by one, as they are written together when it ends.
        if let Some(stdout) = self.redirected.as_mut().filter(|_| prompt != AnswerRow::Survey.prompt()) {
            stdout.text += &stdout.renderer.typed(&format!("{}{prompt}", stdout.question_line), line);
            if stdout.is_pipe {
                return;
            }
        }
        self.text += &self.renderer.typed(prompt, line);
    }

    pub fn hint(&mut self, text: &str) {
        self.text += &self.renderer.hint(text);
    }

    pub fn resize(&mut self) {
        self.surface.resize(self.tty.size().columns);
    }

    /// When the screen must be redrawn even if nothing else happens.
    pub fn deadline(&self) -> Option<Instant> {
        (self.stream == StreamState::Streaming).then(|| self.last_streamed + STALL_TIMEOUT)
    }

    /// Writes the complete lines buffered for a redirected stdout. After an error, all output goes to the screen.
    pub fn flush_redirected(&mut self) -> io::Result<()> {
        let Some(stdout) = &mut self.redirected else { return Ok(()) };
        let Some(last) = stdout.text.rfind('\n') else { return Ok(()) };
        if stdout.is_pipe {
            self.tty.write(&self.surface.release_for_pipe());
            stdout.was_just_written = true;
        }
        let written = write_all(&stdout.file, stdout.text.drain(..=last).as_str().as_bytes());
        written.inspect_err(|_| self.redirected = None)
    }

    /// Writes the buffered text to the screen, with the `live` rows below it.
    pub fn draw(&mut self, live: LiveRows) {
        if self.stream == StreamState::Streaming && self.last_streamed.elapsed() >= STALL_TIMEOUT {
            self.stream = StreamState::Stalled;
        }
        let bytes = self.surface.update(&std::mem::take(&mut self.text), live, self.stream);
        if !bytes.is_empty() {
            self.let_pipe_drain();
            self.tty.write(&bytes);
        }
    }

    /// Writes everything, and leaves the cursor on a fresh line so that rustyline, an editor or the shell can write.
    pub fn release(&mut self) {
        self.stream = StreamState::Idle;
        self.draw(LiveRows::default());
        self.let_pipe_drain();
        self.tty.write(&self.surface.release());
    }

    fn let_pipe_drain(&mut self) {
        let Some(stdout) = self.redirected.as_mut().filter(|stdout| stdout.was_just_written) else { return };
        stdout.was_just_written = false;
        let deadline = Instant::now() + PIPE_DRAIN_TIMEOUT;
        while rustix::io::ioctl_fionread(&stdout.file).is_ok_and(|unread| unread > 0) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(PIPE_PRINT_DELAY);
    }
}

/// Returns the first line of an approval or a confirmation, followed by a space. Other kinds of question are lists or
/// have no text, so they give an empty string.
fn first_line(question: &Question) -> String {
    let asks = matches!(AnswerRow::of(&question.body), AnswerRow::Approval | AnswerRow::Confirm);
    question_text(question).lines().next().filter(|_| asks).map(|line| visible(line) + " ").unwrap_or_default()
}
