//! This module reads and writes OpenAI's patch format, which it calls V4A. It has no line numbers: a hunk is placed
//! by its own lines, and by the lines after `@@` that come somewhere before it.

use std::fmt;

use crate::util::text::one_line;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";

/// A patch is a list of changes to files, which are made in order.
pub struct Patch(pub Vec<FilePatch>);

/// This is what a patch does to one file.
pub struct FilePatch {
    pub path: String,
    pub operation: FileOperation,
}

/// An operation creates, deletes or changes a file.
pub enum FileOperation {
    Add(String),
    Delete,
    Update { move_to: Option<String>, hunks: Vec<Hunk> },
}

/// A hunk is a run of consecutive lines with the changes to them.
#[derive(Default)]
pub struct Hunk {
    /// These lines of the file come before the hunk, in this order, such as those of a class and its method.
    pub anchors: Vec<String>,
    pub lines: Vec<(LineChange, String)>,
    pub ends_file: bool,
}

/// This says what a hunk does with one line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineChange {
    Kept,
    Removed,
    Added,
}

/// This error says why a patch can't be read. It is worded for the model.
#[derive(Debug, thiserror::Error)]
pub enum PatchSyntaxError {
    #[error("it names no file. Start each with `{ADD} PATH`, `{UPDATE} PATH` or `{DELETE} PATH`")]
    NoFile,
    #[error("it does not end with `{END}`, so it may be incomplete")]
    Unfinished,
    #[error("it changes nothing in {0}")]
    NoChange(String),
    #[error("expected {expected}, and found `{found}`")]
    Unexpected { expected: &'static str, found: String },
}

fn unexpected(expected: &'static str, line: &str) -> PatchSyntaxError {
    PatchSyntaxError::Unexpected { expected, found: one_line(line, 200) }
}

impl Patch {
    pub fn parse(text: &str) -> Result<Self, PatchSyntaxError> {
        let lines: Vec<_> = text.trim().lines().collect();
        let body = match lines.as_slice() {
            [first, body @ .., last] if first.trim() == BEGIN && last.trim() == END => body,
            [first, ..] if first.trim() == BEGIN => return Err(PatchSyntaxError::Unfinished),
            [body @ .., last] if last.trim() == END => body,
            body => body,
        };
        let is_header = |line: &str| [ADD, DELETE, UPDATE].iter().any(|header| line.starts_with(header));
        let mut files = Vec::new();
        for section in body.chunk_by(|_, next| !is_header(next)) {
            let (header, rest) = (section[0], &section[1..]);
            let (path, operation) = if let Some(path) = header.strip_prefix(ADD) {
                (path, FileOperation::add(rest)?)
            } else if let Some(path) = header.strip_prefix(UPDATE) {
                (path, FileOperation::update(path.trim(), rest)?)
            } else if let Some(path) = header.strip_prefix(DELETE) {
                match rest.iter().find(|line| !line.is_empty() && !line.starts_with('-')) {
                    Some(line) => return Err(unexpected("the next file after a deletion", line)),
                    None => (path, FileOperation::Delete),
                }
            } else if section.iter().all(|line| line.trim().is_empty()) {
                continue;
            } else {
                return Err(unexpected("`*** Add File:`, `*** Update File:` or `*** Delete File:`", header));
            };
            files.push(FilePatch { path: path.trim().to_owned(), operation });
        }
        if files.is_empty() { Err(PatchSyntaxError::NoFile) } else { Ok(Self(files)) }
    }
}

impl FileOperation {
    pub fn add(lines: &[&str]) -> Result<Self, PatchSyntaxError> {
        let line = |line: &&str| match line.strip_prefix('+') {
            None if !line.is_empty() => Err(unexpected("`+` before each line of a new file", line)),
            text => Ok(format!("{}\n", text.unwrap_or_default())),
        };
        without_blank_end(lines).iter().map(line).collect::<Result<_, _>>().map(Self::Add)
    }

    pub fn update(path: &str, mut lines: &[&str]) -> Result<Self, PatchSyntaxError> {
        let move_to = lines.first().and_then(|line| line.strip_prefix(MOVE)).map(|path| path.trim().to_owned());
        lines = &lines[usize::from(move_to.is_some())..];
        let mut hunks = Vec::new();
        for section in lines.chunk_by(|line, next| line.starts_with("@@") || !next.starts_with("@@")) {
            hunks.push(Hunk::parse(without_blank_end(section))?);
        }
        hunks.retain(|hunk| !hunk.lines.is_empty());
        if move_to.is_none() && !hunks.iter().any(Hunk::is_change) {
            return Err(PatchSyntaxError::NoChange(one_line(path, 200)));
        }
        Ok(Self::Update { move_to, hunks })
    }
}

impl Hunk {
    fn parse(lines: &[&str]) -> Result<Self, PatchSyntaxError> {
        let mut hunk = Self::default();
        for line in lines {
            if let Some(anchor) = line.strip_prefix("@@") {
                hunk.anchors.extend(Some(anchor.trim().to_owned()).filter(|anchor| !anchor.is_empty()));
            } else if line.trim_end() == END_OF_FILE {
                hunk.ends_file = true;
            } else {
                let kind = match line.chars().next() {
                    // Models often leave the space off an empty line.
                    None | Some(' ') => LineChange::Kept,
                    Some('-') => LineChange::Removed,
                    Some('+') => LineChange::Added,
                    Some(_) => return Err(unexpected("a space, `-` or `+` before each line of a hunk", line)),
                };
                hunk.lines.push((kind, line.get(1..).unwrap_or_default().to_owned()));
            }
        }
        Ok(hunk)
    }

    pub fn is_change(&self) -> bool {
        self.lines.iter().any(|(kind, _)| *kind != LineChange::Kept)
    }

    /// The lines that must be in the file.
    pub fn old_lines(&self) -> Vec<&str> {
        self.lines_except(LineChange::Added)
    }

    pub fn new_lines(&self) -> Vec<&str> {
        self.lines_except(LineChange::Removed)
    }

    fn lines_except(&self, left_out: LineChange) -> Vec<&str> {
        self.lines.iter().filter(|(kind, _)| *kind != left_out).map(|(_, line)| line.as_str()).collect()
    }
}

/// Empty lines before the next header only separate the two.
fn without_blank_end<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    &lines[..lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1)]
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{BEGIN}")?;
        for FilePatch { path, operation } in &self.0 {
            match operation {
                FileOperation::Add(content) => {
                    writeln!(f, "{ADD} {path}")?;
                    content.lines().try_for_each(|line| writeln!(f, "+{line}"))?;
                }
                FileOperation::Delete => writeln!(f, "{DELETE} {path}")?,
                FileOperation::Update { move_to, hunks } => {
                    writeln!(f, "{UPDATE} {path}")?;
                    move_to.iter().try_for_each(|path| writeln!(f, "{MOVE} {path}"))?;
                    hunks.iter().try_for_each(|hunk| write!(f, "{hunk}"))?;
                }
            }
        }
        f.write_str(END)
    }
}

impl fmt::Display for Hunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "@@")?;
        self.anchors.iter().try_for_each(|anchor| writeln!(f, "@@ {anchor}"))?;
        for (kind, line) in &self.lines {
            let sign = match kind {
                LineChange::Kept => ' ',
                LineChange::Removed => '-',
                LineChange::Added => '+',
            };
            writeln!(f, "{sign}{line}")?;
        }
        if self.ends_file { writeln!(f, "{END_OF_FILE}") } else { Ok(()) }
    }
}
