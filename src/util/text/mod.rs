//! This module holds small text helpers that every layer uses.

pub mod diff;
mod encoding;
mod markdown;
pub mod safe;

pub use encoding::{DecodedText, InvalidBytes, decode, decode_fragment, lossy, with_lf};
pub use markdown::{code, fenced};

/// The longest start of `text` within `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The longest end of `text` within `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Keeps the start and the end, and says how much went between them.
pub fn cut_middle(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let (start, end) = (head(text, bytes / 2), tail(text, bytes / 2));
    format!("{start}\n[{} bytes cut]\n{end}", text.len() - start.len() - end.len())
}

/// `text` on one line of at most `chars` characters, with `...` after it where it was cut.
pub fn one_line(text: &str, chars: usize) -> String {
    let mut rest = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let line: String = rest.by_ref().take(chars).collect();
    if rest.next().is_some() { line + "..." } else { line }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names and how many more there are, or `None` if there are no names.
pub fn some_of(names: Vec<String>) -> Option<String> {
    const NAMED: usize = 8;
    match names.len() {
        0 => None,
        1..=NAMED => Some(names.join(", ")),
        all => Some(format!("{} and {} more", names[..NAMED].join(", "), all - NAMED)),
    }
}

/// A list to pick from by number.
pub fn numbered(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    (1..).zip(items).map(|(number, item)| format!("{number:>3}. {item}")).collect::<Vec<_>>().join("\n")
}

/// The candidate that `word` is most likely a typo for, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 100).to_lowercase();
    let scored =
        candidates.into_iter().map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// Explains a syntax error on line `number` of `text`, if that line has a character which only looks like a space or
/// a quote. Text pasted from a web page or a word processor often does. The result is appended to the error.
pub fn lookalike_note(text: &str, number: usize) -> String {
    let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
    let note = line.chars().filter(|c| !c.is_ascii()).find_map(|c| {
        let kind = match c {
            '\u{2018}'..='\u{201f}' => "a typographic quote",
            '\u{200b}' | '\u{2060}' | '\u{feff}' => "an invisible character",
            _ if c.is_whitespace() => "a special space",
            _ => return None,
        };
        Some(format!("; the line has {kind} (U+{:04X})", u32::from(c)))
    });
    note.unwrap_or_default()
}

/// This error names a `${VARIABLE}` that is not set and has no default.
#[derive(Debug, thiserror::Error)]
#[error("the variable {0} is not set")]
pub struct UnsetVariable(String);

/// Fills in `${NAME}` and `${NAME:-default}`. What a variable holds is not looked at again.
pub fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, UnsetVariable> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let inside = inside.strip_prefix("env:").unwrap_or(inside);
        filled += before;
        filled += &match inside.split_once(":-") {
            Some((name, default)) => variable(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.into()),
            None => variable(inside).ok_or_else(|| UnsetVariable(inside.into()))?,
        };
        rest = after;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(cut_middle("ééééé", 5), "é\n[6 bytes cut]\né");
        assert_eq!(one_line(" a\n\tbé c ", 4), "a bé...");
    }

    #[test]
    fn variables_are_filled_in_once() {
        let variable = |name: &str| (name == "SET").then(|| "${SET}".to_owned());
        assert_eq!(expand("$SET ${SET:-a} ${UNSET:-b}${UNSET:-} ${", variable).unwrap(), "$SET ${SET} b ${");
        assert_eq!(expand("${UNSET}", variable).unwrap_err().to_string(), "the variable UNSET is not set");
    }
}
