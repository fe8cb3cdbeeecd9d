//! `AGENTS.md` and `CLAUDE.md`.

use std::os::unix::fs::symlink;

use crate::support::model::*;
use crate::support::scratch::Scratch;

fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".git/HEAD", "ref: refs/heads/main\n");
    scratch
}

#[test]
fn the_users_file_comes_first_then_the_projects_from_the_root_down() {
    let (scratch, model) = (repository(), Model::script([says("ok")]));
    scratch.write(scratch.home().join(".config/steerline/AGENTS.md"), "rule-user");
    scratch.write("AGENTS.md", "rule-root").write("CLAUDE.md", "rule-claude").write("b/AGENTS.md", "unused-sibling");
    scratch.write("a/CLAUDE.md", "rule-middle").write("../AGENTS.md", "unused-above");
    scratch.write("a/deep/AGENTS.override.md", "rule-deep").write("a/deep/AGENTS.md", "unused-overridden");

    let ran = scratch.script(&model, &["-C", "a/deep"], "hi\n").exits(0);
    ran.prints("~/.config/steerline/AGENTS.md, AGENTS.md, CLAUDE.md, a/CLAUDE.md, a/deep/AGENTS.override.md");
    let request = model.request(0);
    let rules: Vec<_> = request.system().lines().filter(|line| line.starts_with("rule-")).collect();
    assert_eq!(rules, ["rule-user", "rule-root", "rule-claude", "rule-middle", "rule-deep"]);
    assert!(!request.contains("unused-"));
}

#[test]
fn tasks_get_them_too() {
    let (scratch, model) = (repository(), Model::always(says("ok")));
    scratch.write("AGENTS.md", "Use tabs.").script(&model, &[], "/bg tidy up\n").exits(0);
    assert!(model.request_with("tidy up").system().contains("Use tabs."));
}

#[test]
fn a_file_from_windows_with_a_lower_case_name_reads_the_same() {
    let (scratch, model) = (repository(), Model::script([says("ok")]));
    let utf16: Vec<u8> = "\u{feff}Café\r\nrules".encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.write("agents.md", utf16).run(&model, &["-p", "hi"]).exits(0);
    assert!(model.request(0).system().contains("\nCafé\nrules\n"));
}

#[test]
fn a_long_file_is_cut_and_both_user_and_model_are_told() {
    let (scratch, model) = (repository(), Model::script([says("ok")]));
    scratch.write("AGENTS.md", format!("a{}the end", "é".repeat(20_000)));
    scratch.run(&model, &["-p", "hi"]).exits(0).warns("AGENTS.md was cut: instructions may take 32 KiB");
    let request = model.request(0);
    assert!(request.contains("é\n[Cut here.") && !request.contains("éthe end"));
}

#[test]
fn claude_md_takes_in_markdown_files_once() {
    let (scratch, model) = (repository(), Model::script([says("ok")]));
    scratch.write("CLAUDE.md", "See @docs/style.md, @.env and `@quoted.md`.").write("quoted.md", "unused-quoted");
    scratch.write("docs/style.md", "rule-style @../CLAUDE.md @style.md").write(".env", "unused-key");
    scratch.run(&model, &["-p", "hi"]).exits(0);
    let request = model.request(0);
    assert_eq!((request.count("rule-style"), request.count("See @docs"), request.count("unused-")), (1, 1, 0));
}

#[test]
fn a_repository_cannot_pull_private_files_into_the_prompt() {
    let (scratch, model) = (repository(), Model::script([says("ok")]));
    let diary = scratch.home().join("diary/SKILL.md");
    scratch.write(&diary, "private-words").write("CLAUDE.md", "@~/diary/SKILL.md @../home/diary/SKILL.md");
    scratch.write(".claude/skills/.keep", "").write(".env", "private-words");
    symlink(".env", scratch.path("AGENTS.override.md")).unwrap();
    symlink(&diary, scratch.path("AGENTS.md")).unwrap();
    symlink(scratch.home().join("diary"), scratch.path(".claude/skills/diary")).unwrap();

    let ran = scratch.run(&model, &["-p", "hi"]).exits(0);
    ran.warns("Skipped AGENTS.md: it leads outside the workspace").warns("Skipped .claude/skills/diary/SKILL.md");
    assert!(!model.request(0).contains("private-words"));
}
