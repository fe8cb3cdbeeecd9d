//! `/batch`: one task for each line, and one summary at the end.

use crate::engine::Engine;
use crate::engine::questions::CommandQuestion;
use crate::engine::slow_command::OnCancel;
use crate::protocol::slash::{BatchSource, TaskOptions};
use crate::protocol::{TaskId, TaskStatus};
use crate::util::disk::read_limited;
use crate::util::text::{DecodedText, count, some_of};

pub const MAX_PROMPTS: usize = 1000;
const MAX_FILE_BYTES: u64 = 8 << 20;

impl Engine {
    pub(in crate::engine) fn batch(&mut self, BatchSource { options, file }: BatchSource) {
        let Some(file) = file else { return self.ask(CommandQuestion::Batch(options, Vec::new())) };
        let path = self.session.workspace.paths.expand(&file);
        let read = move || read_limited(&path, MAX_FILE_BYTES).map(|bytes| DecodedText::new(&bytes));
        self.after_blocking(read, OnCancel::Abandon, move |engine, read| match read {
            Ok(decoded) if decoded.text.contains('\0') => {
                engine.warn(format!("Nothing was started: {} is not a text file.", file.display()))
            }
            Ok(DecodedText { invalid: Some(invalid), .. }) => {
                engine.warn(format!("Nothing was started. In {}, {invalid}. Save it as UTF-8.", file.display()))
            }
            Ok(decoded) => engine.start_batch(options, &decoded.into_lf()),
            Err(error) => engine.warn(format!("Nothing was started. Can't read {}: {error}", file.display())),
        });
    }

    /// Starts every task, or none.
    pub(in crate::engine) fn start_batch(&mut self, options: TaskOptions, text: &str) {
        let (prompts, ticked) = prompts(text);
        if ticked > 0 {
            self.tell(format!("Skipped {}.", count(ticked, "ticked item")));
        }
        match prompts.len() {
            0 => return self.warn("Nothing was started: there are no prompts."),
            1..=MAX_PROMPTS => {}
            all => {
                return self
                    .warn(format!("Nothing was started: that is {all} prompts, and the limit is {MAX_PROMPTS}."));
            }
        }
        let (composer, typed) = (self.composer(), prompts.iter().map(|(_, prompt)| prompt.clone()).collect());
        let compose_all = move || {
            let compose = |(number, prompt): &(usize, String)| {
                composer
                    .compose(prompt, Vec::new())
                    .map_err(|reason| format!("Nothing was started. Line {number}: {reason}"))
            };
            prompts.iter().map(compose).collect::<Result<Vec<_>, String>>()
        };
        self.after_blocking(compose_all, OnCancel::HandBack(typed), move |engine, composed| match composed {
            Ok(messages) => {
                let messages: Vec<_> = messages.into_iter().map(|composed| engine.warn_about(composed)).collect();
                match messages.into_iter().map(|message| engine.start_agent(message, &options, true)).collect() {
                    Ok(ids) => engine.session.state.tasks.batches.push(ids),
                    Err(reason) => return engine.warn(reason),
                }
                engine.after_starting_tasks();
            }
            Err(reason) => engine.warn(reason),
        });
    }

    pub(super) fn summarise_batch(&mut self, ended: TaskId) {
        let tasks = &mut self.session.state.tasks;
        let is_over = |ids: &mut Vec<TaskId>| {
            ids.contains(&ended) && ids.iter().rev().all(|id| tasks.all[id].status != TaskStatus::Running)
        };
        let Some(ids) = tasks.batches.extract_if(.., is_over).next() else { return };
        let with = |status| {
            ids.iter().filter(|id| tasks.all[*id].status == status).map(ToString::to_string).collect::<Vec<_>>()
        };
        let (completed, failed, stopped) =
            (with(TaskStatus::Completed), with(TaskStatus::Failed), with(TaskStatus::Stopped));
        let mut summary = format!(
            "Batch of {} done: {} completed, {} failed",
            count(ids.len(), "task"),
            completed.len(),
            failed.len()
        );
        summary.extend(some_of(failed).map(|names| format!(" ({names})")));
        if !stopped.is_empty() {
            summary += &format!(", {} stopped", stopped.len());
        }
        self.list(summary + ".");
    }
}

/// Returns the prompts, each with the number of its first line, and how many ticked items were left out.
fn prompts(text: &str) -> (Vec<(usize, String)>, usize) {
    let mut items: Vec<(usize, String, ListMarker)> = Vec::new();
    // The indentation of the list item that an indented line would continue.
    let mut open_item = None;
    let (mut is_in_comment, mut is_in_code) = (false, false);
    for (number, line) in (1..).zip(text.lines()) {
        let indent = line.chars().take_while(|c| c.is_whitespace()).count();
        let is_inside = open_item.is_some_and(|item| indent > item);
        // An item's block of code is kept as it is, though its lines may look like comments or items.
        let is_fence = is_inside && !is_in_comment && line.trim_start().starts_with("```");
        is_in_code &= is_inside || line.trim().is_empty();
        if let Some((_, item, _)) = items.last_mut().filter(|_| is_in_code || is_fence) {
            is_in_code ^= is_fence && line.matches("```").count() == 1;
            item.extend(["\n", line]);
            continue;
        }
        if is_in_comment || line.trim_start().starts_with("<!--") {
            is_in_comment = !line.contains("-->");
            continue;
        }
        match (prompt(line), items.last_mut()) {
            (Some((more, ListMarker::None)), Some((_, item, _))) if is_inside => *item += &format!("\n{more}"),
            (Some((text, marker)), _) => {
                open_item = (marker != ListMarker::None).then_some(indent);
                items.push((number, text.to_owned(), marker));
            }
            (None, _) if is_inside || line.trim().is_empty() => {}
            (None, _) => open_item = None,
        }
    }
    let ticked = items.extract_if(.., |(_, _, marker)| *marker == ListMarker::Ticked).count();
    (items.into_iter().map(|(number, text, _)| (number, text)).collect(), ticked)
}

/// The marker is what a line of a list starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ListMarker {
    None,
    Open,
    Ticked,
}

/// Splits a line into its text and its list marker; `None` for a blank line or a comment.
fn prompt(line: &str) -> Option<(&str, ListMarker)> {
    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let after_marker = match unnumbered.len() < line.len() {
        true => unnumbered.strip_prefix(['.', ')']),
        false => line.strip_prefix(['-', '*', '+', '•']),
    };
    let item = after_marker
        .filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
        .unwrap_or(line)
        .trim_start();
    let is_ticked = item.starts_with("[x]") || item.starts_with("[X]");
    let item = ["[ ]", "[\u{a0}]", "[x]", "[X]"]
        .iter()
        .find_map(|check| item.strip_prefix(check))
        .unwrap_or(item)
        .trim_start();
    let names_an_issue = line.strip_prefix('#').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let is_comment = !names_an_issue && ["#", "//"].iter().any(|start| line.starts_with(start));
    let is_rule = item.chars().all(|c| "-=*_`".contains(c));
    let marker = match (is_ticked, item.len() < line.len()) {
        (true, _) => ListMarker::Ticked,
        (false, true) => ListMarker::Open,
        (false, false) => ListMarker::None,
    };
    (!is_comment && !is_rule).then_some((item, marker))
}

#[cfg(test)]
mod tests {
    fn prompt(line: &str) -> Option<&str> {
        super::prompt(line).map(|(text, _)| text)
    }

    #[test]
    fn no_line_of_a_long_comment_is_a_prompt() {
        let (prompts, _) = super::prompts("<!-- a title -->\n- new\n<!--\n- old\n-->\n- last");
        assert_eq!(prompts, [(2, "new".to_owned()), (6, "last".to_owned())]);
    }

    #[test]
    fn the_code_of_an_item_stays_whole() {
        let code = "  ```c\n  #include <a.h>\n\n  - 1\n  ```";
        let (prompts, _) = super::prompts(&format!("- fix\n{code}\n  # a note\n- next"));
        assert_eq!(prompts, [(1, format!("fix\n{code}")), (8, "next".to_owned())]);
    }

    #[test]
    fn markers_go_and_the_text_stays() {
        for line in [
            "fix it",
            " - fix it ",
            "* [ ] fix it",
            "- [\u{a0}] fix it",
            "12. fix it",
            "3)\tfix it",
            "\u{feff}• fix it",
        ] {
            assert_eq!(prompt(line), Some("fix it"), "{line}");
        }
        for line in ["3.5 is too slow", "-v is broken", "*.rs needs a header", "#123 is still open"] {
            assert_eq!(prompt(line), Some(line));
        }
        for line in ["", " ", "# title", "// later", "---", "-", "```"] {
            assert_eq!(prompt(line), None, "{line}");
        }
    }
}
