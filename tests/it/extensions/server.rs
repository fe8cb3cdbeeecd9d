//! A small MCP server inside the test, reached over stdio (a shell script and two FIFOs) or over HTTP.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::scratch::{Scratch, eventually};

pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
pub const LONG_NAME: &str = "a.tool.whose.name.has.dots.and.is.far.longer.than.any.provider.would.ever.accept";
const TOOLS: [&str; 9] = ["echo", "picture", "refuse", "break", "flood", "hang", "grow", "crash", LONG_NAME];
const PAGE: usize = 4;
const BRIDGE: &str =
    r#"echo "noise $NOISE" >&2; echo 'a banner, not JSON'; exec 3<&0; cat <&3 >"$1" & cat "$2"; exit 3"#;

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    received: Vec<Value>,
    headers: Vec<String>,
    grown: bool,
    without_initialize: bool,
    endless_over_http: Option<&'static str>,
}

impl Server {
    /// Speaks only the protocol of 2026, which has `server/discover` for `initialize`.
    pub fn without_initialize() -> Self {
        Self(Arc::new(Mutex::new(State { without_initialize: true, ..State::default() })))
    }

    /// Over HTTP, every answer has this content type and never ends.
    pub fn endless(kind: &'static str) -> Self {
        Self(Arc::new(Mutex::new(State { endless_over_http: Some(kind), ..State::default() })))
    }

    /// Returns its entry for `.mcp.json`.
    pub fn over_stdio(&self, scratch: &Scratch) -> Value {
        let [input, output] = ["mcp-in", "mcp-out"].map(|name| scratch.root().join(name));
        assert!(scratch.program("mkfifo").args([&input, &output]).status().unwrap().success());
        let entry =
            json!({"command": "sh", "args": ["-c", BRIDGE, "sh", input, output], "env": {"NOISE": "${UNSET:-42}"}});
        let server = self.clone();
        thread::spawn(move || {
            while let Ok(requests) = File::open(&input) {
                let mut replies = File::options().write(true).open(&output).ok();
                for line in BufReader::new(requests).lines().map_while(Result::ok) {
                    let request: Value = serde_json::from_str(&line).unwrap();
                    replies.take_if(|_| request["params"]["name"] == "crash");
                    if request["params"]["arguments"]["endless"] == true {
                        replies.take_if(|pipe| io::copy(&mut io::repeat(b'x'), pipe).is_err());
                    }
                    for reply in server.answer(request) {
                        replies.take_if(|pipe| writeln!(pipe, "{reply}").is_err());
                    }
                }
            }
        });
        entry
    }

    /// Returns its entry for `.mcp.json`.
    pub fn over_http(&self) -> Value {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let server = self.clone();
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let server = server.clone();
                thread::spawn(move || server.serve(&stream));
            }
        });
        json!({"type": "http", "url": url, "headers": {"Authorization": "Bearer ${UNSET:-made-up}"}})
    }

    /// The messages with this method so far.
    pub fn received(&self, method: &str) -> Vec<Value> {
        self.0.lock().unwrap().received.iter().filter(|message| message["method"] == method).cloned().collect()
    }

    #[track_caller]
    pub fn wait_for(&self, method: &str) -> Value {
        assert!(eventually(|| !self.received(method).is_empty()), "the server never got {method}");
        self.received(method).remove(0)
    }

    pub fn got_header(&self, line: &str) -> bool {
        self.0.lock().unwrap().headers.iter().any(|header| header == line)
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        self.0.lock().unwrap().headers.extend(head);

        let mut begin = |status: &str| write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n");
        let Ok(request) = serde_json::from_slice::<Value>(&body) else { return begin("405 Only POST") };
        let always = self.0.lock().unwrap().endless_over_http;
        if let Some(kind) = request["params"]["arguments"]["endless"].as_str().or(always) {
            begin(&format!("200 OK\r\ncontent-type: {kind}"))?;
            return io::copy(&mut b"data: ".chain(io::repeat(b'x')), &mut stream).map(drop);
        }
        let is_notification = request.get("id").is_none();
        let replies = self.answer(request);
        if is_notification {
            return begin("202 Accepted");
        }
        begin("200 OK\r\ncontent-type: text/event-stream\r\nmcp-session-id: one")?;
        if replies.is_empty() {
            return reader.read_to_end(&mut body).map(drop);
        }
        replies.iter().try_for_each(|reply| write!(stream, "data: {reply}\n\n"))
    }

    fn answer(&self, request: Value) -> Vec<Value> {
        let mut state = self.0.lock().unwrap();
        state.received.push(request.clone());
        let (id, params) = (&request["id"], &request["params"]);
        let result = |result: Value| json!({"jsonrpc": "2.0", "id": id, "result": result});
        let error = |text: &str| json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": text}});
        let text = |text: String| result(json!({"content": [{"type": "text", "text": text}]}));
        let reply = match (request["method"].as_str().unwrap_or_default(), params["name"].as_str()) {
            ("initialize", _) if !state.without_initialize => result(json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": true}},
                "serverInfo": {"name": "test", "version": "1"},
            })),
            ("server/discover", _) => result(json!({
                "resultType": "complete",
                "supportedVersions": ["2026-07-28"],
                "capabilities": {"tools": {}},
                "ttlMs": 0,
                "cacheScope": "private",
            })),
            ("tools/list", _) => result(page(params["cursor"].as_str(), state.grown)),
            ("tools/call", Some("hang" | "crash")) => return Vec::new(),
            ("tools/call", Some("picture")) => {
                result(json!({"content": [{"type": "image", "mimeType": "image/png", "data": PNG}]}))
            }
            ("tools/call", Some("refuse")) => {
                result(json!({"isError": true, "content": [{"type": "text", "text": "no such row"}]}))
            }
            ("tools/call", Some("break")) => error("the database is down"),
            ("tools/call", Some("flood")) => text(format!("first{}last", "é".repeat(500_000))),
            ("tools/call", Some("grow")) => {
                state.grown = true;
                let change = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
                return vec![change, text("grown".into())];
            }
            ("tools/call", Some(name)) => text(format!("{name} got {}", params["arguments"])),
            _ if id.is_null() => return Vec::new(),
            _ => error("no such method"),
        };
        vec![reply]
    }
}

fn page(cursor: Option<&str>, grown: bool) -> Value {
    let names: Vec<_> = TOOLS.into_iter().chain(grown.then_some("sprout")).collect();
    let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
    let tools = names[start..].iter().take(PAGE).map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
    let next = (start + PAGE < names.len()).then(|| (start + PAGE).to_string());
    json!({"tools": tools.collect::<Vec<_>>(), "nextCursor": next})
}
