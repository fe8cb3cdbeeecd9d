//! This module is a web server for commands to reach. It can also stand in for the user's own proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// This server answers every request with `served`, followed by the request's body.
pub struct WebServer {
    pub port: u16,
    heads: Arc<Mutex<Vec<String>>>,
}

impl WebServer {
    pub fn start(address: &str) -> Self {
        let listener = TcpListener::bind((address, 0)).unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), heads: Arc::default() };
        let heads = server.heads.clone();
        std::thread::spawn(move || {
            for (client, heads) in listener.incoming().flatten().zip(std::iter::repeat(heads)) {
                std::thread::spawn(move || answer(&client, &heads));
            }
        });
        server
    }

    /// Returns the head of each request so far, in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn answer(mut client: &TcpStream, heads: &Mutex<Vec<String>>) {
    let mut reader = BufReader::new(client);
    loop {
        let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
        heads.lock().unwrap().push(head.clone());
        if head.starts_with("connect") {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            continue;
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = b"served".to_vec();
        reader.take(length.unwrap_or(0)).read_to_end(&mut body).unwrap();
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len());
        return drop(client.write_all(&[head.as_bytes(), &body].concat()));
    }
}
