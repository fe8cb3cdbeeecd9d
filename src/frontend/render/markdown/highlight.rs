//! Colours code with the terminal's own 16 colours, so that it suits any theme. The grammars load at the first use.

use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::super::page::Span;

/// A longer line is probably data, and would be slow to parse.
const MAX_LINE_BYTES: usize = 1000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The first row that matches a scope gives its style. Yellow is left out, as it is faint on a light background.
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let rows = [
        ("keyword.operator variable.parameter meta.interpolation", Style::new()),
        ("comment meta.diff meta.separator", Style::new().dimmed()),
        ("string markup.inserted", AnsiColor::Green.on_default()),
        ("markup.deleted", AnsiColor::Red.on_default()),
        ("keyword storage", AnsiColor::Magenta.on_default()),
        ("constant support.type support.class variable.language", AnsiColor::Cyan.on_default()),
        ("entity.name support.function support.macro variable.function markup.heading", AnsiColor::Blue.on_default()),
    ];
    let scopes =
        |(names, style): (&'static str, Style)| names.split(' ').flat_map(Scope::new).map(move |scope| (scope, style));
    rows.into_iter().flat_map(scopes).collect()
});

/// A highlighter colours the lines of one code block, in order.
pub struct Highlighter {
    parser: ParseState,
    scopes: ScopeStack,
}

impl Highlighter {
    /// `info` is the text after the fence. Returns `None` if it names no language that has a grammar.
    pub fn new(info: &str) -> Option<Self> {
        let name = info.split([' ', ',', ':', '{']).next()?.to_lowercase();
        // Where a language has no grammar, that of a relative finds its strings, comments and most keywords.
        let name = match name.as_str() {
            "" | "text" | "txt" | "plaintext" | "console" => return None,
            "ts" | "tsx" | "typescript" | "jsx" | "mjs" | "jsonc" => "js",
            "shell" | "dockerfile" => "sh",
            "kotlin" | "kt" | "swift" | "dart" => "scala",
            "csharp" => "cs",
            "golang" => "go",
            "toml" | "ini" => "py",
            name => name,
        };
        Some(Self { parser: ParseState::new(GRAMMARS.find_syntax_by_token(name)?), scopes: ScopeStack::new() })
    }

    pub fn line(&mut self, code: &str) -> Vec<Span> {
        let spans = (code.len() <= MAX_LINE_BYTES).then(|| self.parse(&format!("{code}\n")));
        spans.flatten().unwrap_or_else(|| vec![Span::new(Style::new(), code)])
    }

    fn parse(&mut self, line: &str) -> Option<Vec<Span>> {
        let changes = self.parser.parse_line(line, &GRAMMARS).ok()?;
        let mut spans = Vec::new();
        for (text, change) in ScopeRegionIterator::new(&changes, line) {
            self.scopes.apply(change).ok()?;
            spans.push(Span::new(self.style(), text.trim_end_matches('\n')));
        }
        Some(spans)
    }

    /// The style of the innermost scope that has one.
    fn style(&self) -> Style {
        let style_of = |scope: &Scope| STYLES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        self.scopes.as_slice().iter().rev().find_map(style_of).map_or(Style::new(), |(_, style)| *style)
    }
}
