//! This module finds out when an earlier stage of a pipeline fails, as in `make | tail`, whose exit code is `tail`'s.
//!
//! `pipefail` would change what the command does. Instead each earlier stage, which has a subshell of its own anyway,
//! is wrapped so that it reports its status on a separate pipe and then exits with that same status.

use std::collections::BTreeMap;

use tree_sitter::{Node, Parser};

use crate::util::text::one_line;

const FUNCTION: &str = "__sl_stage";
/// The pipe for reports arrives as standard error, which is then merged into the output. `read -t 0` on the writing end
/// of a pipe succeeds once its reader has left. Other shells than bash get a function that reports nothing.
const PRELUDE: &str = r#"__sl_stage() { return; }
[ -z "$BASH_VERSION" ] || eval 'exec 97>&2
__sl_stage() { set -- "$1" $? 0; [ $2 = 0 ] && return; read -t 0 <&1 && set -- $1 $2 1; echo "__sl_stage $1 $2 $3" >&97; return $2; }'
exec 2>&1; unset STEERLINE_PRELUDE"#;
pub const PRELUDE_VARIABLE: (&str, &str) = ("STEERLINE_PRELUDE", PRELUDE);

/// The wrappers must not push a command over the system's limit on its length.
const MAX_SCRIPT_BYTES: usize = 100_000;
const MAX_NAMED: usize = 5;
const STAGE_CHARS: usize = 120;
const KILLED_BY_SIGPIPE: u8 = 128 + libc::SIGPIPE as u8;
/// Python exits with this when it can't flush its output.
const PYTHON_FLUSH_FAILED: u8 = 120;

/// Pipelines are looked for only within these nodes. Those in substitutions and functions are left as they are.
const CONTAINERS: &str = "program list pipeline redirected_statement heredoc_redirect negated_command subshell \
    compound_statement for_statement c_style_for_statement while_statement do_group if_statement elif_clause \
    else_clause case_statement case_item";

/// This holds the earlier stages of a command's pipelines, and what they have reported.
pub struct PipelineStages {
    /// This is the command with its stages wrapped.
    pub script: String,
    texts: Vec<String>,
    failures: BTreeMap<usize, StageFailure>,
    unfinished_line: Vec<u8>,
}

struct StageFailure {
    code: u8,
    lost_reader: bool,
}

impl PipelineStages {
    /// Returns `None` if the command has no pipeline, or can't be parsed with certainty. May block.
    pub fn of(command: &str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        // The grammar fails on the dash and on the `2>&1` of `python - <<END 2>&1 | tail`. Offsets stay the same.
        let parsed = command.replace(" 2>&1 |", "      |").replace(" - <<", " _ <<");
        let tree = parser.parse(parsed, None).filter(|tree| !tree.root_node().has_error())?;
        // `||` keeps `set -e` from ending the subshell before its report, but would also turn it off in a function.
        let may_call_function = command.contains("()")
            || command.split_whitespace().any(|word| ["function", "source", "."].contains(&word));

        let (mut texts, mut insertions, mut pending) = (Vec::new(), Vec::new(), vec![tree.root_node()]);
        while let Some(node) = pending.pop() {
            if CONTAINERS.split_whitespace().any(|kind| kind == node.kind()) {
                pending.extend(node.children(&mut node.walk()).collect::<Vec<_>>().into_iter().rev());
            } else if let Some((start, is_simple)) = stage_before(node, command) {
                let joint = if is_simple && !may_call_function { "||" } else { ";" };
                let report = format!(" {joint} {{ {FUNCTION} {}; }} 2>/dev/null; }} ", texts.len());
                insertions.extend([(start, " { ".to_owned()), (node.start_byte(), report)]);
                texts.push(one_line(
                    command.get(start..node.start_byte())?.trim_end_matches(['\\', '\n', ' ']),
                    STAGE_CHARS,
                ));
            }
        }
        insertions.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        let mut script = command.to_owned();
        insertions.iter().for_each(|(at, text)| script.insert_str(*at, text));
        // On the same line, it leaves the line numbers in error messages as they were.
        script.insert_str(0, &format!("eval \"${}\"; ", PRELUDE_VARIABLE.0));
        let is_usable = !texts.is_empty() && script.len() <= MAX_SCRIPT_BYTES;
        is_usable.then(|| Self { script, texts, failures: BTreeMap::new(), unfinished_line: Vec::new() })
    }

    /// Takes bytes from the pipe for reports. Returns the lines that are none, such as bash's warnings at its start.
    pub fn receive(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut others = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished_line.extend(piece);
            if piece.ends_with(b"\n") || self.unfinished_line.len() > MAX_SCRIPT_BYTES {
                let line = std::mem::take(&mut self.unfinished_line);
                match parse_report(&line).filter(|(stage, _)| *stage < self.texts.len()) {
                    Some((_, failure)) if failure.code == KILLED_BY_SIGPIPE => {}
                    Some((stage, failure)) => drop(self.failures.insert(stage, failure)),
                    // After a syntax error bash quotes the line, and the model did not write this one.
                    None if memchr::memmem::find(&line, PRELUDE_VARIABLE.0.as_bytes()).is_some() => {}
                    None => others.extend(line),
                }
            }
        }
        others
    }

    /// Returns a note on each stage that failed. `output` shows whether one failed only for want of a reader.
    pub fn notes(&self, output: &str) -> Vec<String> {
        let broke_pipe = ["Broken pipe", "broken pipe", "BrokenPipe", "EPIPE"].iter().any(|sign| output.contains(sign));
        let note = |(stage, StageFailure { code, lost_reader }): (&usize, &StageFailure)| {
            let cause = match lost_reader {
                true if broke_pipe || *code == PYTHON_FLUSH_FAILED => return None,
                true => ", after the next stage had stopped reading",
                false => "",
            };
            Some(format!("in a pipeline, `{}` failed with exit code {code}{cause}", self.texts[*stage]))
        };
        self.failures.iter().filter_map(note).take(MAX_NAMED).collect()
    }
}

fn parse_report(line: &[u8]) -> Option<(usize, StageFailure)> {
    let words: Vec<_> = str::from_utf8(line).ok()?.split_whitespace().collect();
    let [FUNCTION, stage, code, lost_reader] = words[..] else { return None };
    Some((stage.parse().ok()?, StageFailure { code: code.parse().ok()?, lost_reader: lost_reader == "1" }))
}

/// For a `|`, returns where the stage before it starts, and whether that stage only runs one program.
fn stage_before(pipe: Node, source: &str) -> Option<(usize, bool)> {
    let pipeline = pipe.parent().filter(|parent| parent.kind() == "pipeline" && matches!(pipe.kind(), "|" | "|&"))?;
    // In `cat <<END | wc`, the grammar puts the pipeline inside the redirection.
    let in_heredoc = || pipeline.parent().filter(|parent| parent.kind() == "heredoc_redirect")?.parent();
    let mut stage = pipe.prev_sibling().or_else(in_heredoc)?;
    loop {
        stage = match stage.kind() {
            // The grammar gives the redirection of `a && b 2>log | c` to the whole list, and makes that the stage.
            "redirected_statement" => {
                stage.child_by_field_name("body").filter(|body| body.start_byte() == stage.start_byte())?
            }
            "list" | "pipeline" | "negated_command" => stage.children(&mut stage.walk()).last()?,
            "command" => break,
            "subshell" | "compound_statement" | "for_statement" | "while_statement" | "if_statement" => {
                return Some((stage.start_byte(), false));
            }
            _ => return None,
        };
    }
    // `time` belongs to the whole pipeline.
    let text = &source[stage.byte_range()];
    let timed =
        text.strip_prefix("time").filter(|rest| rest.starts_with(char::is_whitespace)).map_or(text, str::trim_start);
    let program = timed.split_whitespace().next()?;
    let is_keyword =
        ["time", "coproc", "!", "{", "for", "while", "until", "if"].contains(&program) || program.starts_with('-');
    let is_simple = !timed.starts_with('(') && !timed.split_whitespace().any(|word| word == "eval");
    (!is_keyword).then(|| (stage.end_byte() - timed.len(), is_simple))
}
