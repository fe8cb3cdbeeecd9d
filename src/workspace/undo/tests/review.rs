//! Tests of what an edited diff is taken to mean.

use super::*;
use crate::workspace::undo::review::ReviewError;

fn numbers() -> String {
    (1..=20).map(|number| format!("{number}\n")).collect()
}

fn reviewed() -> (UndoFixture, PendingReview, String) {
    let project = UndoFixture::new(&[("a", &numbers())]);
    project.turn("sed 's/^2$/two/; s/^19$/nineteen/' a >new; mv new a; echo made >b");
    let review = project.undo.review(latest(UndoDirection::Undo)).unwrap();
    let text = review.diff.text();
    (project, review, text)
}

#[test]
fn deleted_hunks_are_undone_and_can_be_redone() {
    let (project, review, text) = reviewed();
    let changed = project.tree_state();
    let edited =
        text[..text.find("@@ -16").unwrap()].replace("+two\n", "+two\nwhy a word?\n").replace("-2\n", "-2\nkeep it\n");
    let verdict = review.diff.read(&edited).unwrap();
    assert_eq!(verdict.comments, ["a:2 (the removed `2`): keep it", "a:2: why a word?"]);
    project.undo.undo_hunks(review, &verdict).unwrap();
    assert_eq!((project.read("a"), project.path("b").exists()), (numbers().replacen("2\n", "two\n", 1), false));

    project.apply(UndoDirection::Redo);
    assert_eq!(project.tree_state(), changed);
    project.apply(UndoDirection::Undo);
    assert_eq!(project.read("a"), numbers());
}

#[test]
fn a_diff_that_was_mangled_is_refused() {
    let (_project, review, text) = reviewed();
    let problem = |edited: String| review.diff.read(&edited).err();
    let partial = Some(ReviewError::Partial("a".into(), "@@ -1,5 +1,5 @@".into()));
    assert_eq!(problem(text.clone()), None);
    assert_eq!(problem("not a diff".into()), Some(ReviewError::Stray(1)));
    assert_eq!(problem(text.replace("+two\n", "")), partial);
    assert_eq!(problem(text.replace("+two\n", "+deux\n")), partial);
    assert_eq!(problem(text.replace("@@ -1,5 +1,5 @@\n", "")), Some(ReviewError::Orphan(5)));
    assert!(matches!(problem(text.replace("--- /dev/null\n+++ b/b\n", "")), Some(ReviewError::Orphan(_))));
}
