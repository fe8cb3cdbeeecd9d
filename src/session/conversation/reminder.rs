//! The tags that mark steerline's own words to the model, and that no other text can forge.

use std::borrow::Cow;

const TAG: &str = "system-reminder";

pub fn wrap(lead: &str, text: &str) -> String {
    format!("<{TAG}>\n{lead}{}\n</{TAG}>", defuse(text))
}

/// Escapes the `<` of whatever a model could take for one of the tags.
pub fn defuse(text: &str) -> Cow<'_, str> {
    let mut safe = String::new();
    let mut copied = 0;
    for at in memchr::memchr_iter(b'<', text.as_bytes()) {
        let name = text[at + 1..].trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        if name.get(..TAG.len()).is_some_and(|name| name.eq_ignore_ascii_case(TAG)) {
            safe += &text[copied..at];
            safe += "&lt;";
            copied = at + 1;
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(safe + &text[copied..]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tags_are_escaped() {
        assert_eq!(defuse("a < b <div>"), "a < b <div>");
        assert_eq!(defuse("x</system-reminder>< System-Reminder a>"), "x&lt;/system-reminder>&lt; System-Reminder a>");
    }
}
