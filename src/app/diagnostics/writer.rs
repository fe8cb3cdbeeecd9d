//! This module writes the log's lines on a thread of its own, so that a slow disk or reader holds up no work.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::time::{Duration, Instant};

use crate::util::signals;
use crate::util::text::lossy;
use crate::util::text::{count, head};

const MAX_QUEUED_LINES: usize = 4096;
const MAX_EVENT_BYTES: usize = 4096;
/// The exit waits this long for the queued lines.
const FINISH_TIMEOUT: Duration = Duration::from_secs(1);
const FULL_QUEUE_POLL: Duration = Duration::from_millis(5);

/// This is the queue of lines that wait to be written. `tracing` hands it each event in a single `write`.
pub struct LineQueue {
    /// `None` tells the thread to end.
    lines: SyncSender<Option<String>>,
    /// This counts the lines that found the queue full.
    dropped: AtomicUsize,
}

impl Write for &LineQueue {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        if self.lines.try_send(Some(as_line(&lossy(event)))).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// This is the handle of the thread that empties a [`LineQueue`].
pub struct WriterThread {
    queue: Arc<LineQueue>,
    result: Receiver<io::Result<()>>,
}

impl WriterThread {
    pub fn spawn(mut file: impl Write + Send + 'static) -> io::Result<(Self, Arc<LineQueue>)> {
        let (lines, queued) = sync_channel::<Option<String>>(MAX_QUEUED_LINES);
        let (report, result) = channel();
        std::thread::Builder::new().name("log".into()).spawn(move || {
            // A file-size limit then fails the write, and does not end steerline.
            signals::block_on_this_thread(libc::SIGXFSZ);
            // Writing goes on after a failure, since a full disk may get room again. The first error is reported.
            let mut written = Ok(());
            while let Ok(Some(line)) = queued.recv() {
                written = written.and(file.write_all(line.as_bytes()));
            }
            let _ = report.send(written);
        })?;
        let queue = Arc::new(LineQueue { lines, dropped: AtomicUsize::new(0) });
        Ok((Self { queue: queue.clone(), result }, queue))
    }

    /// Waits for the queued lines, for [`FINISH_TIMEOUT`] at most. It fails if any line was lost.
    pub fn finish(self) -> io::Result<()> {
        let began = Instant::now();
        let dropped = self.queue.dropped.load(Relaxed);
        while self.queue.lines.try_send(None).is_err() && began.elapsed() < FINISH_TIMEOUT {
            std::thread::sleep(FULL_QUEUE_POLL);
        }
        let written = self.result.recv_timeout(FINISH_TIMEOUT.saturating_sub(began.elapsed()));
        written.map_err(|_| io::Error::other("it is too slow, so its last lines are missing"))??;
        match dropped {
            0 => Ok(()),
            _ => Err(io::Error::other(format!("it was too slow, so it lacks {}", count(dropped, "line")))),
        }
    }
}

/// Escapes line breaks and control characters, so that outside text can't forge a line or drive a terminal.
fn as_line(event: &str) -> String {
    let event = event.strip_suffix('\n').unwrap_or(event);
    let mut line = String::new();
    for c in head(event, MAX_EVENT_BYTES).chars() {
        match c {
            '"' | '\'' | '\\' => line.push(c),
            _ => line.extend(c.escape_debug()),
        }
    }
    line + if event.len() > MAX_EVENT_BYTES { "...\n" } else { "\n" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_one_line_of_bounded_length() {
        assert_eq!(as_line("é \"a\"\r\nb\x1b[2J\u{2028}\u{202e}\n"), "é \"a\"\\r\\nb\\u{1b}[2J\\u{2028}\\u{202e}\n");
        assert_eq!(as_line(&"é".repeat(MAX_EVENT_BYTES)), "é".repeat(MAX_EVENT_BYTES / 2) + "...\n");
    }

    #[test]
    fn a_reader_that_has_stopped_costs_lines_and_holds_nothing_up() {
        let (mut reader, pipe) = io::pipe().unwrap();
        let (writer, queue) = WriterThread::spawn(pipe).unwrap();
        for _ in 0..2 * MAX_QUEUED_LINES {
            (&*queue).write_all(&[b'x'; 500]).unwrap();
        }
        std::thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
        assert!(writer.finish().unwrap_err().to_string().contains("too slow"));
    }
}
