//! These tests check that the user can open a server that a background command runs.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::site::{PUBLIC, Site, on_site, on_site_with};
use crate::support::model::*;
use crate::support::scratch::eventually;
use crate::support::terminal::Terminal;

const LINE: &str = "http://localhost:";

/// Has the model start a server on all addresses, and waits until it listens.
fn serve(site: &Site, port: u16, mode: &str) -> Terminal {
    let command = format!(
        r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => {port}, Listen => 5) or die $!;
        open F, ">$ENV{{TMPDIR}}/up"; print {{ $s->accept }} "served" while 1'"#
    );
    let model = Model::script([
        calls("bash", json!({"command": command, "background": true})),
        runs("until [ -e $TMPDIR/up ]; do sleep 0.02; done"),
        says("Over."),
    ]);
    let mut term = site.terminal(&model).mode(mode).start();
    term.submit("go").wait_for("Over.");
    term
}

fn shown_port(term: &mut Terminal) -> u16 {
    let screen = term.wait_for(LINE).wait_for_prompt().screen();
    screen.split(LINE).nth(1).unwrap().split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn fetch(address: &str, port: u16) -> Option<String> {
    let mut text = String::new();
    TcpStream::connect((address, port)).ok()?.read_to_string(&mut text).ok().map(|_| text)
}

#[test]
#[ignore = "needs a sandbox"]
fn a_server_is_open_at_the_same_port_of_the_loopback_until_it_ends() {
    on_site(|site| {
        let port = free_port();
        let mut term = serve(&site, port, "auto");
        assert_eq!(shown_port(&mut term), port);
        assert_eq!(fetch("127.0.0.1", port).unwrap(), "served");
        // Without mounts the server is tied to the loopback device, which carries all traffic within one machine.
        assert_eq!(fetch(PUBLIC, port).is_none(), site.has_mounts());
        term.submit("/stop t1");
        assert!(eventually(|| TcpStream::connect(("127.0.0.1", port)).is_err()));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_port_that_is_taken_or_named_or_a_models_is_mapped_to_another() {
    on_site_with("", |site| {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let [named, models] = [free_port(), free_port()];
        for port in [taken.local_addr().unwrap().port(), named, models] {
            let site = site.fresh();
            site.config(format!("permissions.allow = ['net(localhost:{named})']\nproviders.own = {{ api = 'chat', base_url = 'http://localhost:{models}/v1' }}"));
            let mut term = serve(&site, port, "auto");
            let mapped = shown_port(&mut term);
            assert_ne!(mapped, port);
            assert_eq!(fetch("127.0.0.1", mapped).unwrap(), "served");
        }
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn the_model_reads_its_own_server_unasked_but_only_while_that_runs() {
    on_site(|site| {
        let port = free_port();
        let command = format!(
            r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => {port}, Listen => 5, ReuseAddr => 1);
            while ($c = $s->accept) {{ 1 until <$c> =~ /^\r$/; print $c "HTTP/1.0 200 OK\r\n\r\nserved"; close $c }}'"#
        );
        let read = || calls("read", json!({"path": format!("http://localhost:{port}/")}));
        let start = calls("bash", json!({"command": command, "background": true}));
        let model = Model::script([start, says("Started."), read(), says("Read."), read()]);
        let mut term = site.terminal(&model).start();
        shown_port(term.submit("go").wait_for("Started."));
        term.submit("look");
        if !site.has_mounts() {
            term.answer("y");
        }
        assert!(model.request(3).last_result().contains("served"));
        if site.has_mounts() {
            term.wait_for("Read.").wait_for_prompt().exchange("/stop t1");
            assert!(eventually(|| TcpStream::connect(("127.0.0.1", port)).is_err()));
            term.submit("again").wait_for("Connect to localhost");
        }
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn no_server_is_opened_in_read_only_mode() {
    on_site_with("", |site| {
        let [closed, open] = [free_port(), free_port()];
        let term = serve(&site, closed, "read-only");
        // The later server is open by now, so the earlier one would be too.
        shown_port(&mut serve(&site.fresh(), open, "auto"));
        assert!(fetch("127.0.0.1", closed).is_none() && !term.shows(LINE));
    });
}

#[test]
#[ignore = "needs a sandbox and root"]
fn another_user_is_not_served() {
    on_site_with("", |site| {
        let mut term = serve(&site, free_port(), "auto");
        let script = format!("cat < /dev/tcp/127.0.0.1/{}", shown_port(&mut term));
        let fetch_as =
            |user| site.program("/bin/bash").current_dir("/").args(["-c", &script]).uid(user).output().unwrap().stdout;
        assert_eq!([fetch_as(0), fetch_as(65534)], [&b"served"[..], b""]);
    });
}
