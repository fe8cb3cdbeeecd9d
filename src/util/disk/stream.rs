//! This module reads and writes terminals and pipes, which another program may have left non-blocking.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

/// Waits where need be, and takes no lock of `std::io`.
pub fn write_all(stream: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&stream, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => wait(stream.as_fd(), PollFlags::OUT)?,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Returns when the stream is `ready`, or its other end has gone.
pub fn wait(stream: BorrowedFd, ready: PollFlags) -> io::Result<()> {
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stream, ready)], None))?;
    Ok(())
}

/// Returns the last `bytes` of a program's log. All of it is read, since a full pipe would stop the program.
pub async fn read_log_tail(mut log: Option<pipe::Receiver>, bytes: usize) -> String {
    let mut kept = Vec::new();
    while let Some(log) = &mut log
        && let Ok(1..) = log.read_buf(&mut kept).await
    {
        kept.drain(..kept.len().saturating_sub(bytes));
    }
    crate::util::text::decode_fragment(&kept).0.into_owned()
}
