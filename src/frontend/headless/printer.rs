//! Writes stdout and stderr on a thread, so that a reader who stops reading never blocks the runtime.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::thread;

use rustix::event::PollFlags;
use rustix::fs::{FileType, fstat};
use tokio::sync::{mpsc, oneshot};

use crate::protocol::exit;
use crate::util::disk::stream::{wait, write_all};

const CHUNKS_IN_FLIGHT: usize = 64;

/// A piece of text for stdout or for stderr.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutputChunk {
    Out(String),
    Err(String),
}

/// The sending end of the thread that writes stdout and stderr.
pub struct Printer {
    /// What the thread has no room for yet.
    backlog: VecDeque<OutputChunk>,
    chunks: mpsc::Sender<OutputChunk>,
    /// The exit code that a broken stdout calls for.
    broken: mpsc::UnboundedReceiver<u8>,
    done: oneshot::Receiver<()>,
}

impl Printer {
    pub fn start() -> Self {
        let (chunks, queue) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let (report, broken) = mpsc::unbounded_channel();
        let (finished, done) = oneshot::channel();
        if fstat(io::stdout()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo) {
            // Without this, a reader's leaving would show only at the next write, perhaps a whole turn later.
            let report = report.clone();
            thread::spawn(move || {
                if wait(io::stdout().as_fd(), PollFlags::empty()).is_ok() {
                    let _ = report.send(exit::DONE);
                }
            });
        }
        thread::spawn(move || {
            write_chunks(queue, &report);
            let _ = finished.send(());
        });
        Self { backlog: VecDeque::new(), chunks, broken, done }
    }

    pub fn print(&mut self, chunks: Vec<OutputChunk>) {
        self.backlog
            .extend(chunks.into_iter().filter(|(OutputChunk::Out(text) | OutputChunk::Err(text))| !text.is_empty()));
    }

    pub fn has_room(&self) -> bool {
        self.backlog.is_empty()
    }

    /// Waits until a chunk has been passed on, or stdout has broken, which gives an exit code.
    pub async fn advance(&mut self) -> Option<u8> {
        tokio::select! {
            Some(code) = self.broken.recv() => Some(code),
            room = self.chunks.reserve(), if !self.backlog.is_empty() => {
                if let (Ok(room), Some(chunk)) = (room, self.backlog.pop_front()) {
                    room.send(chunk);
                }
                None
            }
            else => std::future::pending().await,
        }
    }

    /// Waits until all is written. Gives an exit code if stdout broke meanwhile.
    pub async fn finish(mut self) -> Option<u8> {
        for chunk in self.backlog {
            let _ = self.chunks.send(chunk).await;
        }
        drop(self.chunks);
        let _ = self.done.await;
        self.broken.try_recv().ok()
    }
}

/// Whether stdout and stderr go to the same place, where a line sent to both would show twice.
pub fn streams_are_one() -> bool {
    let place = |stream: BorrowedFd| fstat(stream).ok().map(|stat| (stat.st_dev, stat.st_ino));
    place(io::stdout().as_fd()) == place(io::stderr().as_fd())
}

fn write_chunks(mut queue: mpsc::Receiver<OutputChunk>, report: &mpsc::UnboundedSender<u8>) {
    let to_stderr = |text: &str| drop(write_all(io::stderr().as_fd(), text.as_bytes()));
    let mut stdout = Some(io::stdout());
    while let Some(chunk) = queue.blocking_recv() {
        match (chunk, &stdout) {
            (OutputChunk::Err(text), _) => to_stderr(&text),
            (OutputChunk::Out(_), None) => {}
            (OutputChunk::Out(text), Some(open)) => {
                let Err(error) = write_all(open.as_fd(), text.as_bytes()) else { continue };
                stdout = None;
                let reader_left = matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset);
                if !reader_left {
                    to_stderr(&format!("error: can't write to stdout: {error}\n"));
                }
                let _ = report.send(if reader_left { exit::DONE } else { exit::FAILED });
            }
        }
    }
}
