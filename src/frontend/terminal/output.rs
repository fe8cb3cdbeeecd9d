//! Routes the rendered conversation to the screen, to a redirected stdout, or to both.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::prompt::PROMPT;
use super::question_display::{QuestionDisplay, QuestionPlace};
use super::surface::{AnsiSurface, InputRow, LiveRows, PlainSurface, StreamState, Surface, split_styled};
use super::tty::{Tty, WindowSize};
use crate::frontend::input::answer::AnswerRow;
use crate::frontend::render::{OutputStyle, Renderer};
use crate::protocol::{Event, Origin, Question, QuestionBody};
use crate::util::disk::stream::write_all;
use crate::util::text::tail;

/// A stream that is silent for this long counts as stalled, and the status row is shown again.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);
/// The longest wait for a pipe's reader to take our lines.
const PIPE_DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
/// The extra time that the pipe's reader gets to print the lines that it has taken.
const PIPE_PRINT_DELAY: Duration = Duration::from_millis(15);

/// How much is shown of a line that a pipe has yet to get.
const PIPE_PREVIEW_BYTES: usize = 8192;

/// A writer that renders events, buffers the text, and sends it to the screen and to a redirected stdout.
pub struct ConsoleOutput {
    tty: Arc<Tty>,
    surface: Box<dyn Surface + Send>,
    style: OutputStyle,
    size: WindowSize,
    renderer: Renderer,
    question: Option<QuestionDisplay>,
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

    /// Whether we have just written to the pipe, so that its reader may still be printing.
    was_just_written: bool,
}

impl ConsoleOutput {
    pub fn new(tty: Arc<Tty>, stdout: Option<File>, style: OutputStyle, verbose: bool) -> Self {
        let size = tty.size();
        let surface: Box<dyn Surface + Send> = match style {
            OutputStyle::Screen { .. } => Box::new(AnsiSurface::new(style, size)),
            OutputStyle::PlainScreen | OutputStyle::File => Box::new(PlainSurface::new(size.columns)),
        };
        let redirected = stdout.map(|file| RedirectedStdout {
            is_pipe: file
                .metadata()
                .is_ok_and(|metadata| metadata.file_type().is_fifo() || metadata.file_type().is_socket()),
            file,
            renderer: Renderer::plain(verbose),
            text: String::new(),
            was_just_written: false,
        });
        let mut renderer = Renderer::new(style, verbose);
        renderer.resize(size.columns);
        Self {
            style,
            size,
            question: None,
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
        match event {
            Event::Asked(question) if self.is_piped() => return self.ask_beside_pipe(question),
            Event::Settled(_) if self.is_survey_live() => return,
            Event::ToolEnded { .. } | Event::TurnEnded(_) if self.is_survey_live() => {
                self.question = None;
            }
            Event::Settled(_) => {
                self.pass_question_to_pipe();
                self.question = None;
            }
            _ => {}
        }
        if let Some(stdout) = &mut self.redirected {
            stdout.text += &stdout.renderer.render(event);
            if stdout.is_pipe {
                return;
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
            Event::CallStreaming { .. }
            | Event::ToolStarted(_)
            | Event::TurnEnded(_)
            | Event::Retrying { .. }
            | Event::Delivered { .. } => self.stream = StreamState::Idle,
            _ => {}
        }
        match (event, &mut self.question) {
            (Event::Asked(question), _) => {
                self.question = Some(QuestionDisplay { question: question.clone(), place: QuestionPlace::Printed });
            }
            (_, Some(open)) if !text.is_empty() => open.place = QuestionPlace::Buried,
            _ => {}
        }
        self.text += &text;
    }

    /// A question goes straight to the screen, because the pipe's reader may not show it to the user. As far as it can
    /// be, it is erased when the pipe gets it.
    fn ask_beside_pipe(&mut self, question: &Question) {
        let text = self.renderer.question_alone(question);
        if text.is_empty() && self.is_survey_live() {
            return;
        }
        let mut open = QuestionDisplay { question: question.clone(), place: QuestionPlace::Printed };
        let first_line = format!("{}\n", open.first_line().trim_end());
        let is_in_window = split_styled(&text, self.size.columns.saturating_sub(1)).len() + 2 < self.size.rows;
        if self.style.redraws() && is_in_window {
            open.place = QuestionPlace::Live;
        } else if !self.style.redraws() && first_line.len() > 1 && text.contains(&first_line) {
            open.place = QuestionPlace::FirstLineInPrompt;
            self.text += &text.replacen(&first_line, "", 1);
        } else {
            self.text += &text;
        }
        self.question = Some(open);
    }

    /// A pipe gets a survey only when it ends. Until then its question stays live, also for an answer's later lines.
    fn is_survey_live(&self) -> bool {
        self.question.as_ref().is_some_and(|open| {
            open.place == QuestionPlace::Live && matches!(open.question.body, QuestionBody::Survey { .. })
        })
    }

    fn pass_question_to_pipe(&mut self) {
        if let (Some(stdout), Some(open)) = (&mut self.redirected, &mut self.question)
            && open.place == QuestionPlace::Live
        {
            stdout.text += &stdout.renderer.render(&Event::Asked(open.question.clone()));
            open.place = QuestionPlace::Printed;
        }
    }

    fn repeat_buried_question(&mut self) {
        if let Some(open) = self.question.as_mut().filter(|open| open.place == QuestionPlace::Buried) {
            self.text += &self.renderer.render(&Event::Asked(open.repeated()));
            open.place = QuestionPlace::Printed;
        }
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
        if self.is_survey_live() {
            return;
        }
        let unpiped = self.question.as_ref().filter(|open| self.is_piped() && open.place != QuestionPlace::Live);
        let first_line = unpiped.map(QuestionDisplay::first_line).unwrap_or_default();
        self.pass_question_to_pipe();
        // A survey's answers are not written one by one, as they are written together when it ends.
        if let Some(stdout) = self.redirected.as_mut().filter(|_| prompt != AnswerRow::Survey.prompt()) {
            stdout.text += &stdout.renderer.typed(&format!("{first_line}{prompt}"), line);
            if stdout.is_pipe {
                return;
            }
        }
        self.repeat_buried_question();
        self.text += &self.renderer.typed(prompt, line);
    }

    pub fn hint(&mut self, text: &str) {
        self.text += &self.renderer.hint(text);
    }

    pub fn choices(&mut self, list: &str) {
        self.text += &self.renderer.choices(list);
    }

    pub fn resize(&mut self) {
        self.size = self.tty.size();
        self.surface.resize(self.size);
        self.renderer.resize(self.size.columns);
    }

    /// Starts a new row after another program has written, as it may have left a line unfinished.
    pub fn take_back(&mut self) {
        self.resize();
        self.tty.write("\n");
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
            self.text += &self.renderer.settle();
        }
        // While a line waits for the engine, the question may be about to close or to be put again.
        if !self.style.redraws() && self.stream != StreamState::Streaming && live.input.is_some() {
            self.repeat_buried_question();
        }
        let (mut preview, mut question, mut prompt) = (String::new(), String::new(), String::new());
        match (&self.question, live.input) {
            (Some(open), Some(input)) if open.place == QuestionPlace::FirstLineInPrompt && input.prompt != PROMPT => {
                prompt = open.first_line();
            }
            _ if !self.style.redraws() => {}
            (Some(open), _) => question = open.live_text(&self.renderer),
            (None, _) => preview = self.preview(),
        }
        prompt.extend(live.input.map(|input| input.prompt));
        let input = live.input.map(|input| InputRow { prompt: &prompt, ..input });
        self.write(LiveRows { preview: &preview, question: &question, input, ..live });
    }

    /// What has arrived and is not printed yet. A pipe gets only whole lines, so there that is the unfinished line.
    fn preview(&self) -> String {
        let Some(stdout) = self.redirected.as_ref().filter(|stdout| stdout.is_pipe) else {
            return self.renderer.preview();
        };
        let text = self.renderer.text_alone(tail(&stdout.text, PIPE_PREVIEW_BYTES));
        let rows: Vec<_> = text.lines().collect();
        rows[rows.len().saturating_sub(self.size.rows / 2)..].join("\n")
    }

    fn write(&mut self, live: LiveRows) {
        let bytes = self.surface.update(&std::mem::take(&mut self.text), live, self.stream);
        if !bytes.is_empty() {
            self.let_pipe_drain();
            self.tty.write(&bytes);
        }
    }

    /// Writes everything, and leaves the cursor on a fresh line so that rustyline, an editor or the shell can write.
    pub fn release(&mut self) {
        self.stream = StreamState::Idle;
        self.write(LiveRows::default());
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
