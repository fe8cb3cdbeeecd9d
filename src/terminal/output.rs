//! Sends the conversation where it belongs: to the screen, to a redirected stdout, or to both.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::prompt::PROMPT;
use super::surface::{Flow, Full, Live, Plain, Surface};
use super::tty::Tty;
use crate::disk::stream::write_all;
use crate::protocol::{Event, Origin, Question, QuestionKind};
use crate::transcript::{Medium, Renderer, visible};

/// A stream that is silent for this long has stalled, and the live row comes back.
const STALL: Duration = Duration::from_secs(1);
/// The longest wait for a pipe's reader to take our lines.
const PIPE_DRAIN: Duration = Duration::from_millis(100);
/// The time that it then gets to print them.
const PIPE_ECHO: Duration = Duration::from_millis(15);

pub struct Output {
    tty: Arc<Tty>,
    surface: Box<dyn Surface + Send>,
    renderer: Renderer,
    /// Rendered for the screen, and not yet written.
    text: String,
    flow: Flow,
    last_streamed: Instant,
    /// The message on its way to the engine is on the screen already.
    echoed: bool,
    redirected: Option<Redirected>,
}

struct Redirected {
    file: File,
    /// The reader of a pipe is taken to show what it reads, as `tee` does. A file shows nothing, so we do.
    is_pipe: bool,
    renderer: Renderer,
    text: String,
    /// What a pipe is told of the open question, with its answer. More would be on the screen twice.
    asked: String,
    /// Its reader may still be printing.
    is_fresh: bool,
}

impl Output {
    pub fn new(tty: Arc<Tty>, stdout: Option<File>, medium: Medium, verbose: bool) -> Self {
        let columns = tty.size().columns;
        let surface: Box<dyn Surface + Send> = match medium {
            Medium::Screen { .. } => Box::new(Full::new(medium, columns)),
            Medium::PlainScreen | Medium::File => Box::new(Plain::new(columns)),
        };
        let redirected = stdout.map(|file| Redirected {
            is_pipe: file.metadata().is_ok_and(|about| about.file_type().is_fifo() || about.file_type().is_socket()),
            file,
            renderer: Renderer::plain(verbose),
            text: String::new(),
            asked: String::new(),
            is_fresh: false,
        });
        let renderer = Renderer::new(medium, verbose);
        Self {
            tty,
            surface,
            renderer,
            text: String::new(),
            flow: Flow::Still,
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
                // It goes straight to the person who must answer it, whatever the reader shows.
                Event::Asked(question) if stdout.is_pipe => stdout.asked = gist(question),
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
                (self.flow, self.last_streamed) = (Flow::Streaming, Instant::now());
            }
            Event::ToolStarted(_) | Event::TurnEnded(_) | Event::Retrying { .. } | Event::Delivered { .. } => {
                self.flow = Flow::Still;
            }
            _ => {}
        }
        self.text += &text;
    }

    /// A line entered at the prompt. The engine repeats a message when it accepts it.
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
        // A log gets a survey whole, when it ends.
        if let Some(stdout) = self.redirected.as_mut().filter(|_| prompt != QuestionKind::Survey.prompt()) {
            stdout.text += &stdout.renderer.typed(&format!("{}{prompt}", stdout.asked), line);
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

    /// When the screen changes by itself.
    pub fn deadline(&self) -> Option<Instant> {
        (self.flow == Flow::Streaming).then(|| self.last_streamed + STALL)
    }

    /// Writes the whole lines that wait for a redirected stdout. After an error, the screen takes its place.
    pub fn flush_redirected(&mut self) -> io::Result<()> {
        let Some(stdout) = &mut self.redirected else { return Ok(()) };
        let Some(last) = stdout.text.rfind('\n') else { return Ok(()) };
        if stdout.is_pipe {
            self.tty.write(&self.surface.make_way());
            stdout.is_fresh = true;
        }
        let written = write_all(&stdout.file, stdout.text.drain(..=last).as_str().as_bytes());
        written.inspect_err(|_| self.redirected = None)
    }

    /// Writes what waits for the screen, with `live` below it.
    pub fn draw(&mut self, live: Live) {
        if self.flow == Flow::Streaming && self.last_streamed.elapsed() >= STALL {
            self.flow = Flow::Stalled;
        }
        let bytes = self.surface.update(&std::mem::take(&mut self.text), live, self.flow);
        if !bytes.is_empty() {
            self.let_pipe_drain();
            self.tty.write(&bytes);
        }
    }

    /// Writes everything, and leaves the cursor on a fresh line for somebody else.
    pub fn vacate(&mut self) {
        self.flow = Flow::Still;
        self.draw(Live::default());
        self.let_pipe_drain();
        self.tty.write(&self.surface.vacate());
    }

    fn let_pipe_drain(&mut self) {
        let Some(stdout) = self.redirected.as_mut().filter(|stdout| stdout.is_fresh) else { return };
        stdout.is_fresh = false;
        let deadline = Instant::now() + PIPE_DRAIN;
        while rustix::io::ioctl_fionread(&stdout.file).is_ok_and(|unread| unread > 0) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(PIPE_ECHO);
    }
}

/// The line that asks, and a space. Other kinds of question are lists, or say nothing.
fn gist(question: &Question) -> String {
    let asks = matches!(question.kind, QuestionKind::Approval | QuestionKind::Confirm);
    question.text.lines().next().filter(|_| asks).map(|line| visible(line) + " ").unwrap_or_default()
}
