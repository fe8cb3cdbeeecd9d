//! The `grep` tool searches the text of files with ripgrep's engine.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use async_trait::async_trait;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch};
use ignore::DirEntry;
use serde::Deserialize;
use serde_json::json;

use super::filter::GlobFilter;
use super::path::display_name;
use super::result_bytes;
use super::search::{CancellableReader, SearchOutput, SearchScope};
use super::text_file::{MAX_FILE_BYTES, TextFile};
use crate::protocol::CallDetail;
use crate::protocol::ToolView;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{OnUnknown, Parameter, Tool, ToolContext, ToolError, ToolInfo, lenient, parse, spec};
use crate::util::disk::{self, blocking};
use crate::util::text::{self, count};

const MAX_MATCHES: usize = 200;
const MAX_CONTEXT_LINES: usize = 500;
const MAX_SHOWN_LINE_BYTES: usize = 500;
const GROUP_SEPARATOR: &str = "--\n";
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
        Parameter::new("context", &["context_lines", "-C"]),
        Parameter::new("before", &["-B"]),
        Parameter::new("after", &["-A"]),
        Parameter::new("files_only", &["filesOnly", "files_with_matches", "-l"]),
    ],
    on_unknown: OnUnknown::Mention,
    splitter: None,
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
    #[serde(default, deserialize_with = "lenient::number")]
    context: Option<usize>,
    #[serde(default, deserialize_with = "lenient::number")]
    before: Option<usize>,
    #[serde(default, deserialize_with = "lenient::number")]
    after: Option<usize>,
    #[serde(default, deserialize_with = "lenient::flag")]
    files_only: bool,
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
            "context": {"type": "integer", "description": "Lines on each side"},
            "files_only": {"type": "boolean"},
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
    let SearchOutput { mut text, lines, more } = search(arguments, scope, &matcher, filter.as_ref(), context)?;
    if text.starts_with(GROUP_SEPARATOR) {
        text.drain(..GROUP_SEPARATOR.len());
    }
    if [arguments.context, arguments.before, arguments.after]
        .into_iter()
        .flatten()
        .any(|lines| lines > MAX_CONTEXT_LINES)
    {
        notes += &format!("[The context is limited to {MAX_CONTEXT_LINES} lines on each side.]\n");
    }
    if lines == 0 {
        let among = arguments.glob.as_ref().map(|glob| format!(" among {}", text::head(glob, 200))).unwrap_or_default();
        text += &format!("No matches in {}{among}. Ignored and binary files are skipped.", scope.root.path.display());
        // No pattern matches invalid bytes, which may be why a search of one file found nothing.
        let file = disk::read_limited(&scope.root.path, MAX_FILE_BYTES).ok().and_then(TextFile::decode);
        if let Some(invalid) = file.and_then(|file| file.invalid()) {
            text += &format!("\n[In {}, {invalid}. No pattern matches such bytes.]", scope.root.name);
        }
    }
    let summary = format!(
        "{}{}",
        if more { "over " } else { "" },
        count(lines, if arguments.files_only { "file" } else { "matching line" })
    );
    Ok(ToolResult::done(notes + &text).shown_as(ToolView::Summary(summary)))
}

fn search(
    arguments: &GrepArguments,
    scope: &SearchScope,
    matcher: &RegexMatcher,
    filter: Option<&GlobFilter>,
    context: &ToolContext,
) -> Result<SearchOutput, ToolError> {
    let lines_around = |side: Option<usize>| {
        side.or(arguments.context).filter(|_| !arguments.files_only).unwrap_or(0).min(MAX_CONTEXT_LINES)
    };
    let mut builder = SearcherBuilder::new();
    builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES));
    builder.before_context(lines_around(arguments.before)).after_context(lines_around(arguments.after));
    let results = scope.search(MAX_MATCHES, context, || {
        let mut searcher = builder.build();
        let matcher = matcher.clone();
        move |entry: &DirEntry| {
            let is_wanted = entry.depth() == 0 || filter.is_none_or(|filter| filter.matches(entry.path()));
            if is_wanted && entry.file_type().is_some_and(|kind| kind.is_file()) {
                matches_in(entry.path(), &mut searcher, &matcher, arguments.files_only, context)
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
    files_only: bool,
    context: &ToolContext,
) -> io::Result<Vec<String>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path)?;
    let has_context = searcher.before_context() + searcher.after_context() > 0;
    let before = if has_context { GROUP_SEPARATOR.into() } else { String::new() };
    let mut sink = MatchSink { path, context, matcher, files_only, matches: Vec::new(), before, bytes: 0 };
    searcher.search_reader(matcher, CancellableReader(file, &context.cancel), &mut sink)?;
    Ok(sink.matches)
}

/// This collects one file's matches in grep's own format: `path:line:text`, and `path-line-text` for context.
struct MatchSink<'a> {
    path: &'a Path,
    context: &'a ToolContext,
    matcher: &'a RegexMatcher,
    files_only: bool,
    /// Each holds one matching line with its context, so that limits count matches.
    matches: Vec<String>,
    /// These lines lead up to the next match.
    before: String,
    bytes: usize,
}

impl MatchSink<'_> {
    fn name(&self) -> String {
        display_name(self.path, &self.context.workspace.paths)
    }

    fn line(&mut self, separator: char, number: Option<u64>, line: &[u8]) -> String {
        let (shown, had_errors) = excerpt(line.trim_ascii_end(), self.matcher);
        let note = if had_errors { " [\u{fffd} stands for bytes that are not valid UTF-8]" } else { "" };
        let line = format!("{}{separator}{}{separator}{shown}{note}", self.name(), number.unwrap_or_default());
        self.bytes += line.len();
        line
    }
}

impl Sink for MatchSink<'_> {
    type Error = io::Error;

    /// It takes one match more than can be shown, so that the result can say that there are more.
    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        if self.files_only {
            self.matches.push(self.name());
            return Ok(false);
        }
        let had_room = self.matches.is_empty() || self.bytes <= result_bytes(self.context);
        let line = self.line(':', found.line_number(), found.bytes());
        self.matches.push(std::mem::take(&mut self.before) + &line);
        Ok(had_room && self.matches.len() <= MAX_MATCHES)
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        let line = self.line('-', near.line_number(), near.bytes());
        // One match's context must not crowd out the match itself, so the lines that are furthest from it go.
        let room = result_bytes(self.context) / 2;
        match (near.kind(), self.matches.last_mut()) {
            (SinkContextKind::After, Some(last)) if last.len() > room + room / 2 => {}
            (SinkContextKind::After, Some(last)) => last.extend(["\n", &line]),
            _ => self.before.extend([&line, "\n"]),
        }
        if self.before.len() > room {
            let kept = text::tail(&self.before, room).split_once('\n').map_or("", |(_, lines)| lines);
            self.before = [GROUP_SEPARATOR, kept].concat();
        }
        Ok(true)
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        self.before = GROUP_SEPARATOR.into();
        Ok(true)
    }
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
