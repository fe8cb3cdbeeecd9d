//! This is the HTTP server of the scripted model. Each connection has a thread, which notices when steerline hangs up.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::step::{Action, ResponseKind};
use super::wire::{Api, BlockKind, Ending, ReplyWriter};
use super::{Gate, Received, Request, Shared, State, Step, fails};

/// How often a held reply looks at its gate.
const GATE_POLL_INTERVAL: Duration = Duration::from_millis(10);
const ENDLESS_GAP: Duration = Duration::from_millis(2);

pub fn start(listener: TcpListener, shared: Arc<Shared<State>>) {
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            if shared.lock().stopped {
                break;
            }
            shared.change(|state| state.connections += 1);
            let connection = Connection { stream, shared: shared.clone() };
            thread::spawn(move || connection.serve());
        }
    });
}

struct Connection {
    stream: TcpStream,
    shared: Arc<Shared<State>>,
}

enum Afterwards {
    KeepAlive,
    Close,
}

impl Connection {
    fn serve(self) -> io::Result<()> {
        self.stream.set_nodelay(true)?;
        let mut reader = BufReader::new(&self.stream);
        loop {
            self.stream.set_read_timeout(None)?;
            let mut received = receive(&mut reader)?;
            let api = Api::at(&received.path);
            let validated = api.map(|api| api.read(&mut received));
            let request = Request(Arc::new(received));
            let (mut step, number) = self.shared.change(|state| match api.zip(validated) {
                Some((api, validated)) => (state.take(&request, api, validated), state.requests.len()),
                None => {
                    state.visits.push(request.clone());
                    let page = request.path.split('?').next().and_then(|path| state.pages.get(path));
                    (page.cloned().unwrap_or_else(|| fails(404, "no such page")), 0)
                }
            });
            while let ResponseKind::Computed(make) = step.kind.clone() {
                let made = make(&request);
                step = Step { gate: made.gate.clone().or(step.gate), ..made };
            }
            match self.perform(&step, &request, api.unwrap_or(Api::Chat), number) {
                Ok(Afterwards::KeepAlive) => {}
                Ok(Afterwards::Close) => return Ok(()),
                Err(error) => {
                    self.shared.change(|state| state.disconnects += 1);
                    return Err(error);
                }
            }
        }
    }

    fn perform(&self, step: &Step, request: &Request, api: Api, number: usize) -> io::Result<Afterwards> {
        if let Some(gate) = &step.gate {
            self.wait(gate)?;
        }
        let wire = api.wire();
        let mut reply = ReplyWriter::new(wire, request, number);
        match &step.kind {
            ResponseKind::Error(status, message) => {
                self.head(*status, "application/json", step)?;
                return self.end(&wire.error(*status, message).to_string());
            }
            ResponseKind::Raw(status) => self.head(*status, "application/octet-stream", step)?,
            ResponseKind::Reply | ResponseKind::Computed(_) => {
                self.head(200, "text/event-stream", step)?;
                self.send(wire.begin())?;
            }
        }
        for action in &step.actions {
            match action {
                Action::Text(text) => self.send(reply.add(BlockKind::Text, text))?,
                Action::Thought(text) => self.send(reply.add(BlockKind::Thought, text))?,
                Action::Call { name, arguments } => self.send(reply.add(BlockKind::Call(name.clone()), arguments))?,
                Action::Error(message) => return self.end(&wire.stream_error(message)),
                Action::Bytes(bytes) => self.send(bytes)?,
                Action::Wait(gate) => self.wait(gate)?,
                Action::Pause(time) => thread::sleep(*time),
                Action::Endless(text) => loop {
                    self.send(reply.add(BlockKind::Text, text))?;
                    thread::sleep(ENDLESS_GAP);
                },
                Action::Break => return Ok(Afterwards::Close),
            }
        }
        if let ResponseKind::Raw(_) = step.kind {
            return self.end("");
        }
        let (input, output) = step.usage.unwrap_or((request.bytes / 4, reply.bytes().div_ceil(4)));
        self.end(&reply.end(Ending { input, output, cached: step.cached, cut_off: step.cut_off }))
    }

    fn head(&self, status: u16, content_type: &str, step: &Step) -> io::Result<()> {
        let headers: String = step.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let fixed = format!("content-type: {content_type}\r\ntransfer-encoding: chunked\r\n");
        (&self.stream).write_all(format!("HTTP/1.1 {status} Scripted\r\n{fixed}{headers}\r\n").as_bytes())
    }

    fn send(&self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        (&self.stream).write_all(&chunk(bytes.as_ref()))
    }

    fn end(&self, last: &str) -> io::Result<Afterwards> {
        (&self.stream).write_all(&[&chunk(last.as_bytes()), &b"0\r\n\r\n"[..]].concat())?;
        Ok(Afterwards::KeepAlive)
    }

    /// Fails if steerline hangs up first.
    fn wait(&self, gate: &Gate) -> io::Result<()> {
        gate.0.change(|gate| gate.reached = true);
        self.stream.set_read_timeout(Some(GATE_POLL_INTERVAL))?;
        while !gate.0.lock().open {
            let is_quiet = |error: io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
            if !self.stream.peek(&mut [0]).is_err_and(is_quiet) || self.shared.lock().stopped {
                return Err(ErrorKind::ConnectionAborted.into());
            }
        }
        Ok(())
    }
}

/// An empty chunk would end the body.
fn chunk(bytes: &[u8]) -> Vec<u8> {
    if bytes.is_empty() { Vec::new() } else { [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat() }
}

fn receive(reader: &mut BufReader<&TcpStream>) -> io::Result<Received> {
    let mut lines = reader.by_ref().lines();
    let first = lines.next().ok_or(ErrorKind::UnexpectedEof)??;
    let mut received = Received { path: first.split(' ').nth(1).unwrap_or_default().to_owned(), ..Received::default() };
    while let Some((name, value)) = lines.next().ok_or(ErrorKind::UnexpectedEof)??.split_once(':') {
        received.headers.push((name.to_lowercase(), value.trim().to_owned()));
    }
    received.bytes = received.header("content-length").map_or(0, |length| length.parse().unwrap());
    let mut body = vec![0; received.bytes];
    reader.read_exact(&mut body)?;
    received.body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(received)
}
