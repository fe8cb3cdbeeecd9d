//! `SKILL.md` folders.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nThe body of {name}.\n")
}

#[test]
fn the_prompt_lists_a_skill_and_the_model_reads_it_on_demand() {
    let scratch = Scratch::new();
    let file = scratch.home().join(".config/steerline/skills/release/SKILL.md");
    let model = Model::script([calls("read", json!({"path": file})), says("ok")]);
    scratch.write(&file, skill("release", "Use when: publishing")).run(&model, &["-p", "publish"]).exits(0);

    assert!(model.request(0).system().contains(&format!("release ({}): Use when: publishing", file.display())));
    assert!(!model.request(0).contains("The body of"));
    assert!(model.request(1).last_result().contains("The body of release."));
}

#[test]
fn its_name_invokes_it_without_trust_and_the_project_beats_the_user() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    scratch.write(scratch.home().join(".claude/skills/release/SKILL.md"), "The user's own.");
    scratch.write(".agents/skills/release/SKILL.md", skill("release", "Publish"));
    scratch.script(&model, &[], "/release 1.2\n").exits(0).prints("1 skill");
    assert!(model.request(0).first_prompt().ends_with("skills/release.\n\nThe body of release.\n\n1.2"));
    assert!(!model.request(0).contains("The user's own."));
}

#[test]
fn a_skill_can_be_kept_from_the_model_or_from_the_user() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    scratch.write(".claude/skills/manual/SKILL.md", skill("manual", "By hand\ndisable-model-invocation: true"));
    scratch.write(".claude/skills/lore/SKILL.md", skill("lore", "Background\nuser-invocable: no"));
    let ran = scratch.script(&model, &[], "/help\nhi\n").prints("/manual");
    assert!(!ran.stdout.contains("/lore"));
    assert!(model.request(0).contains("Background") && !model.request(0).contains("By hand"));
}

#[test]
fn a_bad_file_is_named_and_a_loose_one_loads() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    scratch.write(".claude/skills/broken/SKILL.md", "---\nname: broken\n");
    scratch.write(
        ".claude/skills/PDF Tools/skill.md",
        "\u{feff}\r\n--- \r\nDescription: >\r\n\tFill\r\n\tforms\r\n---\r\nx",
    );
    let ran = scratch.run(&model, &["-p", "hi"]).exits(0);
    ran.warns("Skipped .claude/skills/broken/SKILL.md: its front matter has no closing `---` line");
    assert!(model.request(0).contains("- pdf-tools (") && model.request(0).contains("): Fill forms"));
}
