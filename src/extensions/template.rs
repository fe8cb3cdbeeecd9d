//! Puts a command's arguments in the place of `$ARGUMENTS`, `$ARGUMENTS[0]` and `$1`.

/// What becomes of `$1` to `$9`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Numbered {
    Filled,
    Kept,
}

/// One pass, so an argument that holds `$1` stays as typed. Arguments that find no place follow the text.
pub fn fill(template: &str, arguments: &str, numbered: Numbered) -> String {
    let words = words(arguments);
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut placed = 0;
    for piece in pieces {
        if let Some((index, rest)) = position(piece, numbered) {
            text += words.get(index).unwrap_or(&"");
            text += rest;
            placed = placed.max(index.saturating_add(1));
        } else if let Some(rest) = piece.strip_prefix("ARGUMENTS").or_else(|| piece.strip_prefix("{ARGUMENTS}")) {
            text += arguments;
            text += rest;
            placed = usize::MAX;
        } else {
            text.push('$');
            text += piece;
        }
    }
    match words.get(placed..) {
        None | Some([]) => text,
        Some(_) if placed == 0 => format!("{text}\n\n{arguments}"),
        Some(unplaced) => format!("{text}\n\n{}", unplaced.join(" ")),
    }
}

/// The index of the word that the text after a `$` asks for, and what follows it. `$10` and `$1.50` are prices.
fn position(piece: &str, numbered: Numbered) -> Option<(usize, &str)> {
    if let Some((index, rest)) = piece.strip_prefix("ARGUMENTS[").and_then(|rest| rest.split_once(']')) {
        return Some((index.parse().ok()?, rest));
    }
    match piece.as_bytes() {
        [_, b'0'..=b'9', ..] | [_, b'.' | b',', b'0'..=b'9', ..] => None,
        [digit @ b'1'..=b'9', ..] if numbered == Numbered::Filled => Some((usize::from(digit - b'1'), &piece[1..])),
        _ => None,
    }
}

/// Splits at spaces. Quotes around words keep them together; an apostrophe is only a letter.
fn words(arguments: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = arguments.trim_start();
    while let Some(first) = rest.chars().next() {
        let quoted = rest.strip_prefix(['"', '\'']).and_then(|inside| inside.split_once(first));
        let quoted = quoted.filter(|(_, after)| after.chars().next().is_none_or(char::is_whitespace));
        let (word, after) = quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_placed_once_and_none_is_lost() {
        for (template, arguments, expected) in [
            ("Fix $1 in $2.", "\"the bug\" it's", "Fix the bug in it's."),
            ("$ARGUMENTS|$1|$ARGUMENTS[1]|$3", "$2 $ARGUMENTS", "$2 $ARGUMENTS|$2|$ARGUMENTS|"),
            ("$10, $1.50, $HOME and $", "a  \"b\"", "$10, $1.50, $HOME and $\n\na  \"b\""),
            ("Fix $1", "12 but keep the API", "Fix 12\n\nbut keep the API"),
            ("Review ${ARGUMENTS}", "", "Review "),
        ] {
            assert_eq!(fill(template, arguments, Numbered::Filled), expected);
        }
        assert_eq!(fill("awk '{print $1}'", "x", Numbered::Kept), "awk '{print $1}'\n\nx");
    }
}
