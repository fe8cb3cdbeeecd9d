//! A pause in reading a stream, through which the process really sleeps.
//!
//! The runtime wakes for every packet, whether or not anything waits for it, unless the socket is told to hold out
//! for more. reqwest lends no socket, so it is found among the open files by its addresses.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpInfo;
use reqwest::{Response, Version};
use rustix::net::{getpeername, getsockname};

/// This much wakes the runtime even in a lull.
const WORTH_WAKING_BYTES: libc::c_int = 64 * 1024;
/// Before it, lowering the mark doesn't announce the bytes that wait.
const FIRST_FIT_LINUX: [u32; 2] = [4, 18];
/// The search gives up here, which costs only wake-ups.
const MOST_FILES: libc::c_int = 1024;

/// Without a socket, a lull is a plain sleep.
pub struct Lull(Option<OwnedFd>);

impl Lull {
    pub fn of(response: &Response) -> Self {
        // Other streams may share a connection of HTTP/2.
        let is_fit = response.version() < Version::HTTP_2 && is_fit_linux();
        Self(response.extensions().get().filter(|_| is_fit).and_then(find_socket))
    }

    pub async fn sleep(&self, time: Duration) {
        let held = self.0.as_ref().map(Held::new);
        tokio::time::sleep(time).await;
        drop(held);
        // Lets the runtime notice what has come, so that reading it takes no further sleep.
        tokio::task::yield_now().await;
    }
}

struct Held<'a>(&'a OwnedFd);

impl<'a> Held<'a> {
    fn new(socket: &'a OwnedFd) -> Self {
        wake_at(socket, WORTH_WAKING_BYTES);
        Self(socket)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        wake_at(self.0, 1);
    }
}

fn wake_at(socket: &OwnedFd, bytes: libc::c_int) {
    let size = size_of_val(&bytes) as libc::socklen_t;
    // SAFETY: the option takes an int, which outlives the call.
    unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_RCVLOWAT, (&raw const bytes).cast(), size)
    };
}

fn find_socket(ends: &HttpInfo) -> Option<OwnedFd> {
    (0..MOST_FILES).find_map(|number| {
        // SAFETY: a number that is closed, or is another file, is only asked for its addresses. The one that matches
        // stays open meanwhile, as this thread alone drives its connection.
        let file = unsafe { BorrowedFd::borrow_raw(number) };
        let is_it = getsockname(file).ok()? == ends.local_addr().into()
            && getpeername(file).ok()?? == ends.remote_addr().into();
        is_it.then(|| file.try_clone_to_owned().ok())?
    })
}

fn is_fit_linux() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let version = release.split(['.', '-']).map_while(|number| number.parse::<u32>().ok());
    cfg!(target_os = "linux") && version.ge(FIRST_FIT_LINUX)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    use super::*;

    #[tokio::test]
    async fn bytes_that_come_in_a_lull_are_announced_only_at_its_end() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let server = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            assert!(stream.read(&mut [0; 1024]).unwrap() > 0);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n").unwrap();
            stream
        });
        let mut response = crate::model::http::client(&url).await.unwrap().get(url).send().await.unwrap();
        let (socket, mut stream) = (Lull::of(&response).0.unwrap(), server.join().unwrap());

        let held = Held::new(&socket);
        stream.write_all(b"last").unwrap();
        while rustix::io::ioctl_fionread(&socket) != Ok(4) {}
        assert_eq!(poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&Timespec::default())), Ok(0));
        drop(held);
        assert_eq!(response.chunk().await.unwrap().unwrap(), "last");
    }
}
