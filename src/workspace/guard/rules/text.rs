//! Cleans up the odd spaces in a pasted rule, and explains why a pattern could never match.

/// Turns every kind of space into a plain one, and drops characters that have no width.
pub fn mend(rule: &str) -> String {
    let is_invisible = |char: &char| matches!(char, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    rule.chars().filter(|char| !is_invisible(char)).map(|char| if char.is_whitespace() { ' ' } else { char }).collect()
}

/// Why the pattern of a rule about commands would never match.
pub fn command_flaw(pattern: &str) -> Option<&'static str> {
    let mut words = pattern.split_whitespace();
    if words.clone().any(|word| word.starts_with(['‘', '’', '“', '”', '–', '—'])) {
        Some("it has a typographic quote or dash")
    } else if words.next().is_some_and(|program| program.contains('=') && !program.contains('*')) {
        Some("it starts with a variable, not a program")
    } else if pattern.starts_with(['"', '\'']) && pattern.contains(' ') && !pattern.contains('/') {
        Some("its quotes make one word of the whole command")
    } else {
        None
    }
}

/// Why the pattern of a rule about paths would never match.
pub fn path_flaw(pattern: &str) -> Option<&'static str> {
    if pattern.starts_with(['"', '\'', '‘', '“']) {
        Some("a path takes no quotes")
    } else if pattern.starts_with('$') {
        Some("variables are not expanded, so write ~ or the whole path")
    } else {
        None
    }
}
