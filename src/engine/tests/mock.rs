//! A model server and a tool that hold every request and call until the test ends it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, mpsc, oneshot};

use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{Tool, ToolContext, ToolError, spec};

/// How the names of the files that an isolated task writes begin.
pub const IN_COPY: &str = "in-copy-";

#[derive(Clone, Debug)]
pub enum MockAction {
    /// One delta; the reply stays open.
    Say,
    Stop,
    /// Calls to the stage's own tool.
    Work(usize),
    Call(&'static str, Value),
    /// Writes a new file, whose name says whether the run works in a copy.
    Write,
    Fail,
}

#[derive(Default)]
pub struct MockServer {
    /// The messages of every request so far.
    pub requests: Mutex<Vec<Vec<Value>>>,
    /// Calls that began although their run had been cancelled.
    pub late_calls: AtomicUsize,
    pub running_calls: AtomicUsize,
    replies: Mutex<Vec<mpsc::UnboundedSender<MockAction>>>,
    calls: Mutex<Vec<oneshot::Sender<()>>>,
    ids: AtomicUsize,
    pub arrived: Notify,
}

impl MockServer {
    /// With the server's base URL.
    pub async fn open() -> (Arc<Self>, String) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let mock = Arc::new(Self::default());
        let server = mock.clone();
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(server.clone().serve(connection));
            }
        });
        (mock, url)
    }

    /// Moves one of the open replies on, if there is any.
    pub fn reply(&self, which: usize, with: MockAction) -> bool {
        let mut replies = self.replies.lock().unwrap();
        replies.retain(|reply| !reply.is_closed());
        let Some(index) = which.checked_rem(replies.len()) else { return false };
        let reply = if matches!(with, MockAction::Say) { replies[index].clone() } else { replies.remove(index) };
        reply.send(with).is_ok()
    }

    pub async fn reply_when_asked(&self, with: MockAction) {
        while !self.reply(0, with.clone()) {
            self.arrived.notified().await;
        }
    }

    pub fn end_call(&self, which: usize) -> bool {
        let mut calls = self.calls.lock().unwrap();
        calls.retain(|call| !call.is_closed());
        which.checked_rem(calls.len()).is_some_and(|index| calls.remove(index).send(()).is_ok())
    }

    async fn serve(self: Arc<Self>, connection: TcpStream) -> Option<()> {
        connection.set_nodelay(true).ok()?;
        let mut connection = BufReader::new(connection);
        let (mut line, mut length) = (String::new(), 0);
        while line != "\r\n" {
            line.clear();
            connection.read_line(&mut line).await.ok().filter(|read| *read > 0)?;
            length = line.strip_prefix("content-length:").map_or(length, |value| value.trim().parse().unwrap());
        }
        let mut body = vec![0; length];
        connection.read_exact(&mut body).await.ok()?;
        let Ok(Value::Array(messages)) = serde_json::from_slice(&body).map(|mut body: Value| body["messages"].take())
        else {
            return connection.write_all(b"HTTP/1.1 404 No\r\nconnection: close\r\n\r\n").await.ok();
        };
        let (sender, mut moves) = mpsc::unbounded_channel();
        let is_in_copy = super::text_of(&messages[0]).contains("your own copy of the project");
        self.requests.lock().unwrap().push(messages);
        self.replies.lock().unwrap().push(sender);
        self.arrived.notify_one();

        let mut head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
        loop {
            let next = tokio::select! {
                next = moves.recv() => next?,
                _ = connection.read_u8() => return None,
            };
            let call = |index, name: &str, arguments: Value| {
                let id = format!("call{}", self.ids.fetch_add(1, Ordering::Relaxed));
                json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments.to_string()}})
            };
            let (delta, finish) = match next {
                MockAction::Fail if !head.is_empty() => {
                    return connection.write_all(b"HTTP/1.1 403 No\r\nconnection: close\r\n\r\nno").await.ok();
                }
                MockAction::Say => (json!({"content": "word "}), None),
                MockAction::Stop | MockAction::Fail => (json!({"content": "end"}), Some("stop")),
                MockAction::Work(count) => {
                    let calls: Vec<_> = (0..count).map(|index| call(index, "work", json!({}))).collect();
                    (json!({"tool_calls": calls}), Some("tool_calls"))
                }
                MockAction::Write => {
                    let (name, id) =
                        (if is_in_copy { IN_COPY } else { "plain-" }, self.ids.fetch_add(1, Ordering::Relaxed));
                    let write = call(0, "write", json!({"path": format!("{name}{id}"), "content": "text"}));
                    (json!({"tool_calls": [write]}), Some("tool_calls"))
                }
                MockAction::Call(name, arguments) => {
                    (json!({"tool_calls": [call(0, name, arguments)]}), Some("tool_calls"))
                }
            };
            let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
            connection.write_all(format!("{}data: {chunk}\n\n", std::mem::take(&mut head)).as_bytes()).await.ok()?;
            if finish.is_some() {
                return Some(());
            }
        }
    }
}

#[async_trait]
impl Tool for MockServer {
    fn spec(&self) -> ToolSpec {
        spec("work", "Works.", json!({"type": "object"}))
    }

    async fn run(&self, _: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        self.late_calls.fetch_add(usize::from(context.cancel.is_cancelled()), Ordering::Relaxed);
        self.running_calls.fetch_add(1, Ordering::Relaxed);
        let (sender, ended) = oneshot::channel();
        self.calls.lock().unwrap().push(sender);
        self.arrived.notify_one();
        let outcome = context.cancel.run_until_cancelled(ended).await;
        // A real tool takes a while to stop.
        for _ in 0..3 {
            tokio::task::yield_now().await;
        }
        self.running_calls.fetch_sub(1, Ordering::Relaxed);
        let id = self.ids.fetch_add(1, Ordering::Relaxed);
        outcome.map(|_| ToolResult::done(format!("worked {id}"))).ok_or(ToolError::Cancelled)
    }
}
