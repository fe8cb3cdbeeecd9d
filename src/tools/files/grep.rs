//! The `grep` tool searches the text of files with ripgrep's engine.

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

use super::filter::GlobFilter;
use super::path::display_name;
use super::search::{CancellableReader, SearchOutput, SearchScope};
use super::text_file::{MAX_FILE_BYTES, TextFile};
use crate::protocol::CallDetail;
use crate::protocol::ToolView;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{Parameter, Tool, ToolContext, ToolError, ToolInfo, lenient, parse, spec};
use crate::util::disk::{self, blocking};
use crate::util::text::{self, count};

const MAX_MATCHES: usize = 200;
const MAX_SHOWN_LINE_BYTES: usize = 500;
/// A file with a longer line is counted as not searched.
const MAX_LINE_BYTES: usize = 16 << 20;

const INFO: ToolInfo = ToolInfo {
    name: "grep",
    aliases: &["Grep"],
    parameters: &[
        Parameter::new("path", &["file_path", "filePath", "file", "filename", "directory", "dir", "folder"]),
        Parameter::new("pattern", &["query", "regex", "search", "text"]),
        Parameter::new("glob", &["include", "file_pattern"]),
        Parameter::new("ignore_case", &["ignoreCase", "case_insensitive", "-i"]),
    ],
    describe: |call| CallDetail::Search { pattern: call.text("pattern"), path: call.text("path") },
};

/// This is the `grep` tool, which searches inside files.
pub struct Grep;

#[derive(Deserialize)]
struct GrepArguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    ignore_case: bool,
}

#[async_trait]
impl Tool for Grep {
    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "pattern": {"type": "string", "description": "Regex; (?i) ignores case"},
            "path": {"type": "string", "description": "Omit to search everything"},
            "glob": {"type": "string", "description": "Only files like *.py"},
        });
        spec(
            INFO.name,
            "Search the text inside files. Gives path:line:text for each match.",
            json!({"type": "object", "properties": properties, "required": ["pattern"]}),
        )
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let mut arguments: GrepArguments = parse(arguments)?;
        arguments.glob.take_if(|glob| glob.trim().is_empty());
        if arguments.glob.is_none() {
            arguments.glob = arguments.path.take_if(|path| path.contains('*'));
        }
        let scope = SearchScope::resolve(arguments.path.as_deref(), context).await?;
        let context = context.clone();
        blocking(move || grep(&arguments, &scope, &context)).await
    }
}

fn grep(arguments: &GrepArguments, scope: &SearchScope, context: &ToolContext) -> Result<ToolResult, ToolError> {
    let mut notes = String::new();
    let matcher = matcher(arguments, &mut notes)?;
    let bases = vec![scope.root.path.clone(), context.workspace.paths.cwd.clone()];
    let filter = arguments.glob.as_ref().map(|glob| GlobFilter::new(glob, bases)).transpose()?;
    let SearchOutput { mut text, lines, more } = search(scope, &matcher, filter.as_ref(), context)?;
    if lines == 0 {
        let among = arguments.glob.as_ref().map(|glob| format!(" among {}", text::head(glob, 200))).unwrap_or_default();
        text += &format!("No matches in {}{among}. Ignored and binary files are skipped.", scope.root.path.display());
        // No pattern matches invalid bytes, which may be why a search of one file found nothing.
        let file = disk::read_limited(&scope.root.path, MAX_FILE_BYTES).ok().and_then(TextFile::decode);
        if let Some(invalid) = file.and_then(|file| file.invalid()) {
            text += &format!("\n[In {}, {invalid}. No pattern matches such bytes.]", scope.root.name);
        }
    }
    let summary = format!("{}{}", if more { "over " } else { "" }, count(lines, "matching line"));
    Ok(ToolResult::done(notes + &text).shown_as(ToolView::Summary(summary)))
}

fn search(
    scope: &SearchScope,
    matcher: &RegexMatcher,
    filter: Option<&GlobFilter>,
    context: &ToolContext,
) -> Result<SearchOutput, ToolError> {
    let results = scope.search(MAX_MATCHES, context, || {
        let mut searcher =
            SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES)).build();
        let matcher = matcher.clone();
        move |entry: &DirEntry| {
            let is_wanted = entry.depth() == 0 || filter.is_none_or(|filter| filter.matches(entry.path()));
            if is_wanted && entry.file_type().is_some_and(|kind| kind.is_file()) {
                matches_in(entry.path(), &mut searcher, &matcher, context)
            } else {
                Ok(Vec::new())
            }
        }
    })?;
    Ok(results.output())
}

/// A pattern that is no valid regex, such as `call(`, is taken as plain text.
fn matcher(arguments: &GrepArguments, notes: &mut String) -> Result<RegexMatcher, ToolError> {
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
    context: &ToolContext,
) -> io::Result<Vec<String>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path)?;
    let mut lines = Vec::new();
    let sink = sinks::Bytes(|number, line| {
        let (shown, had_errors) = excerpt(line.trim_ascii_end(), matcher);
        let note = if had_errors { " [\u{fffd} stands for bytes that are not valid UTF-8]" } else { "" };
        lines.push(format!("{}:{number}:{shown}{note}", display_name(path, &context.workspace.paths)));
        Ok(lines.len() <= MAX_MATCHES)
    });
    searcher.search_reader(matcher, CancellableReader(file, &context.cancel), sink)?;
    Ok(lines)
}

/// A long line is cut down to the part around its first match. The flag says whether it shows invalid bytes.
fn excerpt(line: &[u8], matcher: &RegexMatcher) -> (String, bool) {
    let (whole, had_errors) = text::decode_fragment(line);
    if line.len() <= MAX_SHOWN_LINE_BYTES {
        return (whole.into_owned(), had_errors);
    }
    let found = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = found.saturating_sub(MAX_SHOWN_LINE_BYTES / 4);
    let end = line.len().min(start + MAX_SHOWN_LINE_BYTES);
    let mark = |cut: bool| if cut { "[...]" } else { "" };
    let (shown, _) = text::decode_fragment(&line[start..end]);
    // The cuts may have split a character.
    let shown = shown.trim_matches(char::REPLACEMENT_CHARACTER);
    let had_errors = had_errors && shown.contains(char::REPLACEMENT_CHARACTER);
    (format!("{}{shown}{}", mark(start > 0), mark(end < line.len())), had_errors)
}
