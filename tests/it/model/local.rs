//! The managed local model, with stand-ins on loopback for Hugging Face, GitHub and `llama-server`.

use std::fs;
use std::io::copy;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{Ran, Running, Scratch, eventually};
use crate::support::terminal::{Key, Setup, Signal, Terminal};

const WEIGHTS: &str = "/team/coder/resolve/main/coder-Q4_K_M.gguf";
const ARCHIVE: &str = "/llama.tar.gz";

/// Notes how it was started, and stays. The test listens on its port for it.
const SERVER: &str = "#!/bin/sh\necho \"$LLAMA_API_KEY $*\" > \"$HOME/starting\"\nmv \"$HOME/starting\" \"$HOME/started\"\nexec sleep 300\n";

struct World {
    scratch: Arc<Scratch>,
    /// Hugging Face and GitHub.
    network: Model,
    /// Answers for `llama-server`.
    model: Model,
    /// The next download of the weights gets this instead.
    mishap: Arc<Mutex<Option<Step>>>,
    starts: Arc<Mutex<Vec<String>>>,
    is_over: Arc<AtomicBool>,
}

impl World {
    /// With no `llama-server` on PATH, and weights whose published checksum is that of `promised`.
    fn new(weights: Vec<u8>, promised: &[u8]) -> Self {
        let scratch = Arc::new(Scratch::new());
        scratch.config("[local]\nmodel = \"team/coder\"\n");
        fs::create_dir(scratch.root().join("bin")).unwrap();
        for tool in ["tar", "gzip", "sleep", "mv"] {
            let found = scratch.program("sh").args(["-c", &format!("command -v {tool}")]).output().unwrap().stdout;
            symlink(String::from_utf8(found).unwrap().trim(), scratch.root().join("bin").join(tool)).unwrap();
        }
        let mishap = Arc::default();
        let files = ["README.md", "coder-Q8_0.gguf", "coder-Q4_K_M.gguf"].map(|name| json!({ "rfilename": name }));
        let network = Model::script([])
            .serves(
                "/api/models/team/coder/revision/main",
                raw(200, json!({ "sha": "c0", "siblings": files }).to_string()),
            )
            .serves(WEIGHTS, ranges(weights, sha256(promised), &mishap));
        let model = Model::always(says("Hello from here.")).serves("/health", raw(200, "{}"));
        let world = Self { scratch, network, model, mishap, starts: Arc::default(), is_over: Arc::default() };
        world.stand_in_for_servers();
        world
    }

    fn with_weights(bytes: usize) -> Self {
        Self::new(weights(bytes), &weights(bytes))
    }

    fn with_server(self, script: &str) -> Self {
        self.write_program("../bin/llama-server", script);
        self
    }

    fn write_program(&self, path: &str, script: &str) {
        self.scratch.write(path, script);
        fs::set_permissions(self.scratch.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Publishes a release of llama.cpp, whose first download breaks off halfway.
    fn with_release(mut self, digest: impl Fn(&[u8]) -> String) -> Self {
        self.write_program("llama-b1/llama-server", SERVER);
        let archive = self.scratch.program("tar").args(["-czf", "-", "llama-b1"]).output().unwrap().stdout;
        let url = self.network.origin() + ARCHIVE;
        let assets = ["ubuntu-vulkan-x64", "ubuntu-x64", "ubuntu-arm64", "macos-x64", "macos-arm64"].map(|platform| {
            let (name, digest) = (format!("llama-b1-bin-{platform}.tar.gz"), format!("sha256:{}", digest(&archive)));
            json!({ "name": name, "size": archive.len(), "digest": digest, "browser_download_url": url })
        });
        let whole = ranges(archive.clone(), String::new(), &Arc::default());
        let breaking = answers(move |request| match request.header("range") {
            Some("bytes=0-") => raw(200, &archive[..100]).breaks(),
            _ => whole.clone(),
        });
        let network = std::mem::replace(&mut self.network, Model::script([]));
        self.network =
            network.serves("/release", raw(200, json!({ "assets": assets }).to_string())).serves(ARCHIVE, breaking);
        self
    }

    /// Joins the port of each server that starts to the scripted model.
    fn stand_in_for_servers(&self) {
        let (note, starts, is_over) = (self.scratch.home().join("started"), self.starts.clone(), self.is_over.clone());
        let target = self.model.origin().replace("http://", "");
        thread::spawn(move || {
            while !is_over.load(Relaxed) {
                if !eventually(|| note.exists() || is_over.load(Relaxed)) {
                    continue;
                }
                let Ok(start) = fs::read_to_string(&note) else { continue };
                fs::remove_file(&note).unwrap();
                let listener = TcpListener::bind(format!("127.0.0.1:{}", start.split_whitespace().last().unwrap()));
                starts.lock().unwrap().push(start);
                let target = target.clone();
                thread::spawn(move || forward(&listener.unwrap(), &target));
            }
        });
    }

    fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("PATH", self.scratch.root().join("bin").display().to_string()),
            ("HF_ENDPOINT", self.network.origin()),
            ("STEERLINE_LLAMA_RELEASE_URL", self.network.origin() + "/release"),
        ]
    }

    #[track_caller]
    fn run(&self) -> Ran {
        Running::start(self.scratch.steerline().envs(self.variables()).args(["--local", "-p", "hi"])).finish()
    }

    fn terminal(&self) -> Setup {
        self.variables()
            .into_iter()
            .fold(Terminal::setup().scratch(&self.scratch), |setup, (name, value)| setup.env(name, value))
    }

    /// Where each request for `path` began, but for those that only ask about it.
    fn offsets(&self, path: &str) -> Vec<usize> {
        let visits = self.network.visits().into_iter().filter(|visit| visit.path == path);
        visits.filter(|visit| visit.header("range") != Some("bytes=0-0")).map(|visit| range(&visit).0).collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
    }
}

fn weights(bytes: usize) -> Vec<u8> {
    (0..=250).cycle().take(bytes).collect()
}

fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn range(request: &Request) -> (usize, Option<usize>) {
    let (first, last) = request.header("range").unwrap().trim_start_matches("bytes=").split_once('-').unwrap();
    (first.parse().unwrap(), last.parse().ok())
}

/// Serves a file in ranges, with the headers that the hub gives.
fn ranges(file: Vec<u8>, etag: String, mishap: &Arc<Mutex<Option<Step>>>) -> Step {
    let mishap = mishap.clone();
    answers(move |request| {
        let (first, last) = range(request);
        mishap.lock().unwrap().take_if(|_| last.is_none()).unwrap_or_else(|| {
            let last = last.unwrap_or(file.len() - 1);
            raw(206, &file[first..=last])
                .header("content-range", &format!("bytes {first}-{last}/{}", file.len()))
                .header("x-linked-etag", &format!("\"{etag}\""))
        })
    })
}

fn forward(listener: &TcpListener, target: &str) {
    for near in listener.incoming().flatten() {
        let Ok(far) = TcpStream::connect(target) else { return };
        for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
            thread::spawn(move || (copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
        }
    }
}

#[test]
fn yes_fetches_the_server_and_the_weights_once() {
    let world = World::with_weights(1000).with_release(sha256);
    let mut term = world.terminal().spawn();
    term.wait_for("team/coder and llama.cpp's server").answer("y");
    term.wait_for("Downloading team/coder (1 MB)").wait_for_prompt().submit("hi").wait_for("Hello from here.");
    term.wait_for_prompt().quit();
    assert!(term.surviving_processes().is_empty());
    assert_eq!(world.offsets(ARCHIVE), [0, 100]);

    let start = world.starts.lock().unwrap()[0].clone();
    assert!(start.contains("coder-Q4_K_M.gguf") && start.contains("--ctx-size 32768 --host 127.0.0.1"), "{start}");
    let key = start.split(' ').next().unwrap();
    assert_eq!(world.model.request(0).header("authorization"), Some(&*format!("Bearer {key}")));

    let visits = world.network.visits().len();
    world.terminal().start().submit("hi").wait_for("Hello from here.");
    assert_eq!(world.network.visits().len(), visits);
}

#[test]
fn a_gguf_path_needs_no_network_and_its_server_dies_with_steerline() {
    let world = World::with_weights(1).with_server(SERVER);
    world.scratch.write("my model.gguf", "GGUF").config("[local]\nmodel = \"my model.gguf\"\ncontext_window = 9000");
    let mut term = world.terminal().args(["--local", "--max-cost", "1"]).start();
    term.submit("hi").wait_for("Hello from here.").signal(Signal::KILL).exit_code();
    assert!(eventually(|| term.surviving_processes().is_empty()));
    assert!(world.starts.lock().unwrap()[0].contains("--ctx-size 9000"));
    assert_eq!(world.network.connections(), 0);
}

#[test]
fn a_broken_download_goes_on_from_where_it_broke() {
    let world = World::with_weights(1000).with_server(SERVER);
    *world.mishap.lock().unwrap() = Some(raw(206, weights(600)).breaks());
    world.run().exits(0).prints("Hello from here.");
    assert_eq!(world.offsets(WEIGHTS), [0, 600]);
}

#[test]
fn esc_stops_a_download_and_the_next_run_goes_on_with_it() {
    let world = World::with_weights(1000).with_server(SERVER);
    *world.mishap.lock().unwrap() = Some(raw(206, weights(990)).hangs());
    let mut term = world.terminal().args(["--local"]).spawn();
    term.wait_for("(1 MB)").wait_until("a nearly full bar", |term| term.row().contains("99%"));
    world.run().exits(2).warns("another steerline is downloading it");
    assert_eq!(term.press(Key::Esc).wait_for("Cancelled").exit_code(), Some(130));
    world.network.wait_for_disconnects(1);

    world.run().exits(0);
    assert_eq!(world.offsets(WEIGHTS), [0, 990]);
}

#[test]
fn the_token_goes_to_the_hub_and_not_to_where_it_redirects() {
    let mut world = World::with_weights(1000).with_server(SERVER);
    let store = Model::script([])
        .serves("/signed", raw(307, "").header("location", "/blob"))
        .serves("/blob", ranges(weights(1000), "no checksum".into(), &Arc::default()));
    let moved = raw(302, "").header("location", &(store.origin() + "/signed"));
    let network = std::mem::replace(&mut world.network, Model::script([]));
    world.network = network.serves(WEIGHTS, moved.header("x-linked-etag", &sha256(&weights(1000))));
    world.scratch.write(world.scratch.home().join(".cache/huggingface/token"), "hf_saved\n");

    world.run().exits(0);
    assert!(world.network.visits().iter().all(|visit| visit.header("authorization") == Some("Bearer hf_saved")));
    assert!(store.visits().iter().all(|visit| visit.header("authorization").is_none()));
}

#[test]
fn weights_are_found_wherever_their_receipt_says() {
    let world = World::with_weights(1).with_server(SERVER);
    let (folder, file) = (world.scratch.data().join("local"), "hub/models--team--coder/snapshots/c0/coder.gguf");
    world.scratch.write(folder.join(file), "GGUF").write(folder.join("verified/team--coder--default"), file);
    world.run().exits(0);
    assert_eq!(world.network.connections(), 0);
}

#[test]
fn a_file_that_fails_its_checksum_is_deleted_and_never_run() {
    let world = World::new(b"tampered".to_vec(), b"original").with_server(SERVER);
    for _ in 0..2 {
        world.run().exits(2).warns("coder-Q4_K_M.gguf does not match its published checksum");
    }
    assert_eq!(world.offsets(WEIGHTS), [0, 0]);
    assert!(world.starts.lock().unwrap().is_empty());

    let world = World::with_weights(1).with_release(|_| sha256(b"another"));
    world.run().exits(2).warns(".tar.gz does not match its published checksum");
    assert_eq!(fs::read_dir(world.scratch.data().join("local")).unwrap().count(), 0);
}

#[test]
fn what_goes_wrong_is_named() {
    let world = World::with_weights(1).with_server("#!/bin/sh\necho 'failed to load model' >&2\nexit 1\n");
    world.run().exits(2).warns("llama-server did not start").warns("failed to load model");
    for (setting, words) in [
        ("missing.gguf", "neither a GGUF file that exists"),
        ("team/coder:Q2", "no GGUF file like Q2"),
        ("team/nobody", "Can't download team/nobody"),
    ] {
        world.scratch.config(format!("[local]\nmodel = \"{setting}\""));
        world.run().exits(2).warns(words);
    }
}

#[test]
fn esc_while_the_model_loads_ends_the_server() {
    let world = World::with_weights(1).with_server("#!/bin/sh\nexec sleep 300\n");
    let mut term = world.terminal().args(["--local"]).spawn();
    term.wait_for("Loading coder-Q4_K_M").press(Key::Esc).wait_for("Cancelled").exit_code();
    assert!(term.surviving_processes().is_empty());
}
