//! An editor that speaks the Agent Client Protocol to the real program, one JSON line at a time.

use serde_json::{Value, json};

use crate::support::model::Model;
use crate::support::scratch::{Running, Scratch, eventually};

/// This is a running `steerline acp`, with one session that most calls are about.
pub struct Editor {
    pub agent: Running,
    pub session: Value,
    folder: Value,
    last_id: u64,
    requests_taken: usize,
}

impl Editor {
    pub fn connect(scratch: &Scratch, model: &Model, args: &[&str], capabilities: Value) -> Self {
        // Editors start an agent anywhere, and name the folder for each session.
        let agent = Running::start(scratch.command(model).current_dir(scratch.home()).arg("acp").args(args));
        let folder = json!(scratch.project());
        let mut editor = Self { agent, session: Value::Null, folder, last_id: 0, requests_taken: 0 };
        let hello = editor.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        assert_eq!(hello["result"]["protocolVersion"], 1);
        editor
    }

    pub fn start(scratch: &Scratch, model: &Model, args: &[&str]) -> Self {
        let mut editor = Self::connect(scratch, model, args, json!({}));
        editor.open(json!([]));
        editor
    }

    #[track_caller]
    pub fn open(&mut self, servers: Value) -> Value {
        let opened = self.call("session/new", json!({"cwd": self.folder, "mcpServers": servers}));
        self.session = opened["result"]["sessionId"].clone();
        assert!(self.session.is_string(), "{opened}");
        opened["result"].clone()
    }

    /// `method` loads or resumes the session.
    pub fn reopen(&mut self, method: &str, session: &Value) -> Value {
        self.session = session.clone();
        self.call(method, json!({"cwd": self.folder, "mcpServers": []}))
    }

    /// Adds the session's id to the parameters, and returns the request's id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if !self.session.is_null() {
            params["sessionId"] = self.session.clone();
        }
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    #[track_caller]
    pub fn response(&self, id: u64) -> Value {
        self.wait_for(0, |message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    pub fn begin(&mut self, text: &str) -> u64 {
        self.send("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    #[track_caller]
    pub fn ends(&self, prompt: u64, stop_reason: &str) {
        assert_eq!(self.response(prompt)["result"]["stopReason"], stop_reason, "{}", self.agent.output());
    }

    #[track_caller]
    pub fn prompt(&mut self, text: &str) {
        let prompt = self.begin(text);
        self.ends(prompt, "end_turn");
    }

    pub fn cancel(&mut self) {
        self.write(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
    }

    /// The next request that steerline makes.
    #[track_caller]
    pub fn question(&mut self) -> Value {
        self.requests_taken += 1;
        self.wait_for(self.requests_taken - 1, |message| message["method"].is_string() && !message["id"].is_null())
    }

    pub fn reply(&mut self, question: &Value, result: Value) {
        self.write(json!({"id": question["id"], "result": result}));
    }

    /// Answers the next permission request with the option whose name starts with `name`, and returns its tool call.
    #[track_caller]
    pub fn choose(&mut self, name: &str) -> Value {
        let question = self.question();
        let mut options = question["params"]["options"].as_array().into_iter().flatten();
        let option = options.find(|option| option["name"].as_str().unwrap().starts_with(name));
        let option = option.unwrap_or_else(|| panic!("no {name} in {question}"));
        self.reply(&question, json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}));
        question["params"]["toolCall"].clone()
    }

    pub fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.agent.send(format!("{message}\n"));
    }

    /// The session's updates of one kind so far.
    pub fn updates(&self, kind: &str) -> Vec<Value> {
        let own = self.messages().into_iter().filter(|message| message["params"]["sessionId"] == self.session);
        own.map(|message| message["params"]["update"].clone())
            .filter(|update| update["sessionUpdate"] == kind)
            .collect()
    }

    pub fn text_of(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|update| update["content"]["text"].as_str().unwrap()).collect()
    }

    pub fn said(&self) -> String {
        self.text_of("agent_message_chunk")
    }

    /// Every whole line must be JSON, so anything else on stdout or stderr fails the test.
    fn messages(&self) -> Vec<Value> {
        let output = self.agent.output();
        let lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
    }

    #[track_caller]
    fn wait_for(&self, index: usize, fits: impl Fn(&Value) -> bool) -> Value {
        let find = || self.messages().into_iter().filter(&fits).nth(index);
        assert!(eventually(|| find().is_some()), "it never came:\n{}", self.agent.output());
        find().unwrap()
    }
}
