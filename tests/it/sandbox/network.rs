//! These tests check the proxy, and the questions and rules about hosts.

use serde_json::json;

use super::site::{PRIVATE, PUBLIC, on_site};
use super::web::WebServer;
use crate::support::model::*;
use crate::support::scratch::eventually;
use crate::support::terminal::Key;
use crate::support::turn::{assert_has, assert_lacks, turn};

#[test]
#[ignore = "needs a sandbox"]
fn a_new_host_asks_while_the_command_waits_and_a_yes_lasts() {
    on_site(|site| {
        let web = WebServer::start(PUBLIC);
        let fetch = |host| runs(format!("curl -s http://{host}:{}/", web.port));
        let model =
            Model::script([fetch("one.test"), fetch("one.test"), fetch("two.test"), fetch("two.test"), says("Over.")]);
        let mut term = site.terminal(&model).start();
        term.submit("go").wait_for_question();
        assert_eq!(web.requests(), [""; 0]);
        term.answer("y").wait_for("net(two.test").answer("a").wait_for("Over.");
        assert_eq!(model.last_request().results(), ["served"; 4]);

        let ([first, second], _) = turn(&mut site.agent(), [fetch("one.test"), fetch("two.test")]);
        assert_has(&first, "nobody can be asked");
        assert_eq!(second, "served");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_no_asks_once_and_is_told_to_the_model_whatever_the_output() {
    on_site(|site| {
        let web = WebServer::start(PUBLIC);
        let model = Model::script([
            runs(format!("for try in 1 2; do curl -sp http://one.test:{}/ | head; done", web.port)),
            says("Over."),
        ]);
        site.terminal(&model).start().submit("go").answer("n").wait_for("Over.");
        assert_has(
            model.request(1).last_result(),
            &format!("the connection to one.test:{} was refused. The user refused", web.port),
        );
        assert_eq!(web.requests(), [""; 0]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_question_closes_when_its_command_ends_or_is_interrupted() {
    on_site(|site| {
        let web = WebServer::start(PUBLIC);
        let fetch = format!("curl -s http://one.test:{}/", web.port);
        let gives_up = runs(format!("{fetch} & until [ -e stop ]; do sleep 0.02; done; kill $!"));
        let model = Model::script([gives_up, says("Over."), runs(fetch)]);
        let mut term = site.terminal(&model).start();
        term.submit("go").wait_for_question();
        site.write("stop", "");
        term.wait_for("Over.").wait_for_prompt();
        term.submit("again").wait_for_question().press(Key::Esc).wait_for("Interrupted (Esc)");
        assert_eq!((web.requests(), term.surviving_processes()), (vec![], vec![]));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn rules_and_the_flag_decide_in_a_script() {
    on_site(|site| {
        let web = WebServer::start(PUBLIC);
        let port = web.port;
        site.config(format!("permissions.deny = ['net(two.test:{port})']")).write("big", "x".repeat(3_000_000));
        let steps = [
            format!("curl -sp http://one.test:{port}/"),
            format!("curl -s -H 'Expect:' --data-binary @big http://one.test:{port}/ | wc -c"),
            format!("curl -s http://one.test:{port}/ http://TWO.test.:{port}/"),
        ];
        let ([tunnelled, uploaded, denied], _) =
            turn(site.agent().args(["--net", &format!("*.test:{port}")]), steps.map(runs));
        assert_eq!([tunnelled, uploaded], ["served", "3000006\n"]);
        assert_has(&denied, &format!("rule `net(two.test:{port})` forbids"));
        assert_eq!(web.requests().len(), 3);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_name_that_leads_to_a_private_address_needs_a_rule_for_the_address() {
    on_site(|site| {
        let web = WebServer::start(PRIVATE);
        let (name, address) = (format!("inner.test:{}", web.port), format!("{PRIVATE}:{}", web.port));
        let fetch = || [runs(format!("curl -s http://{name}/"))];
        let ([refused], _) = turn(site.agent().args(["--net", "*", "--net", &name]), fetch());
        assert_has(&refused, &format!("{name} at {address} was refused"));
        assert_eq!(web.requests(), [""; 0]);
        assert_eq!(turn(site.agent().args(["--net", &name, "--net", &address]), fetch()).0, ["served"]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn the_users_proxy_gets_allowed_hosts_even_if_their_names_do_not_resolve_here() {
    on_site(|site| {
        let upstream = WebServer::start("127.0.0.1");
        let proxy = format!("http://user:made-up@127.0.0.1:{}", upstream.port);
        let mut agent = site.agent();
        agent
            .envs([("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", "127.0.0.1")])
            .args(["--net", "far.test"]);
        let smuggled = r"GET http://far.test/c HTTP/1.1\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n";
        let steps = [
            runs("curl -s http://far.test/a"),
            runs("curl -sp http://far.test:443/b"),
            runs("curl -s http://other.test/; env"),
            runs(format!("exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{smuggled}' >&3; cat <&3")),
        ];
        let ([plain, tunnelled, refused, _], _) = turn(&mut agent, steps);
        assert_eq!([plain, tunnelled], ["served"; 2]);
        assert_lacks(&refused, "user:");

        let requests = upstream.requests();
        let targets: Vec<_> = requests.iter().map(|head| head.split(" http/").next().unwrap()).collect();
        assert_eq!(targets, ["get http://far.test/a", "connect far.test:443", "get /b", "get http://far.test/c"]);
        requests[..2].iter().for_each(|head| assert_has(head, "proxy-authorization: basic"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_rule_opens_one_port_of_the_host() {
    on_site(|site| {
        let [opened, closed] = ["127.0.0.1"; 2].map(WebServer::start);
        site.config(format!("permissions.allow = ['net(localhost:{})']", opened.port));
        let fetches = [&opened, &closed].map(|web| format!("curl -s http://localhost:{}/", web.port));
        let [served, refused] = site.runs(fetches.each_ref().map(String::as_str));
        assert_eq!(served, "served");
        assert_has(&refused, &format!("net(localhost:{})", closed.port));
        assert_eq!(closed.requests(), [""; 0]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_background_command_is_refused_a_new_host_and_its_output_says_so() {
    on_site(|site| {
        let command = "until [ -e go ]; do sleep 0.02; done; curl -s http://one.test/ > /dev/null; touch done";
        let model = Model::script([
            calls("bash", json!({"command": command, "background": true})),
            runs("touch go"),
            calls("task", json!({"action": "wait", "id": "t1"})),
            says("Over."),
        ]);
        let mut term = site.terminal(&model).start();
        term.submit("go").wait_for("Over.");
        assert!(eventually(|| site.exists("done")));
        assert_has(
            model.request(3).last_result(),
            "the connection to one.test was refused. A command in the background",
        );
    });
}

#[test]
#[ignore = "needs a sandbox, git, pip, npm, cargo and java"]
fn the_usual_clients_use_the_proxy_unchanged() {
    on_site(|site| {
        let web = WebServer::start(PUBLIC);
        let url = format!("http://one.test:{}", web.port);
        let open = format!("new java.net.URL(\"{url}/java\").openStream();");
        site.write(
            "Get.java",
            format!("class Get {{ public static void main(String[] a) throws Exception {{ {open} }} }}"),
        );
        site.write("Cargo.toml", "[package]\nname = 'a'\n[dependencies]\nb = { version = '1', registry = 'own' }")
            .write("src/lib.rs", "")
            .write(site.home().join(".npmrc"), format!("registry={url}/npm/\n//one.test/:_authToken=plum\n"));
        let clients = [
            ("git", format!("git ls-remote {url}/git")),
            ("pip", format!("pip download --retries 0 --trusted-host one.test -i {url}/pip b")),
            ("npm", "cat $npm_config_userconfig; npm view b".into()),
            ("cargo", format!("CARGO_REGISTRIES_OWN_INDEX=sparse+{url}/cargo/ cargo fetch")),
            ("java", "java Get.java".into()),
        ];
        let toolchains =
            std::env::var_os("RUSTUP_HOME").map_or(std::env::home_dir().unwrap().join(".rustup"), Into::into);
        let mut agent = site.agent();
        agent.env("RUSTUP_HOME", toolchains).args(["--net", &url["http://".len()..]]);
        let (results, _) = turn(&mut agent, clients.each_ref().map(|(_, command)| runs(command)));
        for ((name, _), result) in clients.iter().zip(results) {
            assert!(web.requests().iter().any(|head| head.starts_with(&format!("get /{name}"))), "{name}: {result}");
            assert!(!result.contains("plum"), "{result}");
        }
    });
}
