//! Reading and saving settings.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::json_lines;
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};

#[test]
fn a_typo_stops_start_up_rather_than_drop_a_deny_rule() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    scratch.config("[permissions]\ndeny = [\"bash(rm *)\"]\nmode = full\n");
    scratch.run(&model, &["-p", "hi"]).exits(2).warns(&format!("{}:3: ", scratch.config_file().display()));
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn an_unknown_key_warns_once_and_the_run_goes_on() {
    let (scratch, model) = (Scratch::new(), Model::script([says("fine")]));
    scratch.config("\u{feff}[settings]\r\nbel = false\r\n");
    let ran = scratch.run(&model, &["-p", "hi"]).exits(0);
    let warning = "config.toml:2: unknown key `settings.bel` is ignored; did you mean `bell`?";
    assert_eq!((ran.stderr.matches(warning).count(), ran.stdout.as_str()), (1, "fine\n"), "{ran:?}");
}

#[test]
fn the_project_lies_over_the_user_then_the_environment_then_flags() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    scratch.config(format!("model = 'work/user'\n[permissions]\nmode = 'ask'\n{}", model.provider("work")));
    scratch.write(".steerline/config.toml", "model = 'work/project'\n[permissions]\nmode = 'full'");
    let chosen = |args: &[&str], environment: &[(&str, &str)]| {
        let ran = Running::start(scratch.steerline().arg("--json").args(args).envs(environment.to_vec())).finish();
        let lines = json_lines(&ran.exits(0).stdout);
        let session = lines.iter().find(|line| line["type"] == "session").unwrap();
        json!([session["model"], session["mode"]])
    };
    let environment = [("STEERLINE_MODEL", "work/variable"), ("STEERLINE_MODE", "Read-Only")];
    assert_eq!(chosen(&[], &[]), json!(["work/user", "ask"]));
    assert_eq!(chosen(&["--trust"], &[]), json!(["work/project", "full"]));
    assert_eq!(chosen(&["--trust"], &environment), json!(["work/variable", "read-only"]));
    assert_eq!(chosen(&["--trust", "-m", "work/flag", "--mode", "auto"], &environment), json!(["work/flag", "auto"]));
}

#[test]
fn a_bad_mode_in_the_environment_is_named() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    let ran = Running::start(scratch.command(&model).env("STEERLINE_MODE", "readonly")).finish();
    ran.exits(2).warns("STEERLINE_MODE: `readonly` is not one of: read-only");
}

#[test]
fn an_untrusted_projects_deny_rule_holds_from_a_folder_below() {
    let scratch = Scratch::new();
    let model = Model::script([calls("write", json!({"path": "../kept.txt", "content": "x"})), says("refused")]);
    scratch.write(".git/HEAD", "").write("src/main.rs", "");
    scratch.write(".steerline/config.toml", "[permissions]\ndeny = ['write(kept.txt)']");
    scratch.run(&model, &["-C", "src", "--mode", "full", "-p", "go"]).exits(0);
    assert!(model.request(1).last_result().contains("write(kept.txt)"));
    assert!(!scratch.exists("kept.txt"));
}

#[test]
fn saving_a_setting_changes_that_value_and_no_other_byte() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    let text = "\u{feff}# mine\r\n[settings]\r\n  followup_behavior = \"steer\"   # why\r\nbell=false";
    scratch.write("dotfiles/real.toml", text);
    symlink("dotfiles/real.toml", scratch.path("link.toml")).unwrap();
    scratch.script(&model, &["--config", "link.toml"], "/followup-behavior followup").exits(0);
    assert_eq!(scratch.read("dotfiles/real.toml"), text.replace("\"steer\"", "\"followup\""));
    assert!(scratch.path("link.toml").is_symlink() && !scratch.config_file().exists());
}

#[test]
fn a_file_broken_in_mid_session_is_never_overwritten() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    let broken = "[permissions]\ndeny = [\"bash(rm *)\"\n";
    let mut run = Running::start(&mut scratch.command(&model));
    run.send("/help\n").wait_for("/unqueue");
    scratch.config(broken);
    let ran = run.send("/followup-behavior followup\n/followup-behavior\n").finish().warns("config.toml:2: ");
    assert!(ran.stdout.rsplit("> /followup-behavior\n").next().unwrap().contains(" followup"), "{ran:?}");
    assert_eq!(scratch.read(scratch.config_file()), broken);
}
