//! A bad line: a TCP relay on loopback that holds back each read and passes it on in two pieces.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

/// For each piece. Two of them stay below the wait for a lone Esc over ssh, and above the one elsewhere.
const DELAY_MS: std::ops::Range<u64> = 10..25;

/// Returns the port that leads to `target`.
pub fn slow(target: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", target)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || (carry(&from, &to), to.shutdown(Shutdown::Both)));
            }
        }
    });
    port
}

fn carry(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut bytes = [0; 4096];
    while let length @ 1.. = from.read(&mut bytes)? {
        let (start, rest) = bytes[..length].split_at(fastrand::usize(..length));
        for piece in [start, rest] {
            thread::sleep(Duration::from_millis(fastrand::u64(DELAY_MS)));
            to.write_all(piece)?;
        }
    }
    Ok(())
}
