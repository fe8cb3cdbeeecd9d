//! The system prompt: its size, and what it says about git.

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::Terminal;

const REPOSITORY: &str = "git init -qb topic && echo a >kept && echo a >changed && git add . && \
    git -c user.name=x -c user.email=x@example.com commit -qm first";

fn prepare(scratch: &Scratch, script: &str) {
    let output = scratch.program("sh").args(["-ec", script]).current_dir(scratch.project()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[track_caller]
fn git_line(scratch: &Scratch, args: &[&str]) -> String {
    let model = Model::script([says("ok")]);
    scratch.run(&model, &[args, &["-p", "hi"]].concat()).exits(0);
    model.request(0).system().lines().find(|line| line.starts_with("Git:")).unwrap_or_default().to_owned()
}

#[test]
fn it_tells_the_branch_and_what_is_uncommitted() {
    let scratch = Scratch::new();
    assert_eq!(git_line(&scratch, &[]), "");
    prepare(&scratch, REPOSITORY);
    assert_eq!(git_line(&scratch, &[]), "Git: branch topic. Uncommitted at the start: nothing");
    prepare(&scratch, "echo bb >changed; touch new staged; git add staged; git worktree add -qb other ../other");
    assert_eq!(git_line(&scratch, &[]), "Git: branch topic. Uncommitted at the start: M changed, A staged, ?? new");
    assert_eq!(git_line(&scratch, &["-C", "../other"]), "Git: branch other. Uncommitted at the start: nothing");
}

#[test]
fn a_folder_is_listed_even_if_none_of_its_files_fits() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    scratch.write("docs/guide.md", "").write(format!("src/{}", "long".repeat(60)), "").write("x".repeat(60), "");
    scratch.run(&model, &["-p", "hi"]).exits(0);
    assert!(model.request(0).system().contains("src/, x"), "{}", model.request(0).system());
}

#[test]
fn no_program_that_a_repository_names_is_run() {
    let scratch = Scratch::new();
    let plant = format!(
        "{REPOSITORY}; git config core.fsmonitor 'touch {ran}'; git config filter.x.clean 'touch {ran}; cat'
        echo '* filter=x' >.git/info/attributes; echo b >changed; touch -t 200101010000 kept changed",
        ran = scratch.root().join("ran").display()
    );
    prepare(
        &scratch,
        &format!("mkdir sub; (cd sub; {REPOSITORY}); {plant}; cd sub; git config core.fsmonitor 'touch ../../ran'"),
    );
    assert!(git_line(&scratch, &[]).ends_with("M changed"));
    assert!(!scratch.root().join("ran").exists());
    prepare(&scratch, "git status");
    assert!(scratch.root().join("ran").exists(), "plain git must run what was planted");
}

#[test]
fn a_huge_repository_is_not_scanned() {
    let scratch = Scratch::new();
    let fill = r#"seq 10001 | sed "s/^/100644 $(git hash-object kept)\t/" | git update-index --index-info"#;
    prepare(&scratch, &format!("{REPOSITORY}; {fill}"));
    assert_eq!(git_line(&scratch, &[]), "Git: branch topic. `git status` shows what is uncommitted.");
}

#[test]
fn a_tool_that_a_rule_denies_outright_is_not_sent() {
    let (scratch, model) = (Scratch::new(), Model::script([runs("touch made"), says("ok")]));
    scratch.config("[permissions]\ndeny = ['Bash', 'edit(*)', 'read(secret)']").run(&model, &["-p", "go"]).exits(0);
    assert_eq!(model.request(0).tool_names(), ["grep", "read", "glob", "task"]);
    assert!(model.request(1).last_result().starts_with("Denied"));
}

#[test]
fn the_first_request_stays_under_6500_bytes_with_every_tool_on() {
    let scratch = std::sync::Arc::new(Scratch::new());
    prepare(&scratch, &format!("{REPOSITORY}; for n in $(seq 100); do touch some-file-$n.txt; done"));
    for api in Api::ALL {
        let model = Model::script([says("ok")]).api(api);
        Terminal::with(&model).scratch(&scratch).args(["--survey"]).start().exchange("hi");
        let request = model.request(0);
        assert!(request.tool("ask_user").is_some() && request.tool("task").is_some());
        assert!(request.bytes < 6500, "{} bytes: {}", request.bytes, request.body);
    }
}
