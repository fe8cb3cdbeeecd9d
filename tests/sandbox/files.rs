//! These tests check what a sandboxed command can read and write.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::harness::{Test, named};
use crate::site::{HINT, Site};
use crate::support::model::*;
use crate::support::terminal::Terminal;
use crate::support::turn::{assert_has, assert_lacks, turn};

pub const TESTS: &[Test] = &[
    Test::for_each_user(named!(it_writes_in_the_workspace_temp_folder_caches_and_listed_folders)),
    Test::for_each_user(named!(a_writable_folder_that_does_not_exist_is_named)),
    Test::for_each_user(named!(it_changes_nothing_outside_them)),
    Test::for_each_user(named!(in_read_only_mode_only_the_temp_folder_is_writable)),
    Test::for_each_user(named!(secrets_and_steerlines_own_data_are_out_of_reach)),
    Test::for_each_user(named!(what_would_run_later_cannot_be_changed_moved_or_replaced)),
    Test::for_each_user(named!(a_protected_file_that_is_replaced_from_outside_stays_protected)),
    Test::for_each_user(named!(a_protected_path_that_a_command_makes_is_set_aside)),
    Test::once(named!(the_user_is_asked_once_about_each_protected_path_that_a_command_makes)),
    Test::for_each_user(named!(a_new_repository_keeps_no_setting_that_could_run_a_program)).needs(&["git"]),
    Test::for_each_user(named!(a_symlink_in_place_of_a_writable_folder_widens_nothing)),
    Test::for_each_user(named!(with_the_home_folder_as_workspace_settings_and_secrets_still_hold)),
    Test::once(named!(leaving_the_sandbox_asks_the_user)),
];

fn it_writes_in_the_workspace_temp_folder_caches_and_listed_folders(site: Site) {
    site.config("sandbox.writable = ['~/shared', 'not-there']").write(site.home().join("shared/x"), "");
    let [first, second] = site.runs([
        "touch a ~/.cache/b ~/shared/c /dev/shm/d && echo kept > $TMPDIR/e && echo quiet > /dev/null",
        "cat $TMPDIR/e > /dev/stderr",
    ]);
    assert_eq!([first, second], ["(no output)", "kept\n"]);
    assert!(site.exists("a") && site.exists("../home/shared/c"));
    assert_eq!(fs::read_dir(site.root().join("tmp")).unwrap().count(), 0);
}

fn a_writable_folder_that_does_not_exist_is_named(site: Site) {
    site.config("sandbox.writable = ['~/typo']");
    turn(&mut site.agent(), [runs("true")]).1.warns("sandbox.writable names ~/typo, which does not exist");
}

fn it_changes_nothing_outside_them(site: Site) {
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
    ]);
    results.iter().for_each(|result| assert_has(result, HINT));
    site.runs(["ln ../sibling/file hard && echo new > hard", "echo new > /proc/$PPID/root$PWD/../sibling/file"]);

    let after = site.path("../sibling/file").metadata().unwrap();
    assert_eq!(
        (site.read("../sibling/file"), after.mode(), after.mtime_nsec()),
        ("old".into(), before.mode(), before.mtime_nsec())
    );
}

fn in_read_only_mode_only_the_temp_folder_is_writable(site: Site) {
    site.write("file", "old");
    let steps = ["echo new > file", "chmod 700 .", "cp file $TMPDIR && cat $TMPDIR/file"].map(runs);
    let ([written, changed, copied], _) = turn(site.agent().args(["--mode", "read-only"]), steps);
    assert_has(&written, "the mode is read-only");
    assert_has(&changed, "Read-only file system");
    assert_eq!(copied, "old");
}

fn secrets_and_steerlines_own_data_are_out_of_reach(site: Site) {
    for secret in [".ssh/id_test", ".aws/credentials", ".netrc", ".local/share/steerline/live/x"] {
        site.write(site.home().join(secret), "made-up secret");
    }
    site.config("# made-up secret").write(site.home().join("notes"), "made-up note");
    let [key, all] = site.runs(["cat ~/.ssh/id_test", "umount ~/.ssh; chmod 700 ~/.ssh; grep -r made-up ~"]);
    assert_has(&key, HINT);
    assert_has(&all, "made-up note");
    assert_lacks(&all, "made-up secret");
}

fn what_would_run_later_cannot_be_changed_moved_or_replaced(site: Site) {
    let files = [
        ".git/config",
        ".git/modules/lib/a/config",
        ".git/hooks/pre-push",
        ".steerline/notes",
        ".claude/notes",
        ".mcp.json",
    ];
    files.iter().for_each(|file| _ = site.write(file, "{}"));
    site.write("attempts", format!("for f in {}; do echo new > $f; rm -f $f; done", files.join(" ")));
    site.runs([
        ". ./attempts",
        "touch .git/hooks/pre-commit",
        "mv .git old; mv .claude old2; mv .git/modules .git/m; touch ran",
    ]);

    files.iter().for_each(|file| assert_eq!(site.read(file), "{}", "{file}"));
    assert!(site.exists("ran") && !site.exists(".git/hooks/pre-commit"));
}

fn a_protected_file_that_is_replaced_from_outside_stays_protected(site: Site) {
    site.write(".git/config", "old");
    let (config, fresh) = (site.path(".git/config"), site.path("fresh"));
    let after_replacing = answers(move |_| {
        fs::rename(&fresh, &config).unwrap();
        runs("echo changed > .git/config")
    });
    turn(&mut site.agent(), [runs("printf replaced > fresh"), after_replacing]);
    assert_eq!(site.read(".git/config"), "replaced");
}

fn a_protected_path_that_a_command_makes_is_set_aside(site: Site) {
    site.write(".git/config", "").write("scripts/pre-push", "");
    site.shell("ln -s ../scripts .git/hooks");
    let roundabout = || runs("for f in .mcp.json .git/commondir; do echo {} > $f; done");
    let steps = [runs("mkdir .claude"), roundabout(), roundabout(), runs("rm .git/hooks; mkdir .git/hooks")];
    let ([plain, first, second, _], ran) = turn(&mut site.agent(), steps);

    assert_has(&plain, "Blocked");
    assert_has(&first, "set aside as .git/commondir.unapproved.");
    assert_has(&second, "set aside as .mcp.json.unapproved-2.");
    ran.warns(".mcp.json appeared during the command");
    assert!([".claude", ".mcp.json", ".git/commondir", ".git/hooks"].iter().all(|path| !site.exists(path)));
    assert_eq!(site.read(".mcp.json.unapproved"), "{}\n");
}

fn the_user_is_asked_once_about_each_protected_path_that_a_command_makes() {
    let model = Model::script([runs("mkdir .claude; f=.mcp.json; echo {} > $f"), says("ok")]);
    let mut term = Terminal::with(&model).mode("auto").size(200, 24).start();
    term.submit("go").wait_for("it makes the protected .claude").answer("y").wait_for("Put it back?");
    assert!(term.scratch.exists(".claude") && !term.scratch.exists(".mcp.json"));
    term.answer("y").wait_for_prompt();
    assert!(term.scratch.exists(".mcp.json") && !term.scratch.exists(".mcp.json.unapproved"));
}

fn a_new_repository_keeps_no_setting_that_could_run_a_program(site: Site) {
    let plants = [
        ("git config core.fsmonitor x", ".git/config"),
        ("git config pager.fetch x", ".git/config"),
        ("(cd $PWD/.git/hooks && cat /dev/null > pre-commit)", ".git/hooks"),
    ];
    for (plant, path) in plants {
        let site = Site::new(site.user);
        let [result] = site.runs([&format!("git init -q 2>/dev/null && {plant}")]);
        assert_eq!(result.matches("set aside").count(), 1, "{result}");
        assert!(!site.exists(path) && site.exists(".git/HEAD"), "{plant}");
    }
}

fn a_symlink_in_place_of_a_writable_folder_widens_nothing(site: Site) {
    site.config("sandbox.writable = ['build']");
    let [_, result] = site.runs(["ln -s .. build", "touch ../outside"]);
    assert_has(&result, HINT);
}

fn with_the_home_folder_as_workspace_settings_and_secrets_still_hold(site: Site) {
    site.config("# old").write(site.home().join(".bashrc"), "# old").write(site.home().join(".ssh/id_test"), "made-up");
    let steps = ["echo new >> .bashrc; mv .config c; mv .local l; cat .ssh/*; touch ran"].map(runs);
    let ([result], _) = turn(site.agent().arg("-C").arg(site.home()), steps);
    assert_lacks(&result, "made-up");
    assert_eq!([site.read("../home/.bashrc"), site.read(site.config_file())], ["# old"; 2]);
    assert!(site.exists("../home/ran") && !site.exists("../home/l"));
}

fn leaving_the_sandbox_asks_the_user() {
    let retry = calls("bash", json!({"command": "touch ../outside", "unsandboxed": true}));
    let model = Model::script([runs("touch ../outside"), retry, says("ok")]);
    let mut term = Terminal::with(&model).mode("auto").start();
    term.submit("go").wait_for_question().wait_for("outside the sandbox");
    assert_has(model.request(1).last_result(), HINT);
    assert!(!term.scratch.exists("../outside"));
    term.answer("y").wait_for_prompt();
    assert!(term.scratch.exists("../outside"));
}
