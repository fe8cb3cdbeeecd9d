//! Rules on shell commands.

use super::Verdict::*;
use super::*;

#[test]
fn an_allow_rule_must_cover_every_part() {
    let setting = Setting::new(Mode::Ask).allow(&["bash(echo *)", "Bash(cargo test:*)", "bash(ls)", "write(out/**)"]);
    let covered = [
        "echo",
        "echo a && echo b",
        "echo $(ls) \"$HOME\" *.c | echo ${x:-y}",
        "RUST_LOG=debug timeout 5 cargo test --lib 2>&1 >/dev/null",
        "cd src && ls",
        "bash -c 'echo a; ls'",
        "for n in 1 2; do echo $n; done",
        "echo a > out/log",
        "echo - <<'END'\ntext\nEND",
        "echo - 2>&1",
    ];
    setting.expect(Runs, run, &covered);
    let uncovered = [
        "echo a; rm b",
        "echo $(rm b)",
        "echo a > m",
        "echo a >& m",
        "> out/log",
        "echo a > $file",
        "echo a < ~/.ssh/id_rsa",
        "echo a < /dev/tcp/127.0.0.1/1",
        "cd lib && echo a > out/log",
        "cd .. && cargo test",
        "ls -l",
        "ls >/dev/null -l",
        "./echo a",
        "./env echo a",
        "sudo echo a",
        "cargo testify",
        "cargo $verb",
        "PATH=. echo a",
        "PATH=.; ls",
        "env LD_PRELOAD=x.so ls",
        "for PATH in .; do ls; done",
        "echo $((x))",
    ];
    setting.expect(Asks, run, &uncovered);
}

#[test]
fn a_deny_rule_finds_its_program_in_every_mode() {
    let commands = [
        "touch m",
        "/usr/bin/touch m",
        "t'ou'c\\h m",
        "echo a && touch m",
        "echo $(touch m)",
        "echo \"`touch m`\"",
        "cat <(touch m)",
        "env - <<E touch m\nE",
        "cat <<E\n$(touch m)\nE",
        "env -i A=1 touch m",
        "sudo -u x nice -n5 timeout -s KILL 5 touch m",
        "sh -c 'eval \"touch m\"'",
        "bash -eo pipefail -c 'touch m'",
        "echo m | xargs -n 1 touch",
        "find . -exec echo {} + -exec touch {} \\;",
        "trap 'touch m' EXIT",
        "f() { touch m; }",
        "git push",
        "git -C . --no-pager push origin",
        "echo a | git 2>&1 push",
        "git 3>&- push",
    ];
    for mode in [Mode::ReadOnly, Mode::Ask, Mode::Auto, Mode::Full] {
        let setting = Setting::new(mode).allow(&["bash"]).deny(&["bash(touch)", "bash(git push *)"]);
        setting.expect(Denied, run, &commands);
    }
}

#[test]
fn an_option_in_a_deny_rule_matches_wherever_it_stands() {
    let setting = Setting::new(Mode::Full).deny(&["bash(git push --force*)"]);
    setting.expect(Denied, run, &["git push --force", "git push origin main --force-with-lease"]);
    setting.expect(Runs, run, &["git push origin main", "git checkout --force"]);
}

#[test]
fn what_cannot_be_understood_asks_while_a_deny_rule_exists() {
    let unclear = [
        "$program m",
        "{touch,m}",
        "/usr/bin/tou?h m",
        "$'\\x74ouch' m",
        "tou\\\nch m",
        "echo a\n\\touch m",
        "echo touch m | sh",
        "eval \"$x\"",
        "source <(echo touch m)",
        "sh script.sh",
        "env -S 'touch m'",
        "echo `echo \\`touch m\\``",
        "echo ${a:-`touch m`}",
        "cat <<E\n`touch m`\nE",
        "cat <<-E\n\t$(touch m)\n\tE",
        "[ a > b ]",
        "time { touch m; }",
        "printf -v 'a[$(touch m)]' x",
        "echo touch | xargs env",
        "hash -p /usr/bin/touch ls",
        "{stream}>log touch m",
        "jobs -x touch m",
        "echo 'unfinished",
        &"(".repeat(50_000),
        &format!("{}touch m", "env ".repeat(5_000)),
    ];
    Setting::new(Mode::Full).deny(&["bash(touch *)"]).expect(Asks, run, &unclear);
    Setting::new(Mode::Full).deny(&["bash(git push *)"]).expect(Asks, run, &["git $verb", "echo push | xargs git"]);
    Setting::new(Mode::Auto).deny(&["read(.env)"]).expect(Runs, run, &unclear);
    Setting::new(Mode::Ask).allow(&["bash(*)"]).expect(Asks, run, &unclear[..9]);
    Setting::new(Mode::Full).deny(&["bash"]).expect(Denied, run, &unclear);
}

#[test]
fn everyday_commands_and_mere_arguments_trip_no_deny_rule() {
    let setting = Setting::new(Mode::Auto).allow(&["bash(source venv/bin/activate)"]);
    let commands = [
        "echo touch",
        "grep -rn 'touch m' . | head -5 # touch",
        "git commit -m push && git log push",
        "git commit -m \"$(cat <<'EOF'\nDon't `touch` it\n\n$(really)\nEOF\n)\"",
        "cat > a.py <<'EOF'\nprint(a[0], '$(touch m)')\nEOF\npython3 a.py",
        "cat <<EOF > notes\n  home: $HOME ${USER}\nEOF",
        "cargo test --all \\\n  --release 2>&1 | tail -n 20",
        "if [ -f \"$x\" ] && [[ $y == a* ]]; then echo $((n + 1)); else exit 1; fi",
        "for f in *.rs; do wc -l \"$f\" > \"$TMPDIR/n\"; done",
        "while read -r line; do echo \"${line%.c}\"; done < list",
        "case $1 in a|b) echo x ;; *) echo y ;; esac",
        "export A=1 B=\"$A/x\"; unset C; x=(a b); echo \"${x[@]}\" {1..3}",
        "find . -name '*.o' -exec rm {} + && ls | xargs -I{} echo {}",
        "sed -i 's/a$/`b`/' f; awk '{print $1}' f; grep \"end$\" f; command -v touch",
        "source venv/bin/activate && (cd sub; make -j2 &) ; wait",
        "python3 -c \"\nprint('a')\n\"",
    ];
    setting.deny(&["bash(touch *)", "bash(git push *)"]).expect(Runs, run, &commands);
}

#[test]
fn redirections_are_reads_and_writes() {
    let setting = Setting::new(Mode::Full).deny(&["read(.env)", "write(dist/app)"]);
    setting.expect(Denied, run, &["cat < .env", "echo a >> sub/../.env", "cd dist && echo a > app"]);
    setting.expect(Asks, run, &["echo a > $file", "cd $folder; echo a > app"]);
    setting.expect(Runs, run, &["cat < dist/app", "echo .env"]);
}

#[test]
fn making_a_protected_path_asks() {
    let commands = ["echo {} > .mcp.json", "mkdir -p .claude/agents", "cp -r x ./.steerline"];
    Setting::new(Mode::Auto).expect(Asks, run, &commands);
    Setting::new(Mode::Auto).expect(Runs, run, &["ls .claude", "mkdir src"]);
}

#[test]
fn a_bash_rule_does_not_lift_the_sandbox() {
    let setting = Setting::new(Mode::Auto).allow(&["bash(npm *)", "unsandboxed(npm install)"]);
    assert!(matches!(setting.ruling(&run("npm install")), Ruling::Allow(Confinement::Workspace)));
    setting.expect(Asks, unsandboxed, &["npm publish"]);
    setting.expect(Runs, unsandboxed, &["npm install"]);
    Setting { mode: Mode::ReadOnly, ..setting }.expect(Asks, unsandboxed, &["npm install"]);
}

#[test]
fn always_offers_a_narrow_rule_that_covers_the_command() {
    for (command, offer, still_asks) in [
        ("cargo test --lib", "bash(cargo test *)", "cargo publish"),
        ("rm -r build", "bash(rm -r build)", "rm -r build src"),
        ("rm '*' \"it's\"", r"bash(rm '*' 'it'\''s')", "rm a \"it's\""),
        ("make && ls > a[1]'.txt'", "", ""),
        ("make && ls > 'a[1]'", r"bash(ls), bash(make), write(./a\[1\])", "ls > a1"),
        ("rm $file", "", ""),
    ] {
        let setting = Setting::new(Mode::Ask);
        let grant = setting.offer(&run(command));
        let GrantScope::Project(allow) = grant.clone().0 else {
            assert_eq!(offer, "");
            continue;
        };
        assert_eq!(grant.scope(), crate::protocol::AlwaysScope::Project(offer.split(", ").map(Into::into).collect()));
        let setting = Setting { allow, ..setting };
        setting.expect(Runs, run, &[command]);
        setting.expect(Asks, run, &[still_asks]);
    }
}
