//! Several instruction files in one folder, `.claude/rules/`, and the files of subfolders.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;

fn read(path: &str) -> Step {
    calls("read", json!({ "path": path }))
}

#[test]
fn every_file_of_a_folder_counts_and_no_text_is_sent_twice() {
    let shared = "rule-shared is a paragraph that is long enough to be noticed.";
    let agents = format!("# Agents\n\n{shared}\n\nrule-agents");
    for claude in [
        "@AGENTS.md\n\nrule-claude".to_owned(),
        format!("{agents}\nrule-claude"),
        format!("# Claude\n\n{shared}\n\nrule-claude"),
    ] {
        let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
        scratch.write("AGENTS.md", &agents).write("CLAUDE.md", &claude).write(".claude/CLAUDE.md", &agents);
        scratch.write("CLAUDE.local.md", "rule-local").write(".claude/rules/deep/all.md", "rule-always");
        scratch.script(&model, &[], "hi\n").exits(0).prints("AGENTS.md, CLAUDE.md, CLAUDE.local.md, 1 rule");
        for rule in ["rule-shared", "rule-agents", "rule-claude", "rule-local", "rule-always"] {
            assert_eq!(model.request(0).count(rule), 1, "{rule} with {claude:?}");
        }
    }
}

#[test]
fn a_subfolders_file_arrives_once_when_the_model_first_works_there() {
    let (scratch, model) =
        (Scratch::new(), Model::script([read("pay/tax/sum.py"), read("pay/AGENTS.txt"), runs("ls web")]));
    let model = model.otherwise(says("ok"));
    scratch.write("pay/tax/sum.py", "1").write("pay/AGENTS.txt", "").write("pay/AGENTS.md", "rule-pay");
    scratch.write("web/.claude/rules/style.md", "rule-web").write("other/AGENTS.md", "rule-other");
    scratch.script(&model, &["--mode", "full"], "go\n").exits(0).prints("Loaded pay/AGENTS.md");
    let counts = |number| ["rule-pay", "rule-web", "rule-other"].map(|rule| model.request(number).count(rule));
    assert_eq!([0, 1, 2, 3].map(counts), [[0, 0, 0], [1, 0, 0], [1, 0, 0], [1, 1, 0]]);
    assert!(model.request(3).extends(&model.request(0)));

    let resumed = Model::script([read("pay/tax/sum.py"), says("ok"), read("pay/tax/sum.py"), says("ok")]);
    scratch.script(&resumed, &["-c"], "more\n/new\nanew\n").exits(0);
    assert_eq!([1, 2, 3].map(|number| resumed.request(number).count("rule-pay")), [1, 0, 1]);
}

#[test]
fn a_rule_waits_for_its_paths_however_they_are_written() {
    for paths in [
        "\n  - \"src/**/*.{ts,tsx}\"\n  - docs/*",
        " docs/*, src/**/*.{ts,tsx}",
        " [\"docs/*\", \"src/**/*.{ts,tsx}\"]",
        " \"*.tsx\"",
        " src/",
    ] {
        let (scratch, model) = (Scratch::new(), Model::script([read("a.py"), read("src/ui/a.tsx"), says("ok")]));
        scratch.write("a.py", "").write("src/ui/a.tsx", "");
        scratch
            .write(".claude/rules/ui.md", format!("---\npaths:{paths}\n---\nrule-ui"))
            .run(&model, &["-p", "go"])
            .exits(0);
        assert_eq!([0, 1, 2].map(|number| model.request(number).count("rule-ui")), [0, 0, 1], "{paths}");
    }
}

#[test]
fn denied_files_and_those_of_packages_stay_out() {
    let (scratch, model) = (Scratch::new(), Model::script([read("a/x"), read("node_modules/p/x"), says("ok")]));
    scratch.config("[permissions]\ndeny = [\"read(a/AGENTS.md)\"]").write("a/x", "").write("node_modules/p/x", "");
    scratch.write("a/AGENTS.md", "unused-denied").write("node_modules/p/CLAUDE.md", "unused-package");
    scratch.run(&model, &["-p", "go"]).exits(0);
    assert!(!model.request(2).contains("unused-"));
}

#[test]
fn a_quoted_path_in_a_command_leads_into_its_folder() {
    let (scratch, model) = (Scratch::new(), Model::script([runs("ls 'web app'"), says("ok")]));
    scratch.write("web app/AGENTS.md", "rule-web");
    scratch.script(&model, &["--mode", "full"], "go\n").exits(0);
    assert_eq!(model.request(1).count("rule-web"), 1);
}
