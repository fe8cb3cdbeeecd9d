//! What else to show a model whose search found nothing. A hook would not see these looks, so hooks turn them off.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::document::Document;
use super::grep::search;
use super::place::Place;
use super::search::{Scope, is_hidden};
use crate::disk;
use crate::disk::ignores::walker;
use crate::tools::Context;

const MAX_HINTS: usize = 5;
const SHORT_FILE_BYTES: u64 = 1024;
/// Nobody asked for a hint, so a huge folder goes without.
const HINT_TIME: Duration = Duration::from_secs(1);

/// For a search of one file that found nothing: either the pattern or the file was a wrong guess. Blocks.
pub fn after_no_match(file: &Place, matcher: &RegexMatcher, context: &Context) -> Option<String> {
    let may_show = !context.is_hooked && is_in_plain_view(&file.path, context);
    let bytes = may_show.then(|| disk::read_limited(&file.path, SHORT_FILE_BYTES).ok()).flatten();
    let own = bytes.and_then(|bytes| Document::decode(&bytes)).filter(|document| !document.text.trim().is_empty());
    let own = own.map(|document| format!(" It is short, and holds:\n{}", document.text.trim_end()));
    let others = elsewhere(matcher, context).map(|lines| format!("\n[Other files have these matches:]\n{lines}"));
    own.into_iter().chain(others).reduce(|own, others| own + &others)
}

/// The first files in the working folder that hold `word`. Blocks.
pub fn mentions(word: &str, context: &Context) -> Option<String> {
    let lines = elsewhere(&RegexMatcherBuilder::new().fixed_strings(true).word(true).build(word).ok()?, context)?;
    let mut files: Vec<_> = lines.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
    files.dedup();
    Some(files.join(", "))
}

/// Secrets are kept in files that are hidden or ignored, and a narrow search may be meant to spare them.
fn is_in_plain_view(file: &Path, context: &Context) -> bool {
    let is_listed = |path: &Path| {
        let entries = path.parent().map(|folder| walker(folder).hidden(true).max_depth(Some(1)).build());
        entries.is_some_and(|entries| entries.flatten().any(|entry| entry.path() == path))
    };
    let cwd = &context.paths.cwd;
    file.starts_with(cwd) && !is_hidden(file, context) && file.ancestors().take_while(|path| path != cwd).all(is_listed)
}

/// A few matches from the whole working folder, for a call that looked in the wrong place.
fn elsewhere(matcher: &RegexMatcher, context: &Context) -> Option<String> {
    if context.is_hooked {
        return None;
    }
    let scope = Scope { root: Place::at(context.paths.cwd.clone(), &context.paths), notes: String::new() };
    let context = Context { cancel: context.cancel.child_token(), ..context.clone() };
    let (done, ended) = mpsc::channel::<()>();
    let cancel = context.cancel.clone();
    std::thread::spawn(move || {
        let _ = ended.recv_timeout(HINT_TIME);
        cancel.cancel();
    });
    let found = search(&scope, matcher, None, MAX_HINTS, &context).ok()?;
    drop(done);
    (found.lines > 0).then_some(found.text)
}
