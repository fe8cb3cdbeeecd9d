//! `/diff`, and `/diff edit` with what comes back from the editor.

use std::io::Write;

use super::undo::ChangesArgument;
use crate::engine::Engine;
use crate::engine::slow_command::OnCancel;
use crate::protocol::Event;
use crate::protocol::slash::{Argument, Misuse, first_word};
use crate::workspace::undo::{PendingReview, Undo, UndoDirection, UndoRequest, UndoScope};

/// `[all | edit] [ID] [PATH...]`.
pub struct DiffArgument(DiffForm, ChangesArgument);

#[derive(PartialEq)]
enum DiffForm {
    Latest,
    All,
    Edit,
}

/// What came of a diff that the user edited.
#[derive(Default)]
struct ReviewResult {
    report: Option<String>,
    comments: Vec<String>,
    problem: Option<String>,
}

impl Argument for DiffArgument {
    fn read(text: &str) -> Result<Self, Misuse> {
        let (form, rest) = match first_word(text) {
            (word, rest) if word.eq_ignore_ascii_case("all") => (DiffForm::All, rest),
            (word, rest) if word.eq_ignore_ascii_case("edit") => (DiffForm::Edit, rest),
            _ => (DiffForm::Latest, text),
        };
        ChangesArgument::read(rest).map(|changes| Self(form, changes))
    }
}

impl Engine {
    pub(super) fn show_diff(&mut self, DiffArgument(form, changes): DiffArgument) {
        let task = changes.task;
        let mut request = changes.request(UndoDirection::Undo);
        match form {
            DiffForm::Edit => return self.after_task_in_script(task, move |engine| engine.edit_diff(request)),
            DiffForm::All if task.is_none() => request.scope = UndoScope::All,
            _ => {}
        }
        self.after_task_in_script(task, move |engine| {
            if let Some(id) = task.filter(|id| engine.has_copy(*id)) {
                return engine.show_copy_diff(id, request.names);
            }
            let undo = engine.session.workspace.undo.clone();
            let diff = move || undo.diff(request);
            engine.after_blocking(diff, OnCancel::Abandon, |engine, diff| match diff {
                Ok(diff) => engine.outbox.push(Event::Diff(diff)),
                Err(error) => engine.list(error.to_string()),
            });
        });
    }

    fn edit_diff(&mut self, request: UndoRequest) {
        if !self.services.attended {
            return self.warn("/diff edit needs a terminal.");
        }
        let task = if let UndoScope::Task(id) = request.scope { Some(id) } else { None };
        if let Some(id) = task.filter(|id| self.has_copy(*id)) {
            return self.warn(format!("The change of {id} is in its own copy. /keep {id} first, and then edit it."));
        }
        if self.refuses_undo(task) {
            return;
        }
        let undo = self.session.workspace.undo.clone();
        let review = move || undo.review(request);
        self.after_blocking(review, OnCancel::Abandon, |engine, review| match review {
            Ok(review) => {
                engine.outbox.push(Event::EditDiff(review.diff.text()));
                engine.session.review = Some(review);
            }
            Err(error) => engine.list(error.to_string()),
        });
    }

    pub(in crate::engine) fn take_edited_diff(&mut self, edited: String) {
        // A message from outside may have started a turn while the editor was open.
        let review = self.session.review.take().filter(|_| self.session.foreground.is_none());
        let undo = self.session.workspace.undo.clone();
        let act = move || {
            act_on(review, &edited, &undo).unwrap_or_else(|why| {
                let problem = format!("Nothing was changed, because {why}. {}", keep(&edited));
                ReviewResult { problem: Some(problem), ..ReviewResult::default() }
            })
        };
        self.after_blocking(act, OnCancel::Finish, |engine, ReviewResult { report, comments, problem }| {
            match (report, problem) {
                (Some(report), _) => engine.report_undo("/diff edit", report),
                (None, Some(problem)) => engine.warn(problem),
                (None, None) if comments.is_empty() => engine.list("The diff is unchanged."),
                (None, None) => {}
            }
            if !comments.is_empty() {
                engine.outbox.push(Event::Draft(comments.join("\n")));
            }
        });
    }
}

fn act_on(review: Option<PendingReview>, edited: &str, undo: &Undo) -> Result<ReviewResult, String> {
    let review = review.ok_or("the conversation has moved on")?;
    let verdict = review.diff.read(edited).map_err(|error| format!("the diff can't be read: {error}"))?;
    let report = undo.undo_hunks(review, &verdict);
    let report = report.map_err(|error| format!("the undo failed ({})", error.to_string().trim_end_matches('.')))?;
    Ok(ReviewResult { report, comments: verdict.comments, problem: None })
}

/// Saves the user's text, and says where. If that fails, it gives the text itself.
fn keep(edited: &str) -> String {
    let file = tempfile::Builder::new().prefix("steerline-").suffix(".diff").disable_cleanup(true).tempfile();
    match file.and_then(|mut file| writeln!(file, "{edited}").map(|()| file.path().to_owned())) {
        Ok(path) => format!("Your text is kept in {}", path.display()),
        Err(_) => format!("Your text was:\n{edited}"),
    }
}
