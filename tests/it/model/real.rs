//! Opt-in tests against real llama.cpp and Ollama servers. `tests/real-model/README.md` says how to run them.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::lines;
use crate::support::model::Api;
use crate::support::scratch::{Endpoint, Ran, Scratch};
use crate::support::terminal::{Key, Terminal};

const LOAD_DEADLINE: Duration = Duration::from_secs(300);

/// A file in the folder that `setup.sh` filled.
fn installed(path: &str) -> PathBuf {
    let folder = std::env::var_os("STEERLINE_REAL").expect("set STEERLINE_REAL to the folder given to setup.sh");
    Path::new(&folder).join(path).canonicalize().unwrap()
}

fn template(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real-model").join(name)
}

fn llama_args() -> Vec<String> {
    let template = template("primed.jinja").display().to_string();
    ["--chat-template-file", &template, "-t", "1", "-np", "1", "-fa", "off", "--temp", "0"].map(String::from).into()
}

/// Runs to the end with no deadline, since a real model on a busy CPU takes minutes.
fn patiently(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

struct Server {
    child: Child,
    port: u16,
    home: Scratch,
}

impl Server {
    fn start(program: &str, prepare: impl FnOnce(&mut Command, u16) -> &mut Command, ready_at: &str) -> Self {
        let (home, port) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let mut command = home.program(installed(program));
        let child = prepare(&mut command, port).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (server, started) = (Self { child, port, home }, Instant::now());
        while !server.get(ready_at).contains("200 OK") {
            assert!(started.elapsed() < LOAD_DEADLINE, "{program} did not start");
            std::thread::sleep(Duration::from_millis(100));
        }
        server
    }

    fn llama(more: &[&str]) -> Self {
        let model = installed("smol-135M.gguf");
        Self::start(
            "env/bin/llama-server",
            |command, port| {
                let address = ["--host", "127.0.0.1", "--port", &port.to_string()].map(String::from);
                command
                    .arg("-m")
                    .arg(model)
                    .args(["--jinja", "-c", "8192", "-a", "smol"])
                    .args(llama_args())
                    .args(more)
                    .args(address)
            },
            "/health",
        )
    }

    fn ollama() -> Self {
        let server = Self::start(
            "env/bin/ollama",
            |command, port| {
                // conda-forge's build would load llama.cpp's library of this name, and crash.
                command.env("LD_PRELOAD", installed("env/lib/ollama/libggml-base.so.0"));
                command.arg("serve").env("OLLAMA_HOST", format!("127.0.0.1:{port}")).env("OLLAMA_NO_CLOUD", "1")
            },
            "/api/version",
        );
        let recipe = std::fs::read_to_string(template("primed.Modelfile")).unwrap();
        server.home.write("Modelfile", format!("FROM {}\n{recipe}", installed("smol-135M.gguf").display()));
        let mut create = server.home.program(installed("env/bin/ollama"));
        patiently(create.env("OLLAMA_HOST", server.origin()).args(["create", "smol"])).exits(0);
        server
    }

    fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The whole response, or nothing.
    fn get(&self, path: &str) -> String {
        let mut response = String::new();
        if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", self.port)) {
            let request = format!("GET {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nconnection: close\r\n\r\n");
            let _ = (stream.write_all(request.as_bytes()), stream.read_to_string(&mut response));
        }
        response
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Ollama ends its runner only if it is asked nicely.
        let _ = (kill_process(Pid::from_child(&self.child), Signal::TERM), self.child.wait());
    }
}

impl Endpoint for (&Server, Api) {
    fn flags(&self) -> Vec<String> {
        ["--base-url", &format!("{}/v1", self.0.origin()), "--api", self.1.name(), "--model", "smol"]
            .map(String::from)
            .into()
    }
}

fn reads_edits_and_runs(server: &Server) {
    for api in Api::ALL {
        let scratch = Scratch::new();
        scratch.write("notes.txt", "foo\n");
        // The model is so small that an earlier turn can lead it away from its examples.
        let script = "Read notes.txt\n/new\nEdit notes.txt: replace foo with bar\n/new\nRun echo hi\n";
        scratch.write("../script", script);
        let mut command = scratch.command(&(server, api));
        command.args(["--mode", "auto", "--json", "--max-rounds", "4"]);
        let ran = patiently(command.stdin(File::open(scratch.path("../script")).unwrap())).exits(0);
        let calls: Vec<_> =
            lines(&ran, "tool_end").iter().map(|end| format!("{} {}", end["tool"], end["status"])).collect();
        assert_eq!(calls, [r#""read" "done""#, r#""edit" "done""#, r#""bash" "done""#], "{api:?}: {}", ran.stdout);
        assert_eq!(scratch.read("notes.txt"), "bar\n");
        assert!(lines(&ran, "turn_end").iter().all(|end| end["usage"]["input"].as_u64() > Some(100)));
    }
}

#[test]
#[ignore = "needs tests/real-model/setup.sh"]
fn llama_cpp_reads_edits_and_runs_in_each_dialect() {
    reads_edits_and_runs(&Server::llama(&[]));
}

#[test]
#[ignore = "needs tests/real-model/setup.sh"]
fn ollama_reads_edits_and_runs_in_each_dialect() {
    let server = Server::ollama();
    reads_edits_and_runs(&server);
    let scratch = Scratch::new();
    let doctor = patiently(scratch.steerline().env("OLLAMA_HOST", server.origin()).arg("doctor"));
    doctor.exits(0).prints("ollama/smol:latest").prints("8192 tokens");
}

#[test]
#[ignore = "needs tests/real-model/setup.sh"]
fn esc_frees_the_servers_one_slot() {
    // With no end token, a reply would run for minutes.
    let server = Server::llama(&["--ignore-eos"]);
    let is_busy = || server.get("/slots").contains(r#""is_processing":true"#);
    for api in Api::ALL {
        let mut term = Terminal::with(&(&server, api)).start();
        term.submit("Tell me a story").wait_until("a busy slot", |_| is_busy());
        term.press(Key::Esc).wait_for("Interrupted (Esc)").wait_until("a free slot", |_| !is_busy());
    }
}

#[test]
#[ignore = "needs tests/real-model/setup.sh"]
fn local_runs_a_gguf_in_a_real_llama_server_that_ends_with_steerline() {
    let config = format!(
        "[local]\nmodel = {:?}\ncontext_window = 8192\nserver_args = {:?}",
        installed("smol-135M.gguf"),
        llama_args()
    );
    let path = format!("{}:/usr/bin:/bin", installed("env/bin").display());
    let mut term =
        Terminal::setup().config(&config).file("notes.txt", "banana\n").env("PATH", path).args(["--local"]).start();
    term.submit("Read notes.txt").wait_for("banana").wait_for_prompt().quit();
    assert!(term.surviving_processes().is_empty());
}
