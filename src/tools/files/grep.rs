//! The `grep` tool: searches the text of files with ripgrep's engine.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use async_trait::async_trait;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::DirEntry;
use serde::Deserialize;
use serde_json::json;

use super::filter::Filter;
use super::search::{Cancellable, Listing, Scope};
use super::{hints, place};
use crate::conversation::{ToolResult, ToolSpec};
use crate::disk::blocking;
use crate::protocol::ToolView;
use crate::text::{self, count};
use crate::tools::{Context, Tool, ToolError, lenient, parse, spec};

const MAX_MATCHES: usize = 200;
const MAX_SHOWN_LINE_BYTES: usize = 500;
/// A file with a longer line is counted as not searched.
const MAX_LINE_BYTES: usize = 16 << 20;

pub struct Grep;

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    ignore_case: bool,
}

#[async_trait]
impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "pattern": {"type": "string", "description": "Regex; (?i) ignores case"},
            "path": {"type": "string", "description": "Omit to search everything"},
            "glob": {"type": "string", "description": "Only files like *.py"},
        });
        spec(
            "grep",
            "Search the text inside files. Gives path:line:text for each match.",
            json!({"type": "object", "properties": properties, "required": ["pattern"]}),
        )
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn run(&self, arguments: &str, context: &Context) -> Result<ToolResult, ToolError> {
        let mut arguments: Arguments = parse(arguments)?;
        arguments.glob.take_if(|glob| glob.trim().is_empty());
        if arguments.glob.is_none() {
            arguments.glob = arguments.path.take_if(|path| path.contains('*'));
        }
        let scope = Scope::find(arguments.path.as_deref(), context).await?;
        let context = context.clone();
        blocking(move || grep(&arguments, scope, &context)).await
    }
}

fn grep(arguments: &Arguments, mut scope: Scope, context: &Context) -> Result<ToolResult, ToolError> {
    let matcher = matcher(arguments, &mut scope.notes)?;
    let bases = vec![scope.root.path.clone(), context.paths.cwd.clone()];
    let filter = arguments.glob.as_ref().map(|glob| Filter::new(glob, bases)).transpose()?;
    let Listing { mut text, lines, more } = search(&scope, &matcher, filter.as_ref(), MAX_MATCHES, context)?;
    if lines == 0
        && scope.root.path.is_file()
        && let Some(leads) = hints::after_no_match(&scope.root, &matcher, context)
    {
        text += &format!("No matches in {}.{leads}", scope.root.name);
    } else if lines == 0 {
        let among = arguments.glob.as_ref().map(|glob| format!(" among {}", text::head(glob, 200))).unwrap_or_default();
        text += &format!(
            "No matches in {}{among}. Ignored and binary files are skipped. Try a shorter pattern, or (?i) before it.",
            scope.root.path.display()
        );
    }
    let summary = format!("{}{}", if more { "over " } else { "" }, count(lines, "matching line"));
    Ok(ToolResult::done(scope.notes + &text).shown_as(ToolView::Summary(summary)))
}

pub fn search(
    scope: &Scope,
    matcher: &RegexMatcher,
    filter: Option<&Filter>,
    limit: usize,
    context: &Context,
) -> Result<Listing, ToolError> {
    let findings = scope.search(limit, context, || {
        let mut searcher =
            SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES)).build();
        let matcher = matcher.clone();
        move |entry: &DirEntry| {
            let admitted = entry.depth() == 0 || filter.is_none_or(|filter| filter.admits(entry.path()));
            if admitted && entry.file_type().is_some_and(|kind| kind.is_file()) {
                matches_in(entry.path(), &mut searcher, &matcher, context)
            } else {
                Ok(Vec::new())
            }
        }
    })?;
    Ok(findings.listing())
}

/// A pattern that is no valid regex, such as `call(`, is taken as plain text.
fn matcher(arguments: &Arguments, notes: &mut String) -> Result<RegexMatcher, ToolError> {
    let failure = |why: &str| ToolError::Failed(format!("Can't search for that pattern: {why}."));
    if arguments.pattern.is_empty() {
        return Err(failure("it is empty. To list files, use glob"));
    }
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(arguments.ignore_case).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    builder.build(&arguments.pattern).or_else(|error| {
        if matches!(error.kind(), grep_regex::ErrorKind::NotAllowed(_)) {
            return Err(failure("a match can't span lines. Search for one of them"));
        }
        let error = error.to_string();
        let why = text::one_line(error.lines().last().unwrap_or_default().trim_start_matches("error: "), 200);
        *notes += &format!("[Searched as plain text, since it is not a valid regex: {why}.]\n");
        builder.fixed_strings(true).build(&arguments.pattern).map_err(|_| failure(&why))
    })
}

fn matches_in(
    path: &Path,
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    context: &Context,
) -> io::Result<Vec<String>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path)?;
    let mut lines = Vec::new();
    let sink = sinks::Bytes(|number, line| {
        lines.push(format!(
            "{}:{number}:{}",
            place::name(path, &context.paths),
            excerpt(line.trim_ascii_end(), matcher)
        ));
        Ok(lines.len() <= MAX_MATCHES)
    });
    searcher.search_reader(matcher, Cancellable(file, &context.cancel), sink)?;
    Ok(lines)
}

/// A long line is cut down to the part around its first match.
fn excerpt(line: &[u8], matcher: &RegexMatcher) -> String {
    if line.len() <= MAX_SHOWN_LINE_BYTES {
        return String::from_utf8_lossy(line).into_owned();
    }
    let found = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = found.saturating_sub(MAX_SHOWN_LINE_BYTES / 4);
    let end = line.len().min(start + MAX_SHOWN_LINE_BYTES);
    let mark = |cut: bool| if cut { "[...]" } else { "" };
    let shown = String::from_utf8_lossy(&line[start..end]);
    format!("{}{}{}", mark(start > 0), shown.trim_matches(char::REPLACEMENT_CHARACTER), mark(end < line.len()))
}
