//! An MCP server over HTTP with prompts, resources and forms. It can want a login, and is its own authorization server.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};
use url::Url;

use crate::support::scratch::eventually;

/// This is `client:hush` in Base64: the id and the secret that registration gives.
const CLIENT: &str = "authorization: Basic Y2xpZW50Omh1c2g=";

#[derive(Clone)]
pub struct Hosted {
    pub origin: String,
    state: Arc<Mutex<HostedState>>,
}

#[derive(Default)]
pub struct HostedState {
    pub wants_login: bool,
    /// Tokens are numbered, and only the last one works. Adding 1 to `valid` makes it expire.
    pub issued: u32,
    pub valid: u32,
    pub refuses_refresh: bool,
    /// What the client has answered to forms.
    pub answers: Vec<Value>,
}

impl Hosted {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { origin: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let this = server.clone();
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let this = this.clone();
                thread::spawn(move || this.serve(&stream));
            }
        });
        server
    }

    /// Returns its entry for `.mcp.json`.
    pub fn entry(&self) -> Value {
        json!({"type": "http", "url": format!("{}/mcp", self.origin)})
    }

    pub fn state(&self) -> MutexGuard<'_, HostedState> {
        self.state.lock().unwrap()
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
        let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let url = Url::parse(&format!("{}{target}", self.origin)).unwrap();
        let mut send = |status: &str, body: Value| {
            write!(stream, "HTTP/1.1 {status}\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n{body}")
        };
        let (origin, token) = (&self.origin, format!("authorization: Bearer access-{}", self.state().valid));
        match url.path() {
            "/about" => send("200 OK", json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})),
            "/.well-known/oauth-authorization-server" => send(
                "200 OK",
                json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                }),
            ),
            "/register" => {
                send("201 Created", json!({"client_id": "client", "client_secret": "hush", "redirect_uris": []}))
            }
            "/authorize" => {
                let query: HashMap<_, _> = url.query_pairs().collect();
                send(
                    &format!("302 Found\r\nlocation: {}?code=one-time&state={}", query["redirect_uri"], query["state"]),
                    json!({}),
                )
            }
            "/token" => match self.issue_token(&body).filter(|_| head.iter().any(|line| line == CLIENT)) {
                Some(tokens) => send("200 OK", tokens),
                None => send("400 Bad Request", json!({"error": "invalid_grant"})),
            },
            "/mcp" if self.state().wants_login && !head.contains(&token) => send(
                &format!("401 Unauthorized\r\nwww-authenticate: Bearer resource_metadata=\"{origin}/about\""),
                json!({}),
            ),
            "/mcp" => match serde_json::from_str::<Value>(&body) {
                Err(_) => send("405 Only POST", json!({})),
                Ok(message) if message["method"].is_null() || message["id"].is_null() => {
                    self.state().answers.extend(message.get("result").cloned());
                    write!(stream, "HTTP/1.1 202 Accepted\r\nconnection: close\r\n\r\n")
                }
                Ok(request) => self.answer(&request, stream),
            },
            _ => send("404 Not Found", json!({})),
        }
    }

    fn issue_token(&self, form: &str) -> Option<Value> {
        let mut state = self.state();
        let refreshes = !state.refuses_refresh && form.contains(&format!("refresh_token=refresh-{}", state.issued));
        (refreshes || form.contains("code=one-time") && form.contains("code_verifier=")).then(|| {
            state.issued += 1;
            state.valid = state.issued;
            let (access, refresh) = (format!("access-{}", state.issued), format!("refresh-{}", state.issued));
            json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600})
        })
    }

    fn answer(&self, request: &Value, mut stream: &TcpStream) -> io::Result<()> {
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
        let params = &request["params"];
        let tools = ["ask", "search_code", "say"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
        let result = match (request["method"].as_str().unwrap(), params["name"].as_str()) {
            ("initialize", _) => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}, "prompts": {}, "resources": {}},
                "serverInfo": {"name": "hosted", "version": "1"},
                "instructions": "Search before you ask.",
            }),
            ("tools/list", _) => json!({ "tools": tools }),
            ("prompts/list", _) => json!({"prompts": [{
                "name": "review",
                "description": "Review a change",
                "arguments": [{"name": "number", "required": true}, {"name": "focus"}],
            }]}),
            ("prompts/get", _) => {
                let text = format!("Review with {}", params["arguments"]);
                json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]})
            }
            ("resources/list", _) => json!({"resources": [{"uri": "db://schema", "name": "Schema"}]}),
            ("resources/templates/list", _) => {
                json!({"resourceTemplates": [{"uriTemplate": "db://row/{id}", "name": "Row"}]})
            }
            ("resources/read", _) => json!({"contents": [{"uri": params["uri"], "text": "create table t"}]}),
            ("tools/call", Some("ask")) => {
                let (earlier, form) = (self.state().answers.len(), &params["arguments"]);
                let question = json!({"jsonrpc": "2.0", "id": "form", "method": "elicitation/create", "params": form});
                write!(stream, "data: {question}\n\n")?;
                assert!(eventually(|| self.state().answers.len() > earlier));
                json!({"content": [{"type": "text", "text": "asked"}]})
            }
            ("tools/call", Some("say")) => params["arguments"].clone(),
            _ => json!({"content": [{"type": "text", "text": "found"}]}),
        };
        write!(stream, "data: {}\n\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
    }
}

/// Asks for a page as a browser does, and returns the whole answer.
pub fn visit(address: &str) -> String {
    let url = Url::parse(address).unwrap();
    let (host, port) = (url.host_str().unwrap(), url.port().unwrap());
    assert!(["127.0.0.1", "localhost"].contains(&host), "{address}");
    let (mut stream, mut answer) = (TcpStream::connect((host, port)).unwrap(), String::new());
    let target = &url[url::Position::BeforePath..];
    write!(stream, "GET {target} HTTP/1.1\r\nhost: {host}:{port}\r\nconnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

/// Opens the last login address in `output`, and returns the address that the browser is then sent to.
pub fn approve_login(output: &str) -> String {
    let address = output.split_whitespace().rfind(|word| word.contains("code_challenge=")).unwrap();
    let answer = visit(address);
    let location = answer.lines().find(|line| line.to_lowercase().starts_with("location: "));
    location.unwrap_or_else(|| panic!("no redirect in {answer}"))["location: ".len()..].to_owned()
}
