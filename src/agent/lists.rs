//! Fits the lists of skills and named agents to the model's context window.

use super::context_usage::share_of_window;
use super::{Run, Step};
use crate::util::text::{count, one_line};

/// What each list may take, in percent of the window.
const LIST_SHARE: u64 = 10;
/// A list this short is always sent whole, so that the first request need not wait to learn the window.
const MIN_LIST_BYTES: u64 = 4096;
const MAX_LIST_BYTES: u64 = 64 * 1024;
/// Descriptions are cut to the first of these lengths at which the list fits. Only then are entries left out.
const DESCRIPTION_CHARS: [usize; 4] = [500, 250, 120, 60];

const SKILLS_PREAMBLE: &str = "Skills are instructions for particular jobs. When the job at hand fits one, read its file \
    first and follow it. Paths in it start from its folder.";

/// One skill or named agent, as the model is told of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListEntry {
    /// What the model needs in order to use it. Unlike the description, this is never cut.
    pub label: String,
    pub description: String,
}

impl Run {
    /// Returns the entries that fit, and adds a warning if they are not the whole list. `noun` says what an entry is.
    pub(super) async fn fit_list(
        &self,
        entries: &[ListEntry],
        noun: &str,
        warnings: &mut Vec<String>,
    ) -> Step<Vec<ListEntry>> {
        let size = |entries: &[ListEntry]| entries.iter().map(|entry| line(entry).len() as u64).sum::<u64>();
        let mut list = entries.to_vec();
        if size(&list) <= MIN_LIST_BYTES {
            return Ok(list);
        }
        let window = self.unless_cancelled(self.model.window()).await?;
        let room = share_of_window(window, LIST_SHARE).clamp(MIN_LIST_BYTES, MAX_LIST_BYTES);
        for chars in DESCRIPTION_CHARS {
            if size(&list) > room {
                list.iter_mut().for_each(|entry| entry.description = one_line(&entry.description, chars));
            }
        }
        let mut taken = 0;
        list.retain(|entry| {
            taken += line(entry).len() as u64;
            taken <= room
        });
        let loss = match entries.len() - list.len() {
            0 if list == entries => return Ok(list),
            0 => "their descriptions are cut".to_owned(),
            left_out => format!("the model is not told of {}", count(left_out, noun)),
        };
        warnings.push(format!(
            "The list of {noun}s is shortened to fit the context window: {loss}. You can still use all of them by name."
        ));
        Ok(list)
    }
}

/// The part of the system prompt that lists the skills. It is empty without any.
pub(super) fn skills_prompt(skills: &[ListEntry]) -> String {
    if skills.is_empty() {
        return String::new();
    }
    format!("\n\n{SKILLS_PREAMBLE}{}", skills.iter().map(line).collect::<String>())
}

fn line(entry: &ListEntry) -> String {
    format!("\n- {}: {}", entry.label, entry.description)
}
