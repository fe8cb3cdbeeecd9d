//! The socket: where it is, who may use it, and what a bad client gets.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use super::*;
use crate::support::model::*;
use crate::support::scratch::{DEADLINE, Running};
use crate::support::terminal::Signal;

const HELLO: &str = concat!(r#"{"steerline":""#, env!("CARGO_PKG_VERSION"), "\"}\n");
const ATTACH: &str = "{\"Attach\":{\"over_ssh\":true,\"is_piped\":false}}\n";

fn connect(terminal: &Terminal, bytes: impl AsRef<[u8]>) -> UnixStream {
    let mut stream = UnixStream::connect(socket_of(terminal)).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    // The session may close the connection before it has read it all.
    let _ = stream.write_all(bytes.as_ref());
    stream
}

fn last_reply(stream: UnixStream) -> String {
    BufReader::new(stream).lines().map_while(Result::ok).last().unwrap_or_default()
}

fn mode_of(path: impl AsRef<std::path::Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn it_is_private_even_if_its_folder_was_not_and_goes_with_the_session() {
    let (model, scratch) = (Model::script([]), std::sync::Arc::new(Scratch::new()));
    let folder = scratch.data().join("live");
    fs::create_dir_all(&folder).and_then(|()| fs::set_permissions(&folder, Permissions::from_mode(0o777))).unwrap();

    let mut term = live(Terminal::with(&model).scratch(&scratch));
    assert_eq!((mode_of(&folder), mode_of(socket_of(&term))), (0o700, 0o600));
    term.quit();
    assert_eq!(live_files(&scratch), [] as [PathBuf; 0]);
}

#[test]
fn a_folder_that_cannot_be_trusted_gets_no_socket_and_the_session_works_on() {
    let (model, scratch) = (Model::script([says("Fine.")]), std::sync::Arc::new(Scratch::new()));
    fs::create_dir_all(scratch.data()).unwrap();
    std::os::unix::fs::symlink(scratch.root().join("tmp"), scratch.data().join("live")).unwrap();

    let mut term = Terminal::with(&model).scratch(&scratch).start();
    term.wait_for("attach and send can't reach this session").exchange("hello").wait_for("Fine.");
    assert!(live_files(&scratch).iter().all(|file| file.extension().is_none_or(|extension| extension != "sock")));
}

#[test]
fn it_works_under_a_long_path_and_after_the_runtime_folder_is_removed() {
    let (model, scratch) = (Model::script([says("Got it.")]), std::sync::Arc::new(Scratch::new()));
    let (data, runtime) = (scratch.root().join("long ".repeat(40)), scratch.root().join("run"));
    fs::create_dir(&runtime).unwrap();
    let setup = || Terminal::setup().scratch(&scratch).env("XDG_DATA_HOME", &data);
    let _first = setup().model(&model).env("XDG_RUNTIME_DIR", &runtime).start();
    assert!(eventually(|| fs::read_dir(data.join("steerline/live")).is_ok_and(|files| files.count() == 2)));
    fs::remove_dir_all(&runtime).unwrap();

    Running::start(scratch.steerline().env("XDG_DATA_HOME", &data).args(["send", "hello"])).finish().exits(0);
    setup().args(["attach"]).spawn().wait_for("Got it.");
}

#[test]
fn what_a_killed_session_leaves_is_cleared_by_the_next_search_or_session() {
    let model = Model::script([]);
    let mut killed = live(Terminal::with(&model));
    killed.signal(Signal::KILL).exit_code();
    assert_eq!(live_files(&killed.scratch).len(), 2);
    killed.scratch.run_alone(&["send", "hello"]).exits(1).warns("no session is live");
    assert_eq!(live_files(&killed.scratch).len(), 0);

    let mut killed = live(Terminal::with(&model));
    let stale = socket_of(&killed);
    killed.signal(Signal::KILL).exit_code();
    let _next = live(Terminal::with(&model).scratch(&killed.scratch));
    assert!(eventually(|| !stale.exists()));
}

#[test]
fn another_version_garbage_and_an_oversized_frame_are_refused_and_harm_nothing() {
    let model = Model::script([says("Unharmed.")]);
    let mut term = live(Terminal::with(&model));
    let _silent = connect(&term, "");
    let refusals: [(Vec<u8>, &str); 5] = [
        ("{\"steerline\":\"99.0.0\",\"new\":true}\n".into(), "and this is 99.0.0"),
        ("GET / HTTP/1.1\r\n\r\n".into(), "not steerline's protocol"),
        (b"\xff\xfe\0\n".into(), "not steerline's protocol"),
        (format!("{HELLO}\"Exit\"\n").into(), "not steerline's protocol"),
        (vec![b'x'; 17 * 1024 * 1024], "at most 16 MiB"),
    ];
    for (bytes, reason) in refusals {
        let reply = last_reply(connect(&term, bytes));
        assert!(reply.starts_with("{\"Refusal\":") && reply.contains(reason), "{reply}");
    }
    term.exchange("hello").wait_for("Unharmed.").quit();
    assert!(!term.shows(TAKEN_OVER));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn another_user_is_refused_even_with_the_right_to_open_the_socket() {
    use rustix::process::{Uid, geteuid};

    assert!(geteuid().is_root(), "only root can act as another user");
    let model = Model::script([says("Unharmed.")]);
    let mut term = live(Terminal::with(&model));
    let socket = socket_of(&term);
    let stranger = std::thread::spawn(move || {
        // Only this thread becomes nobody, and to the file system it stays root.
        rustix::thread::set_thread_res_uid(Uid::ROOT, Uid::from_raw(65534), Uid::ROOT).unwrap();
        // SAFETY: the call takes a number and touches no memory.
        unsafe { libc::setfsuid(0) };
        UnixStream::connect(socket).unwrap()
    });
    let mut stream = stranger.join().unwrap();
    let _ = stream.write_all([HELLO, ATTACH].concat().as_bytes());

    assert!(last_reply(stream).contains("belongs to another user"));
    term.exchange("hello").wait_for("Unharmed.");
    assert!(!term.shows(TAKEN_OVER));
}

#[test]
fn a_client_that_never_reads_stalls_nothing_and_is_put_out_by_the_next() {
    let gate = Gate::new();
    let model = Model::script([flood().says("The end.").after(&gate)]).window(100_000_000);
    let mut first = live(Terminal::with(&model));
    first.submit("go");
    gate.reached();
    let mut deaf = connect(&first, [HELLO, ATTACH].concat());
    first.wait_for(TAKEN_OVER);
    gate.open();
    assert!(eventually(|| exported(&first.scratch).contains("The end.")));

    let mut second = attach(&first).spawn();
    second.wait_until("the end", |term| term.raw().contains("The end."));
    assert!(eventually(|| deaf.write_all(b"\"Exit\"\n").is_err()));
    second.exchange("/usage").quit();
}
