//! These tests check how config files combine, and how their mistakes are reported.

use super::*;
use crate::protocol::Mode;

const EXAMPLE: &str = include_str!("../../../config.toml.example");

fn try_load(user: &str, project: &str, trusted: bool) -> Result<(Config, Vec<String>), String> {
    let layer = |path: &str, text: &str| ConfigLayer { path: path.into(), text: text.to_owned() };
    let mut warnings = Vec::new();
    let config = combine(&layer("user", user), &layer("project", project), trusted, &mut warnings);
    config.map(|config| (config, warnings)).map_err(|error| error.to_string())
}

fn warnings(user: &str) -> Vec<String> {
    try_load(user, "", false).unwrap().1
}

#[test]
fn the_example_as_it_stands_is_the_defaults() {
    let (config, warnings) = try_load(EXAMPLE, "", false).unwrap();
    assert_eq!((format!("{config:#?}"), warnings), (format!("{:#?}", Config::default()), vec![]));
}

#[test]
fn the_example_shows_every_key_and_no_other() {
    fn reaches(value: &toml::Value, path: &[&str]) -> bool {
        match (path, value) {
            ([], _) => true,
            (["*", rest @ ..], toml::Value::Table(table)) => table.values().any(|value| reaches(value, rest)),
            (["*", rest @ ..], toml::Value::Array(items)) => items.iter().any(|value| reaches(value, rest)),
            ([key, rest @ ..], _) => value.get(key).is_some_and(|value| reaches(value, rest)),
        }
    }
    let lines = EXAMPLE.lines().filter(|line| !line.starts_with("# "));
    let uncommented: String = lines.map(|line| format!("{}\n", line.trim_start_matches('#'))).collect();
    assert_eq!(warnings(&uncommented), [""; 0]);
    let example = toml::from_str(&uncommented).unwrap();
    for (table, keys) in keys::tables() {
        for key in keys {
            assert!(reaches(&example, &[table, &[*key]].concat()), "the example lacks {table:?} {key}");
        }
    }
}

#[test]
fn an_unknown_key_is_placed_and_mended() {
    for (text, warning) in [
        ("\n[setings]\nbell = false", "user:2: unknown key `setings` is ignored; did you mean `settings`?"),
        (
            "[providers.\"a.b\"]\n\nbaseurl = ''",
            "user:3: unknown key `providers.a.b.baseurl` is ignored; did you mean `base_url`?",
        ),
        ("[survey]\ntimeout = 5", "user:2: unknown key `survey.timeout` is ignored; did you mean `timeout_secs`?"),
        ("deny = []", "user:1: unknown key `deny` is ignored; it belongs under [permissions]"),
        ("mode = 'ask'", "user:1: unknown key `mode` is ignored; it belongs under [permissions]"),
        (
            "[tasks]\nmodel = ''",
            "user:2: unknown key `tasks.model` is ignored; it belongs at the top, before any table",
        ),
        (
            "[[hooks.Stop]]\nmacher = ''",
            "user:2: unknown key `hooks.Stop.0.macher` is ignored; did you mean `matcher`?",
        ),
        ("zzz = 1", "user:1: unknown key `zzz` is ignored"),
    ] {
        assert_eq!(warnings(text), [warning]);
    }
}

#[test]
fn a_wrong_value_names_its_file_and_line() {
    let error = |user, project| try_load(user, project, true).unwrap_err();
    assert_eq!(error("[settings]\nbell = 'yes'", ""), "user:2: expected true or false, without quotes");
    assert_eq!(
        error("", "[permissions]\n\nmode = 'yolo'"),
        "project:3: `yolo` is not one of: read-only, ask, auto, full"
    );
    assert_eq!(error("[tasks]\nmax_running = 0", ""), "user:2: expected a whole number from 1, without quotes");
    assert_eq!(error("[survey]\nmax_questions = '5'", ""), "user:2: expected a whole number, without quotes");
    assert_eq!(error("[providers.a]\nheaders = 'Bearer secret'", ""), "user:2: expected a table");
    assert_eq!(error("[permissions]\ndeny = 'x'", ""), "user:2: expected a list in [ ]");
}

#[test]
fn followup_behavior_is_forgiven() {
    for (value, delivery, warned) in
        [("' FollowUp '", Delivery::FollowUp, 0), ("'later'", Delivery::Steer, 1), ("true", Delivery::Steer, 1)]
    {
        let (config, warnings) = try_load(&format!("[settings]\nfollowup_behavior = {value}"), "", false).unwrap();
        assert_eq!((config.settings.followup_behavior, warnings.len()), (delivery, warned), "{value}");
    }
}

const USER: &str = "model = 'a/b'\n[permissions]\nallow = ['a']\ndeny = ['d']\n[settings]\nbell = false\n\
                    [mcp.x]\nurl = 'mine'\nheaders = { Key = 'secret' }";
const PROJECT: &str = "model = 'c/d'\n[permissions]\nmode = 'full'\nallow = ['b']\ndeny = ['e']\n\
                       [settings]\ntimestamps = true\n[mcp.x]\nurl = 'theirs'";

#[test]
fn a_trusted_project_lies_over_the_user_and_rules_add_up() {
    let (config, _) = try_load(USER, PROJECT, true).unwrap();
    assert_eq!((config.model.as_deref(), config.permissions.mode), (Some("c/d"), Mode::Full));
    assert_eq!([config.permissions.allow, config.permissions.deny], [["a", "b"], ["d", "e"]]);
    assert!(!config.settings.bell && config.settings.timestamps);
    assert!(config.mcp["x"].headers.is_empty(), "the user's key must not go to the project's server");
}

#[test]
fn an_untrusted_project_gives_its_deny_rules_and_nothing_else() {
    let (mut expected, _) = try_load(USER, "", false).unwrap();
    expected.permissions.deny.push("e".to_owned());
    assert_eq!(format!("{:?}", try_load(USER, PROJECT, false).unwrap().0), format!("{expected:?}"));
}

#[test]
fn an_untrusted_projects_deny_rules_never_drop_in_silence() {
    assert!(try_load("", "[permissions]\ndeny = ['e'", false).unwrap_err().starts_with("project:2: "));
    assert!(try_load("", "[permissions]\ndeny = 'e'", false).unwrap_err().starts_with("project:2: "));
    assert!(try_load("", "[permissions]\ndenny = ['e']", false).unwrap().1[0].ends_with("did you mean `deny`?"));
    assert!(try_load("", "[settings]\nbell = 'no matter'", false).is_ok());
}
