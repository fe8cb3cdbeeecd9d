//! This module quotes text in Markdown, so that it stays text.

/// A code block, with a line break before and after it.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("\n{fence}{language}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

/// A code span.
pub fn code(text: &str) -> String {
    let (ticks, pad) = (backticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// More than any run in `text`, so that nothing in it can close them.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
