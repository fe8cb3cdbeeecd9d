//! These tests check which servers, sockets and processes a sandboxed command can reach. The tests make them all.

use std::fs::DirEntry;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::harness::{Test, named};
use crate::site::{HINT, Site};
use crate::support::model::*;
use crate::support::scratch::eventually;
use crate::support::terminal::Terminal;
use crate::support::turn::assert_has;

pub const TESTS: &[Test] = &[
    Test::for_each_user(named!(a_server_outside_is_reached_only_with_the_network_on)),
    Test::for_each_user(named!(commands_share_a_loopback_and_can_end_each_others_servers)).needs(&["perl"]),
    Test::for_each_user(named!(host_sockets_are_out_of_reach_even_in_the_workspace_and_with_the_network_on))
        .needs(&["perl"]),
    Test::for_each_user(named!(other_processes_cannot_be_signalled_or_looked_into)),
    Test::once(named!(a_sandboxed_command_cannot_send)),
];

const SERVER: &str = r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8123", Listen => 5);
    open F, ">up"; print F $$; close F; print { $s->accept } "served\n" while 1' & until [ -s up ]; do sleep 0.02; done"#;

fn a_server_outside_is_reached_only_with_the_network_on(site: Site) {
    let outside = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{} && echo reached", outside.local_addr().unwrap().port());
    let [closed] = site.runs([&connect]);
    assert_has(&closed, "it has no network");
    site.config("sandbox.network = true");
    assert_eq!(site.runs([&connect]), ["reached\n"]);
}

fn commands_share_a_loopback_and_can_end_each_others_servers(site: Site) {
    let fetch = "head -n 1 < /dev/tcp/127.0.0.1/8123";
    let [_, fetched, killed] = site.runs([SERVER, fetch, "kill $(cat up) && echo ended"]);
    assert_eq!([fetched, killed], ["served\n", "ended\n"]);

    // A new protected path has the sandbox made again.
    let [_, _, fetched] = site.runs([&format!("rm up; {SERVER}"), "mkdir .git", fetch]);
    assert_eq!(fetched, "served\n");
}

fn host_sockets_are_out_of_reach_even_in_the_workspace_and_with_the_network_on(site: Site) {
    site.config("sandbox.network = true");
    let name = site.root().to_str().unwrap();
    let _listeners = [
        UnixListener::bind(site.path("socket")).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
    ];
    let connect = |to| format!(r#"perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new("{to}") ? "reached" : $!'"#);
    let commands = [connect("socket".to_owned()), connect(format!("\\0{name}"))];
    for (command, result) in commands.iter().zip(site.runs(commands.each_ref().map(String::as_str))) {
        assert_eq!(site.shell(command), "reached");
        assert_ne!(result, "reached");
    }
}

fn other_processes_cannot_be_signalled_or_looked_into(site: Site) {
    site.hand_over();
    let mut sleep = site.program("sleep");
    let mut bystander = site.user.apply(sleep.arg("300").env("KEY", "made-up-key")).spawn().unwrap();
    let launcher = "$(cut -d ' ' -f 4 /proc/$PPID/stat)";
    let results = site.runs([
        &format!("kill -9 {}", bystander.id()),
        &format!("cat /proc/{}/environ", bystander.id()),
        &format!("kill -9 {launcher}"),
    ]);
    let lives = bystander.try_wait().unwrap().is_none();
    bystander.kill().and_then(|()| bystander.wait()).unwrap();

    assert!(lives);
    results.iter().for_each(|result| assert_has(result, HINT));
}

fn a_sandboxed_command_cannot_send() {
    for network in [false, true] {
        let steerline = env!("CARGO_BIN_EXE_steerline");
        let model = Model::script([runs(format!("'{steerline}' send 'from inside'; echo \"code $?\"")), says("Over.")]);
        let mut term = Terminal::with(&model).mode("auto").config(&format!("sandbox.network = {network}")).start();
        let live = term.scratch.data().join("live");
        let is_socket = |entry: DirEntry| entry.file_type().is_ok_and(|kind| kind.is_socket());
        assert!(eventually(|| live.read_dir().is_ok_and(|entries| entries.flatten().any(is_socket))));

        term.submit("go").wait_for("Over.");
        assert_has(model.request(1).last_result(), "code 1");
        assert!(!term.shows("(from outside)"));
    }
}
