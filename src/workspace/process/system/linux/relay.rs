//! This module moves bytes between two connections inside the kernel, so that a download through the proxy is not
//! copied twice more.

use std::io;

use rustix::net::{Shutdown, shutdown};
use rustix::pipe::{PipeFlags, SpliceFlags, pipe_with, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

/// A user has a quota of wide pipes, so only a transfer that has passed this size gets one.
const WIDE_PIPE_BYTES: usize = 1024 * 1024;

/// Sends on all that comes from `from`, and then closes the sending half of `to`.
pub async fn forward(from: &mut ReadHalf<'_>, to: &mut WriteHalf<'_>) -> io::Result<()> {
    let (from, to): (&TcpStream, &TcpStream) = (from.as_ref(), to.as_ref());
    let (out_of_pipe, into_pipe) = pipe_with(PipeFlags::CLOEXEC)?;
    let mut total = 0_usize;
    loop {
        let fill = || Ok(splice(from, None, &into_pipe, None, WIDE_PIPE_BYTES, SpliceFlags::NONBLOCK)?);
        let count = from.async_io(Interest::READABLE, fill).await?;
        if count == 0 {
            return Ok(shutdown(to, Shutdown::Write)?);
        }
        let mut held = count;
        while held > 0 {
            let drain = || Ok(splice(&out_of_pipe, None, to, None, held, SpliceFlags::NONBLOCK)?);
            held -= to.async_io(Interest::WRITABLE, drain).await?;
        }
        if total < WIDE_PIPE_BYTES && total + count >= WIDE_PIPE_BYTES {
            super::widen_pipe(&into_pipe, WIDE_PIPE_BYTES);
        }
        total = total.saturating_add(count);
    }
}
