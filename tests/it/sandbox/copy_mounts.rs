//! With mounts, an isolated task sees its copy at the workspace's own path, and has a loopback of its own.

use serde_json::json;

use super::site::on_site;
use super::work::REPOSITORY;
use crate::support::model::*;
use crate::support::scratch::{Endpoint, Running};
use crate::support::turn::{assert_has, assert_lacks};

/// An editable install is a file in `site-packages` that names the source's absolute path.
const INSTALL: &str = "printf '.venv\\nnode_modules\\n' > .gitignore; mkdir -p src node_modules/dep
    echo \"NAME = 'original'\" > src/shop.py; echo installed > node_modules/dep/index.js; git add .; git commit -qm shop
    python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo $OLDPWD/src > shop.pth";
const CHECK: &str = ".venv/bin/python -B -c 'import shop; print(shop.NAME)'; cat node_modules/dep/* hooked";

#[test]
#[ignore = "needs a sandbox"]
fn tests_run_at_once_on_the_tasks_own_code_and_installs_stay_private() {
    on_site(|site| {
        for mode in ["auto", "full"] {
            let site = site.fresh();
            site.shell(&format!("{REPOSITORY}\n{INSTALL}"));
            let hook = json!({"type": "command", "command": "pwd > $CLAUDE_PROJECT_DIR/hooked"});
            let settings = json!({"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [hook]}]}});
            site.write(site.home().join(".claude/settings.json"), settings.to_string());
            let project = site.project().display().to_string();
            let model = Model::script([
                runs(format!(
                    "echo \"NAME = 'changed'\" > {project}/src/shop.py; echo patched > node_modules/dep/index.js"
                )),
                calls("write", json!({"path": "node_modules/dep/more.js", "content": "written\n"})),
                runs(CHECK),
                calls("grep", json!({"pattern": "patched", "path": "node_modules"})),
                says("done"),
                runs(CHECK),
                says("again"),
            ]);
            let script = |args: &[&str], input: &str| {
                Running::start(site.agent().args(model.flags()).args(["--mode", mode]).args(args)).send(input).finish()
            };
            let expected = format!("changed\npatched\nwritten\n{project}");

            script(&[], "/bg --isolated work").exits(0).prints("t1 completed: done");
            assert_has(model.request(0).system(), "you can empty one, but not remove");
            assert_has(model.request(3).last_result(), &expected);
            assert_eq!(model.request(4).last_result().split(':').next(), Some("node_modules/dep/index.js"));
            assert_eq!(site.shell("git status --short; cat node_modules/dep/*"), "installed\n");

            script(&["-c"], "/tell t1 check again\n/keep t1").exits(0).prints("Left out: node_modules");
            assert_has(model.last_request().last_result(), &expected);
            assert_eq!(site.shell("cat src/shop.py node_modules/dep/*"), "NAME = 'changed'\ninstalled\n");
        }
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn two_copies_can_serve_on_one_port() {
    on_site(|site| {
        let serve = |port: &str| {
            let listen = format!("IO::Socket::INET->new(LocalAddr => '127.0.0.1', LocalPort => {port}, Listen => 1)");
            let server =
                format!("perl -MIO::Socket::INET -le \"\\$s = {listen}; \\$| = 1; print \\$s->sockport; sleep\"");
            runs(format!("{server} > port & until grep -s . port; do sleep 0.02; kill -0 $! || exit; done"))
        };
        let gate = Gate::new();
        let model = Model::script([serve("0"), says("first").after(&gate)]);
        let mut term = site.terminal(&model).start();
        term.exchange("/bg --isolated one");
        gate.reached();

        let port = model.request(1).last_result().lines().next().unwrap().to_owned();
        model.then([serve(&port.parse::<u16>().unwrap().to_string()), says("second")]);
        term.exchange("/bg --isolated two").wait_for("completed: second");
        assert_eq!(model.request(3).last_result().lines().next(), Some(&*port));
        gate.open();
        term.wait_for("t1 completed: first").wait_for("t2 stopped");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn the_projects_rules_hold_in_the_copy() {
    on_site(|site| {
        let denied = site.path("denied.txt");
        site.config(format!("[permissions]\ndeny = ['read({})']\n[sandbox]\nhidden = ['keys']\n", denied.display()));
        site.write("denied.txt", "plum").write("keys/one", "plum");
        let logs = format!("cat keys/one; ls {}/sessions", site.data().display());
        let model = Model::script([calls("read", json!({"path": "denied.txt"})).runs(logs), says("done")]);
        site.script(&model, &[], "/bg --isolated work").exits(0).prints("t1 completed");
        let results = model.request(1).results().join("\n");
        assert_has(&results, "Denied");
        assert_has(&results, "cannot access");
        assert_lacks(&results, "plum");
    });
}
