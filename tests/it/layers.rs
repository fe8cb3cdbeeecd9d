//! Folders depend one way.

use std::path::Path;

/// Each may use only those in later rows.
const LAYERS: &[&[&str]] = &[
    &["app"],
    &["cli"],
    &["terminal", "headless", "remote"],
    &["transcript"],
    &["engine"],
    &["extensions"],
    &["agent"],
    &["tools"],
    &["workspace"],
    &["model", "store"],
    &["guard"],
    &["process"],
    &["conversation", "config"],
    &["slash"],
    &["protocol"],
    &["disk", "signals"],
    &["text"],
];
/// The rows of the front ends and what they share, which know nothing between there and `slash`.
const FRONT: std::ops::RangeInclusive<usize> = 2..=3;

#[test]
fn no_folder_uses_one_above_or_beside_it() {
    let row = |name: &str| LAYERS.iter().position(|row| row.contains(&name));
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&src).flatten().map(ignore::DirEntry::into_path);
    let mut faults = Vec::new();
    for file in
        files.filter(|file| file.extension().is_some_and(|extension| extension == "rs") && !file.ends_with("main.rs"))
    {
        let user = file.strip_prefix(&src).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let own = row(user).unwrap_or_else(|| panic!("{user} is in no layer"));
        for rest in std::fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
            let path = if rest.starts_with('{') { rest.split(';').next() } else { rest.split([':', ';', ' ']).next() };
            for used in path.unwrap().split(|c: char| !c.is_alphabetic()).filter(|used| *used != user) {
                let is_hidden = |other| FRONT.contains(&own) && other > *FRONT.end() && Some(other) < row("slash");
                if row(used).is_some_and(|other| other <= own || is_hidden(other)) {
                    faults.push(format!("{} uses {used}", file.display()));
                }
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
