//! Reads stdin on a thread: line by line as a script, or whole as part of a message.

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tokio::sync::mpsc;

use super::{InputSource, Stdin};
use crate::util::disk::stream::wait;
use crate::util::text::{DecodedText, InvalidBytes};

const SILENCE_SECS: i64 = 3;
/// For all that is piped into a message, and for one line of a script.
const MAX_INPUT_MIB: u64 = 10;
const MAX_INPUT_BYTES: u64 = MAX_INPUT_MIB * 1024 * 1024;

/// One thing that was read from stdin, or the end of it.
#[derive(Debug)]
pub enum InputItem {
    Line(String),
    Message { text: String, piped: Option<String> },
    Warning(String),
    Unusable(InputError),
    End,
}

/// Why the input can't be used.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("there is no message: give one after -p, or pipe it in")]
    Empty,
    #[error("the input is larger than {MAX_INPUT_MIB} MiB; save it as a file and name that in the message")]
    TooLarge,
    #[error("the input is not text; attach an image or a PDF with @PATH")]
    Binary,
    #[error("can't read stdin: {0}")]
    Unreadable(#[from] io::Error),
}

/// The receiving end of the thread that reads stdin.
pub struct InputReader(mpsc::Receiver<InputItem>);

impl InputReader {
    pub fn start(input: InputSource) -> Self {
        let (sender, items) = mpsc::channel(1);
        // Not the runtime's pool, whose shutdown would wait for a read that may never end.
        std::thread::spawn(move || {
            let give = |item| sender.blocking_send(item).is_ok();
            let outcome = match input {
                InputSource::Script => read_script(BufReader::new(BlockingStdin), give),
                InputSource::Message { text, stdin } => read_message(text, stdin, give),
            };
            if let Err(error) = outcome {
                give(InputItem::Unusable(error));
            }
        });
        Self(items)
    }

    pub async fn next(&mut self) -> InputItem {
        self.0.recv().await.unwrap_or(InputItem::End)
    }
}

/// Returns all of stdin as text, and a warning if it has invalid bytes. Blocks until it ends.
pub fn read_piped() -> Result<(String, Option<String>), InputError> {
    let mut bytes = Vec::new();
    BlockingStdin.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    let decoded = text_of(&bytes)?;
    // Carriage returns are kept, since they may be the very thing that a piped diff is about.
    Ok((decoded.text, decoded.invalid.map(invalid_warning)))
}

fn read_message(text: String, stdin: Stdin, give: impl Fn(InputItem) -> bool) -> Result<(), InputError> {
    let piped = match stdin {
        Stdin::Ignored => String::new(),
        Stdin::IfReady if stays_silent() => {
            let warning =
                format!("stdin gave nothing in {SILENCE_SECS} s, so it is left out. Use --stdin to wait for it.");
            give(InputItem::Warning(warning));
            String::new()
        }
        Stdin::IfReady | Stdin::Awaited => {
            let (piped, warning) = read_piped()?;
            if let Some(warning) = warning {
                give(InputItem::Warning(warning));
            }
            piped
        }
    };
    let piped = Some(piped).filter(|piped| !piped.trim().is_empty());
    if text.trim().is_empty() && piped.is_none() {
        return Err(InputError::Empty);
    }
    give(InputItem::Message { text, piped });
    Ok(())
}

/// Stops early when `give` returns false.
fn read_script(mut input: impl BufRead, give: impl Fn(InputItem) -> bool) -> Result<(), InputError> {
    let mut lines_read = 0;
    loop {
        let mut bytes = Vec::new();
        let mut limited = input.by_ref().take(MAX_INPUT_BYTES + 1);
        if limited.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(());
        }
        // UTF-16, as PowerShell writes it, can't be split at bytes.
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = bytes[..] {
            limited.read_to_end(&mut bytes)?;
        }
        let decoded = text_of(&bytes)?;
        if let Some(invalid) = decoded.invalid {
            give(InputItem::Warning(invalid_warning(InvalidBytes { line: lines_read + invalid.line, ..invalid })));
        }
        for line in decoded.into_lf().lines() {
            lines_read += 1;
            if !give(InputItem::Line(line.to_owned())) {
                return Ok(());
            }
        }
    }
}

fn invalid_warning(invalid: InvalidBytes) -> String {
    format!("stdin: {invalid}. Such bytes are read as \u{fffd}")
}

fn text_of(bytes: &[u8]) -> Result<DecodedText, InputError> {
    if bytes.len() as u64 > MAX_INPUT_BYTES {
        return Err(InputError::TooLarge);
    }
    Some(DecodedText::new(bytes)).filter(|decoded| !decoded.text.contains('\0')).ok_or(InputError::Binary)
}

fn stays_silent() -> bool {
    let (stdin, limit) = (io::stdin(), Timespec { tv_sec: SILENCE_SECS, tv_nsec: 0 });
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&limit))) == Ok(0)
}

/// Stdin that blocks even if the caller made it non-blocking.
struct BlockingStdin;

impl Read for BlockingStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match rustix::io::read(io::stdin(), &mut *buffer) {
                Err(Errno::AGAIN | Errno::INTR) => wait(io::stdin().as_fd(), PollFlags::IN)?,
                // `nohup` leaves stdin open for writing only.
                Err(Errno::BADF) => return Ok(0),
                outcome => return Ok(outcome?),
            }
        }
    }
}
