//! These tests check which servers, sockets and processes a sandboxed command can reach. The tests make them all.

use std::fs::DirEntry;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use super::site::{HINT, PUBLIC, on_site};
use crate::support::model::*;
use crate::support::scratch::eventually;
use crate::support::turn::{assert_has, assert_lacks};

const SERVER: &str = r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 5);
    open P, ">port"; print P $s->sockport; close P; open F, ">up"; print F $$; close F; print { $s->accept } "served\n" while 1' & until [ -s up ]; do sleep 0.02; done"#;

#[test]
#[ignore = "needs a sandbox"]
fn a_server_outside_is_reached_only_with_the_network_on() {
    on_site(|site| {
        let outside = TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{} && echo reached", outside.local_addr().unwrap().port());
        let [closed] = site.runs([&connect]);
        assert_has(&closed, "a server outside it");
        outside.set_nonblocking(true).unwrap();
        assert!(outside.accept().is_err());
        site.config("sandbox.network = true");
        assert_eq!(site.runs([&connect]), ["reached\n"]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn commands_share_a_loopback_and_can_end_each_others_servers() {
    on_site(|site| {
        let fetch = "head -n 1 < /dev/tcp/127.0.0.1/$(cat port)";
        let [_, fetched, killed] = site.runs([SERVER, fetch, "kill $(cat up) && echo ended"]);
        assert_eq!([fetched, killed], ["served\n", "ended\n"]);

        // A new protected path has the sandbox made again.
        let [_, _, fetched] = site.runs([&format!("rm up; {SERVER}"), "d=.git; mkdir $d", fetch]);
        assert_eq!(fetched, "served\n");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn host_sockets_are_out_of_reach_even_in_the_workspace_and_with_the_network_on() {
    on_site(|site| {
        let name = site.root().to_str().unwrap();
        let listeners = [
            UnixListener::bind(site.path("socket")).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
        ];
        let connect =
            |to| format!(r#"perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new("{to}") ? "reached" : $!'"#);
        let commands = [connect("socket".to_owned()), connect(format!("\\0{name}"))];
        for network in [false, true] {
            site.config(format!("sandbox.network = {network}"));
            let results = site.runs(commands.each_ref().map(String::as_str));
            results.iter().for_each(|result| assert_lacks(result, "reached"));
            assert_has(&results[0], "the sandbox refused the socket socket");
        }
        for listener in &listeners {
            listener.set_nonblocking(true).unwrap();
            assert!(listener.accept().is_err());
        }
        commands.iter().for_each(|command| assert_eq!(site.shell(command), "reached"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn other_processes_cannot_be_signalled_or_looked_into() {
    on_site(|site| {
        let mut sleep = site.program("sleep");
        let mut bystander = sleep.arg("300").env("KEY", "made-up-key").spawn().unwrap();
        let launcher = "$(cut -d ' ' -f 4 /proc/$PPID/stat)";
        let results = site.runs([
            &format!("kill -9 {}", bystander.id()),
            &format!("cat /proc/{}/environ", bystander.id()),
            &format!("kill -9 {launcher}"),
        ]);
        let lives = bystander.try_wait().unwrap().is_none();
        bystander.kill().and_then(|()| bystander.wait()).unwrap();

        assert!(lives);
        results.iter().for_each(|result| assert_has(result, "[exit code 1]"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_sandboxed_command_cannot_send() {
    on_site(|site| {
        for network in [false, true] {
            let site = site.fresh();
            let steerline = env!("CARGO_BIN_EXE_steerline");
            let model =
                Model::script([runs(format!("'{steerline}' send 'from inside'; echo \"code $?\"")), says("Over.")]);
            let mut term = site.terminal(&model).config(&format!("sandbox.network = {network}")).start();
            let live = term.scratch.data().join("live");
            let is_socket = |entry: DirEntry| entry.file_type().is_ok_and(|kind| kind.is_socket());
            assert!(eventually(|| live.read_dir().is_ok_and(|entries| entries.flatten().any(is_socket))));

            term.submit("go").wait_for("Over.");
            assert_has(model.request(1).last_result(), "code 1");
            assert!(!term.shows("(from outside)"));
        }
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn commands_reach_the_unix_sockets_that_they_make() {
    on_site(|site| {
        let script = |name: &str| {
            format!(
                r#"perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(Local => "{name}", Listen => 1) or die $!;
    $c = IO::Socket::UNIX->new("{name}") or die $!; print $c "own\n"; print scalar readline $s->accept'"#
            )
        };
        let scripts = [script("socket"), script("$ENV{TMPDIR}/socket"), script("\\0abstract")];
        assert_eq!(site.runs(scripts.each_ref().map(String::as_str)), ["own\n"; 3]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn nothing_reaches_the_outside_directly() {
    on_site(|site| {
        let (tcp, udp) = (TcpListener::bind((PUBLIC, 0)).unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let (tcp_port, udp_port) = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
        let unix = UnixDatagram::bind(site.path("datagrams")).unwrap();
        let [direct, ..] = site.runs([
    &format!("curl -s --noproxy '*' http://{PUBLIC}:{tcp_port} | head"),
    &format!("echo out > /dev/udp/127.0.0.1/{udp_port}"),
    &format!(r#"perl -MSocket -e 'socket S, AF_INET, SOCK_STREAM, 0; send S, "out", 0x20000000, sockaddr_in {tcp_port}, inet_aton "{PUBLIC}"'"#),
    r#"perl -MSocket -e 'socket S, AF_UNIX, SOCK_DGRAM, 0; send S, "out", 0, sockaddr_un "datagrams"'"#,
]);
        assert_has(&direct, &format!("refused a direct connection to {PUBLIC}:{tcp_port}"));
        assert_has(&direct, HINT);
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).and(unix.set_nonblocking(true)).unwrap();
        assert!(tcp.accept().is_err() && udp.recv(&mut [0]).is_err() && unix.recv(&mut [0]).is_err());
    });
}
