//! These tests check `/tmp`, `/var/tmp` and `$TMPDIR`.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::site::{HINT, on_site};
use crate::support::model::*;
use crate::support::turn::{assert_has, turn};

#[test]
#[ignore = "needs a sandbox"]
fn commands_make_files_there_which_end_with_the_session() {
    on_site(|site| {
        let results = site.runs([
            "echo a > /tmp/log && echo b >> /tmp/log && mkdir -p /var/tmp/x/y && echo c > /var/tmp/x/y/z",
            "cat /tmp/log /var/tmp/x/y/z",
            "f=$(mktemp -p /tmp) && echo d > $f && chmod 600 $f && mv $f /tmp/log && cat /tmp/log",
            "rm -r /var/tmp/x && test ! -e /var/tmp/x && echo e > e && mv e /tmp/e && cat /tmp/e",
        ]);
        assert_eq!(results, ["(no output)", "a\nb\nc\n", "d\n", "e\n"]);
        assert!(["/tmp/log", "/tmp/e", "/var/tmp/x"].iter().all(|path| !site.exists(path)));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn the_hosts_files_can_be_read_but_not_changed() {
    on_site(|site| {
        site.write("/tmp/file", "old").write("/tmp/folder/inner", "old");
        let [read, refused @ ..] = site.runs([
            "cat /tmp/file /tmp/folder/inner",
            "echo new > /tmp/file",
            "rm /tmp/file",
            "mv /tmp/folder /tmp/other",
            "touch /tmp/folder/new",
            "chmod 777 /tmp/file",
        ]);
        assert_eq!(read, "oldold");
        refused.iter().for_each(|result| assert_has(result, HINT));
        assert_eq!([site.read("/tmp/file"), site.read("/tmp/folder/inner")], ["old"; 2]);

        site.config("sandbox.writable = ['/tmp/folder']");
        site.runs(["printf new > /tmp/folder/inner"]);
        assert_eq!(site.read("/tmp/folder/inner"), "new");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn commands_see_what_the_host_adds_and_replaces_meanwhile() {
    on_site(|site| {
        site.write("/tmp/replaced", "old");
        let later = answers(|_| {
            fs::write("/tmp/next", "new").and_then(|()| fs::rename("/tmp/next", "/tmp/replaced")).unwrap();
            fs::write("/tmp/added", " and added").unwrap();
            runs("cat /tmp/replaced /tmp/added")
        });
        assert_eq!(turn(&mut site.agent(), [runs("cat /tmp/replaced"), later]).0, ["old", "new and added"]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn file_tools_and_all_commands_agree_on_a_path() {
    on_site(|site| {
        site.config("permissions.allow = ['unsandboxed(cat *)']");
        let write = |path, content| calls("write", json!({"path": path, "content": content}));
        let ([written, _, seen, read, outside], _) = turn(
            &mut site.agent(),
            [
                write("/tmp/a", "one "),
                write("$TMPDIR/b", "two "),
                runs("cat /tmp/a $TMPDIR/b; printf three > /tmp/c"),
                calls("read", json!({"path": "/tmp/c"})),
                calls("bash", json!({"command": "cat /tmp/a \"$TMPDIR/b\" /tmp/c", "unsandboxed": true})),
            ],
        );
        assert_has(&written, " /tmp/a");
        assert_eq!([seen, outside], ["one two ", "one two three"]);
        assert_has(&read, "three");
        assert!(!site.exists("$TMPDIR") && !site.exists("/tmp/a") && !site.exists("/tmp/c"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn with_mounts_the_host_does_not_see_new_files() {
    on_site(|site| {
        let is_private = site.has_mounts();
        let look = answers(move |_| runs(format!("echo {}", Path::new("/tmp/own").exists())));
        assert_eq!(turn(&mut site.agent(), [runs("touch /tmp/own"), look]).0[1], format!("{}\n", !is_private));
    });
}
