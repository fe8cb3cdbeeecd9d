//! Tab completion: a slash command at the start of the line, its choices after it, or a path anywhere.

use std::path::Path;

use super::draft::Draft;
use super::file_finder;
use crate::frontend::render::safe;
use crate::util::disk;

/// The most choices that are listed.
const MAX_LISTED: usize = 60;
/// The most files that are listed from all over the project.
const MAX_FOUND: usize = 10;

/// Extends the word before the cursor by the prefix that all candidates share. If that adds nothing, returns a list of
/// the candidates to show. `words` are the commands at the start of a line, and later on a command's choices.
pub fn complete(draft: &mut Draft, words: &[String], folder: &Path) -> Option<String> {
    let word = PartialWord::at_end_of(draft.before());
    let mut choices: Vec<String> = Vec::new();
    if word.sigil.is_empty() && (word.start == 0) == word.text.starts_with('/') {
        choices.extend(words.iter().filter(|name| name.starts_with(word.text)).cloned());
    }
    if choices.is_empty() && word.start < draft.before().len() {
        choices = paths(word.text, folder);
    }
    if choices.is_empty() && word.sigil == "@" && !word.text.is_empty() && !word.text.starts_with(['/', '~']) {
        choices = file_finder::find(word.text, folder);
        if choices.len() > 1 {
            return Some(at_most(choices, MAX_FOUND).join("\n"));
        }
    }
    choices.sort();

    let common = common_prefix(choices.first()?, choices.last()?);
    if choices.len() > 1 && common == word.text {
        return Some(listing(&choices));
    }
    let (start, replacement) = (word.start, word.format(common, choices.len() == 1 && !common.ends_with('/')));
    draft.replace(start, &replacement);
    None
}

/// The unfinished word before the cursor, which may begin with `@` and an opening quote.
struct PartialWord<'a> {
    start: usize,
    /// `@` or nothing.
    sigil: &'a str,
    quote: Option<char>,
    text: &'a str,
}

impl<'a> PartialWord<'a> {
    fn at_end_of(line: &'a str) -> Self {
        let word_at = |end: usize| line[..end].trim_end_matches(|c: char| !c.is_whitespace()).len();
        let open_quote = line.rfind(['"', '\'']).filter(|at| matches!(&line[word_at(*at)..*at], "" | "@"));
        let start = word_at(open_quote.unwrap_or(line.len()));
        let (sigil, rest) = line[start..].split_at(usize::from(line[start..].starts_with('@')));
        let quote = open_quote.and(rest.chars().next());
        Self { start, sigil, quote, text: &rest[usize::from(quote.is_some())..] }
    }

    fn format(&self, text: &str, is_whole: bool) -> String {
        let needs_quote = text.contains(|c: char| c.is_whitespace() || "\\'\"".contains(c));
        let quote = match self.quote.is_some() || needs_quote {
            true if text.contains('"') => "'",
            true => "\"",
            false => "",
        };
        let end = if is_whole { format!("{quote} ") } else { String::new() };
        format!("{}{quote}{text}{end}", self.sigil)
    }
}

fn paths(typed: &str, folder: &Path) -> Vec<String> {
    let (parent, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    disk::entries(&disk::expand(parent, folder, &dirs::home_dir().unwrap_or_default()))
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let is_offered = name.starts_with(start) && (!name.starts_with('.') || !start.is_empty());
            (is_offered && safe(&name) == name)
                .then(|| format!("{parent}{name}{}", if entry.path().is_dir() { "/" } else { "" }))
        })
        .collect()
}

pub fn common_prefix<'a>(a: &'a str, b: &str) -> &'a str {
    crate::util::text::head(a, a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())
}

fn listing(choices: &[String]) -> String {
    let name = |choice: &'_ String| match choice.trim_end_matches('/').rfind('/') {
        Some(slash) if slash > 0 => choice[slash + 1..].to_owned(),
        _ => choice.clone(),
    };
    at_most(choices.iter().map(name).collect(), MAX_LISTED).join("  ")
}

fn at_most(mut names: Vec<String>, most: usize) -> Vec<String> {
    let more = names.split_off(most.min(names.len())).len();
    names.extend((more > 0).then(|| format!("and {more} more")));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tab(line: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("my docs")).unwrap();
        for file in ["my docs/plan b.md", "note1", "note2", ".hidden"] {
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        let mut draft = Draft::new(line);
        complete(&mut draft, &["/mode".into(), "/model".into(), "/help".into()], folder.path())
            .unwrap_or_else(|| draft.take())
    }

    #[test]
    fn commands_complete_only_at_the_start() {
        assert_eq!(tab("/he"), "/help ");
        assert_eq!(tab("/mod"), "/mode");
        assert_eq!(tab("/mode"), "/mode  /model");
        assert_eq!(tab("try /hel"), "try /hel");
    }

    #[test]
    fn paths_are_quoted_where_they_must_be() {
        assert_eq!(tab("it's in no"), "it's in note");
        assert_eq!(tab("see @my"), "see @\"my docs/");
        assert_eq!(tab("see @\"my docs/"), "see @\"my docs/plan b.md\" ");
        assert_eq!(tab("@\"a b\" @.h"), "@\"a b\" @.hidden ");
        assert_eq!(tab("see @Plan"), "see @\"my docs/plan b.md\" ");
        assert_eq!(tab("@nte"), "note1\nnote2");
        assert_eq!(tab("@"), "my docs/  note1  note2");
    }
}
