//! Secrets stay out of the conversation. Every value here is made up.

use serde_json::json;

use super::*;

const TOKEN: &str = "made-up-token-0123";
const PASSWORD: &str = "made-up-password";

#[test]
fn secret_variables_reach_commands_but_not_the_model_the_screen_or_the_log() {
    let scratch = Scratch::new();
    let mut steerline = scratch.steerline();
    steerline.args(["--mode", "full", "--json", "--transcript", "../transcript"]);
    steerline.env("GITHUB_TOKEN", TOKEN).env("SHORT_TOKEN", "short");
    steerline.env("DATABASE_URL", format!("postgres://app:{PASSWORD}@db.invalid/app"));
    let background = json!({"command": "echo task $GITHUB_TOKEN", "background": true});
    let steps = [
        runs("env; echo $GITHUB_TOKEN > copy"),
        calls("read", json!({"path": "copy"})),
        calls("bash", background),
        calls("task", json!({"action": "wait"})),
    ];
    let ([environment, read, ..], ran) = turn(&mut steerline, steps);

    assert_has(&environment, "GITHUB_TOKEN=[masked: GITHUB_TOKEN]");
    assert_has(&environment, "postgres://app:[masked: DATABASE_URL]@db.invalid/app");
    assert_has(&environment, "SHORT_TOKEN=short");
    assert_has(&read, "[masked: GITHUB_TOKEN]");
    assert_eq!(scratch.read("copy").trim(), TOKEN);
    let log = scratch.read(&scratch.logs()[0]);
    assert_has(&log, "task [masked: GITHUB_TOKEN]");
    for record in [log, scratch.read("../transcript"), ran.stdout, ran.stderr] {
        assert_lacks(&record, "made-up-");
    }
}

#[test]
fn the_secrets_of_a_denied_env_file_are_masked() {
    let scratch = Scratch::new();
    scratch.config("permissions.deny = ['read(.env)']").write(".gitignore", ".env");
    scratch.write(".env", format!("API_KEY=\"{TOKEN}\"\nKEY_NAME=an-ordinary-name\n"));
    scratch.write("apps/web/.env", format!("export SIGNING_KEY={PASSWORD} # note\n"));
    let [found] = results(&scratch, "full", [runs("grep -r KEY .")]);
    assert_has(&found, "an-ordinary-name");
    assert_has(&found, "[masked: SIGNING_KEY] # note");
    assert_lacks(&found, "made-up-");
}

#[test]
fn a_write_or_a_command_that_holds_a_mask_is_refused() {
    let scratch = Scratch::new();
    let steps =
        [calls("write", json!({"path": "a", "content": "[masked: MY_TOKEN]"})), runs("echo '[masked: MY_TOKEN]' > a")];
    let (refused, _) = turn(scratch.steerline().args(["--mode", "full"]).env("MY_TOKEN", TOKEN), steps);
    refused.iter().for_each(|result| assert_has(result, "only stands for a secret"));
    assert!(!scratch.exists("a"));
}

#[test]
fn only_the_user_can_switch_masking_off() {
    let scratch = Scratch::new();
    let shown =
        || turn(scratch.steerline().args(["--mode", "full"]).env("MY_TOKEN", TOKEN), [runs("printf $MY_TOKEN")]).0;
    scratch.write(".steerline/config.toml", "permissions.mask_secrets = false");
    assert_eq!(shown(), ["[masked: MY_TOKEN]"]);
    scratch.config("permissions.mask_secrets = false");
    assert_eq!(shown(), [TOKEN]);
}

#[test]
fn a_hidden_path_is_out_of_reach_of_commands_and_file_tools() {
    let scratch = Scratch::new();
    scratch.config("sandbox.hidden = ['.env', '~/diary']").write(".env", "made-up");
    scratch.write(scratch.home().join("diary/today"), "made-up");
    let steps = [
        calls("read", json!({"path": ".env"})),
        calls("grep", json!({"pattern": "made.up", "path": scratch.root()})),
        runs("cat .env ~/diary/today; mv .env moved; cat moved"),
    ];
    results(&scratch, "auto", steps).iter().for_each(|result| assert_lacks(result, "made-up"));
    assert_eq!(scratch.read(".env"), "made-up");
}
