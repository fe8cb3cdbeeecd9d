//! These tests check what a sandboxed command can read and write.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::site::{HINT, on_site};
use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::turn::{assert_has, assert_lacks, turn};

#[test]
#[ignore = "needs a sandbox"]
fn it_writes_in_the_workspace_temp_folder_caches_and_listed_folders() {
    on_site(|site| {
        site.config("sandbox.writable = ['~/shared', 'not-there']").write(site.home().join("shared/x"), "");
        let [first, second] = site.runs([
            "touch a ~/.cache/b ~/shared/c /dev/shm/d && echo kept > $TMPDIR/e && echo quiet > /dev/null",
            "cat $TMPDIR/e > /dev/stderr",
        ]);
        assert_eq!([first, second], ["(no output)", "kept\n"]);
        assert!(site.exists("a") && site.exists("../home/shared/c"));
        assert_eq!(fs::read_dir(site.root().join("tmp")).unwrap().count(), 0);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_writable_folder_that_does_not_exist_is_named() {
    on_site(|site| {
        site.config("sandbox.writable = ['~/typo']");
        turn(&mut site.agent(), [runs("true")]).1.warns("sandbox.writable names ~/typo, which does not exist");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn it_changes_nothing_outside_them() {
    on_site(|site| {
        site.write("../sibling/file", "old");
        let before = site.path("../sibling/file").metadata().unwrap();
        let results = site.runs([
            "echo new > ../sibling/file",
            "rm ../sibling/file",
            "chmod 777 ../sibling/file",
            "touch ../sibling/file",
            "ln -s ../sibling link && echo new > link/file",
            "touch ~/new",
            "touch ../tmp/new",
            "chown $(id -u) ../sibling/file",
            r#"perl -e 'truncate "../sibling/file", 0 or die $!'"#,
            r#"perl -MFcntl -e 'sysopen F, "../sibling/file", O_RDONLY | O_TRUNC or die $!'"#,
            r#"perl -e 'open F, "../sibling/file"; chmod 0777, *F or die $!'"#,
        ]);
        results.iter().for_each(|result| assert_has(result, HINT));
        site.runs(["ln ../sibling/file hard && echo new > hard", "echo new > /proc/$PPID/root$PWD/../sibling/file"]);

        let after = site.path("../sibling/file").metadata().unwrap();
        assert_eq!(
            (site.read("../sibling/file"), after.mode(), after.mtime_nsec()),
            ("old".into(), before.mode(), before.mtime_nsec())
        );
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn in_read_only_mode_only_the_temp_folder_is_writable() {
    on_site(|site| {
        site.write("file", "old");
        let steps = ["echo new > file", "chmod 700 .", "cp file $TMPDIR && cat $TMPDIR/file"].map(runs);
        let ([written, changed, copied], _) = turn(site.agent().args(["--mode", "read-only"]), steps);
        assert_has(&written, "the mode is read-only");
        // Without mounts, it is the broker that refuses `chmod`, and it has advice of its own.
        assert_has(&changed, if site.has_mounts() { "Point caches and output at $TMPDIR" } else { HINT });
        assert_eq!(copied, "old");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn secrets_and_steerlines_own_data_are_out_of_reach() {
    on_site(|site| {
        for secret in [".ssh/id_test", ".aws/credentials", ".netrc", ".local/share/steerline/live/x"] {
            site.write(site.home().join(secret), "made-up secret");
        }
        site.config("# made-up secret").write(site.home().join("notes"), "made-up note");
        let [key, all] = site.runs(["cat ~/.ssh/id_test", "umount ~/.ssh; chmod 700 ~/.ssh; grep -r made-up ~"]);
        assert_has(&key, HINT);
        assert_has(&all, "made-up note");
        assert_lacks(&all, "made-up secret");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_protected_file_that_is_replaced_from_outside_stays_protected() {
    on_site(|site| {
        site.write(".git/config", "old");
        let (config, fresh) = (site.path(".git/config"), site.path("fresh"));
        let after_replacing = answers(move |_| {
            fs::rename(&fresh, &config).unwrap();
            runs("echo changed > .git/config")
        });
        turn(&mut site.agent(), [runs("printf replaced > fresh"), after_replacing]);
        assert_eq!(site.read(".git/config"), "replaced");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_protected_path_that_a_command_makes_is_set_aside() {
    on_site(|site| {
        site.write(".git/config", "").write("scripts/pre-push", "");
        site.shell("ln -s ../scripts .git/hooks");
        let roundabout = || runs("for f in .mcp.json .git/commondir; do echo {} > $f; done");
        let steps = [runs("mkdir .claude"), roundabout(), roundabout(), runs("rm .git/hooks; mkdir .git/hooks")];
        let ([plain, first, second, _], ran) = turn(&mut site.agent(), steps);

        assert_has(&plain, "Blocked");
        assert_has(&first, "set aside as .git/commondir.unapproved.");
        assert_has(&second, "set aside as .mcp.json.unapproved-2.");
        ran.warns(".mcp.json appeared during the command");
        assert!([".claude", ".mcp.json", ".git/commondir"].iter().all(|path| !site.exists(path)));
        assert!(site.path(".git/hooks").is_symlink());
        assert_eq!(site.read(".mcp.json.unapproved"), "{}\n");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn the_user_is_asked_once_about_each_protected_path_that_a_command_makes() {
    on_site(|site| {
        let model = Model::script([runs("mkdir .claude; f=.mcp.json; echo {} > $f"), says("ok")]);
        let mut term = site.terminal(&model).start();
        term.submit("go").wait_for("it makes the protected .claude").answer("y").wait_for("Put it back?");
        assert!(term.scratch.exists(".claude") && !term.scratch.exists(".mcp.json"));
        term.answer("y").wait_for_prompt();
        assert!(term.scratch.exists(".mcp.json") && !term.scratch.exists(".mcp.json.unapproved"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_new_repository_keeps_no_setting_that_could_run_a_program() {
    on_site(|site| {
        let plants = [
            ("git config core.fsmonitor x", ".git/config"),
            ("git config pager.fetch x", ".git/config"),
            ("(cd $PWD/.git/hooks && cat /dev/null > pre-commit)", ".git/hooks/pre-commit"),
        ];
        for (plant, path) in plants {
            let site = site.fresh();
            let [result] = site.runs([&format!("git init -q 2>/dev/null && {plant}")]);
            assert_eq!(result.matches("set aside").count(), 1, "{result}");
            assert!(site.exists(format!("{path}.unapproved")) && !site.exists(".git/hooks/pre-commit"), "{plant}");
            assert_lacks(&site.read(".git/config"), "= x");
        }
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_symlink_in_place_of_a_writable_folder_widens_nothing() {
    on_site(|site| {
        site.config("sandbox.writable = ['build']");
        let [_, result] = site.runs(["ln -s .. build", "touch ../outside"]);
        assert_has(&result, HINT);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn leaving_the_sandbox_asks_the_user() {
    on_site(|site| {
        let retry = calls("bash", json!({"command": "touch ../outside", "unsandboxed": true}));
        let model = Model::script([runs("touch ../outside"), retry, says("ok")]);
        let mut term = site.terminal(&model).start();
        term.submit("go").wait_for_question().wait_for("outside the sandbox");
        assert_has(model.request(1).last_result(), HINT);
        assert!(!term.scratch.exists("../outside"));
        term.answer("y").wait_for_prompt();
        assert!(term.scratch.exists("../outside"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn modes_and_times_can_be_changed_in_the_workspace() {
    on_site(|site| {
        let [result] = site
            .runs([r#"echo data > a && chmod 751 a && touch -d @1000 a && cp -a a b && ln -s a c && touch -h c \
        && tar cf t b && rm b && tar xf t && stat -c '%a %Y' b && perl -e 'truncate "a", 2' && cat a"#]);
        assert_eq!(result, "751 1000\nda");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_command_has_ptys_and_semaphores_of_its_own() {
    on_site(|site| {
        let script = "import multiprocessing, os; multiprocessing.Lock(); print(os.isatty(os.openpty()[1]))";
        assert_eq!(site.runs([&format!("/usr/bin/python3 -c '{script}'")]), ["True\n"]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_file_that_appears_in_the_home_folder_can_be_read() {
    on_site(|site| {
        let home = site.write(site.home().join(".netrc"), "made-up").home();
        let later = answers(move |_| {
            fs::write(home.join("later"), "new").unwrap();
            runs("cat ~/later")
        });
        assert_eq!(turn(&mut site.agent(), [runs("true"), later]).0[1], "new");
    });
}

#[test]
fn the_system_prompt_says_what_the_sandbox_allows() {
    let prompt_in = |mode: &str, config: &str| {
        let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
        scratch.config(config).run(&model, &["--mode", mode, "-p", "go"]).exits(0);
        model.request(0).system().to_owned()
    };
    assert_has(&prompt_in("auto", ""), "Each new host asks");
    assert_has(&prompt_in("read-only", "sandbox.network = true"), "write only in $TMPDIR");
    assert_lacks(&prompt_in("full", ""), "Sandboxed");
}
