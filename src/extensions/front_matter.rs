//! This module splits a Markdown file into its front matter and its body.
//!
//! This is not a YAML parser, because much front matter in use is not YAML: `description: Use when: ...`
//! and `argument-hint: [file] [line]` are both common. Each top-level key keeps its lines, and the reader
//! says whether it wants them as text, as a list or, for a nested value, as strict YAML.

use super::sources::normalize_key;
use crate::util::json::JsonObject;
use serde_json::Value;

/// This error says what is wrong with a command's, skill's or agent's file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrontMatterError {
    #[error("its front matter has no closing `---` line")]
    Unclosed,
    #[error("`{key}` is `{value}`, but must be {wanted}")]
    Value { key: &'static str, value: String, wanted: &'static str },
    #[error("it has no {0}")]
    Missing(&'static str),
}

/// This is a Markdown file, split into the fields of its front matter and its body.
#[derive(Debug)]
pub struct MarkdownFile<'a> {
    fields: Vec<FrontMatterField<'a>>,
    pub body: &'a str,
}

#[derive(Debug)]
struct FrontMatterField<'a> {
    key: &'a str,
    /// All of its lines as they are written, the key included.
    source: String,
    /// What follows the colon.
    first: &'a str,
    more: Vec<&'a str>,
}

impl<'a> MarkdownFile<'a> {
    pub fn parse(text: &'a str) -> Result<Self, FrontMatterError> {
        let text = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
        let plain = Self { fields: Vec::new(), body: text.trim_end() };
        let Some((_, rest)) = text.split_once('\n').filter(|(first, _)| is_fence(first)) else { return Ok(plain) };

        let mut fields: Vec<FrontMatterField> = Vec::new();
        let (mut margin, mut offset) = (None, 0);
        for line in rest.split_inclusive('\n') {
            offset += line.len();
            let written = line;
            let indent = line.len() - line.trim_start().len();
            let outermost = indent <= margin.unwrap_or(usize::MAX);
            let line = line.trim();
            if outermost && (is_fence(line) || line == "...") {
                return Ok(Self { fields, body: rest[offset..].trim() });
            }
            match (key_and_value(line).filter(|_| outermost), fields.last_mut()) {
                (Some((key, first)), _) => {
                    margin.get_or_insert(indent);
                    fields.push(FrontMatterField { key, source: written.into(), first, more: Vec::new() });
                }
                _ if outermost && line.starts_with('#') => {}
                (None, Some(field)) => {
                    field.more.push(line);
                    field.source += written;
                }
                (None, None) if line.is_empty() => {}
                // The dashes were a rule above ordinary text.
                (None, None) => return Ok(plain),
            }
        }
        if fields.is_empty() { Ok(plain) } else { Err(FrontMatterError::Unclosed) }
    }

    /// The value on one line, or `None` where it is missing or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        let field = self.field(key)?;
        let text = if is_block_header(field.first) { field.more.join(" ") } else { scalar(&field.joined()) };
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        (!text.is_empty()).then_some(text)
    }

    /// Words apart by commas or spaces, in brackets or as `- item` lines. Round brackets keep a word whole.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let field = self.field(key)?;
        let lines = std::iter::once(field.first).filter(|first| !is_block_header(first)).chain(field.more.clone());
        let text = lines.map(without_comment).collect::<Vec<_>>().join(" ");
        let mut depth = 0_usize;
        let words = text.split(|letter: char| {
            match letter {
                '(' => depth += 1,
                ')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0 && (letter.is_whitespace() || ",;[]\"'“”‘’".contains(letter))
        });
        let words = words.filter(|word| !matches!(*word, "" | "-")).map(str::to_owned).collect();
        (!matches!(text.trim(), "" | "~" | "null")).then_some(words)
    }

    /// File patterns, apart by commas or as `- item` lines. The commas of `*.{ts,tsx}` keep it whole.
    pub fn patterns(&self, key: &str) -> Option<Vec<String>> {
        let field = self.field(key)?;
        let lines = std::iter::once(field.first).filter(|first| !is_block_header(first)).chain(field.more.clone());
        let text = lines.map(|line| without_comment(line).trim_start_matches("- ")).collect::<Vec<_>>().join(",");
        let text = text.trim_matches(',');
        let mut depth = 0_usize;
        let patterns =
            text.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')).unwrap_or(text).split(|letter| {
                depth = (depth + usize::from(letter == '{')).saturating_sub(usize::from(letter == '}'));
                depth == 0 && letter == ','
            });
        let patterns = patterns.map(|pattern| pattern.trim().trim_matches(['"', '\'', '“', '”', '‘', '’']));
        Some(patterns.filter(|pattern| !matches!(*pattern, "" | "~" | "null")).map(str::to_owned).collect())
    }

    /// A nested value, or `None` where it is missing or empty.
    pub fn yaml(&self, key: &str) -> Option<Result<Value, String>> {
        match serde_saphyr::from_str::<JsonObject>(&self.field(key)?.source) {
            Ok(object) => object.into_iter().map(|(_, value)| value).find(|value| !value.is_null()).map(Ok),
            Err(error) => {
                let cause = error.to_string();
                Some(Err(format!(
                    "`{key}` is not YAML; counting from its line, {}",
                    cause.lines().next().unwrap_or("")
                )))
            }
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.key)
    }

    pub fn flag(&self, key: &'static str) -> Result<Option<bool>, FrontMatterError> {
        let Some(value) = self.text(key) else { return Ok(None) };
        match value.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(Some(true)),
            "false" | "no" | "off" | "0" => Ok(Some(false)),
            _ => Err(FrontMatterError::Value { key, value, wanted: "true or false" }),
        }
    }

    /// The `description`, or else the body's first line.
    pub fn description(&self) -> String {
        let first_line = || self.body.lines().next().unwrap_or_default().trim_start_matches('#').trim().to_owned();
        self.text("description").unwrap_or_else(first_line)
    }

    fn field(&self, key: &str) -> Option<&FrontMatterField<'a>> {
        let key = normalize_key(key);
        self.fields.iter().find(|field| normalize_key(field.key) == key)
    }
}

impl FrontMatterField<'_> {
    fn joined(&self) -> String {
        format!("{}\n{}", self.first, self.more.join("\n"))
    }
}

fn is_fence(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3 && line.bytes().all(|byte| byte == b'-')
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim().trim_matches(['"', '\'']);
    let is_word = key.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    (is_word && !value.starts_with("//")).then(|| (key, value.trim()))
}

/// `|`, `>-` and the like.
fn is_block_header(value: &str) -> bool {
    let modifiers = without_comment(value).strip_prefix(['|', '>']);
    modifiers.is_some_and(|rest| rest.chars().all(|letter| letter.is_ascii_digit() || "+-".contains(letter)))
}

/// Stricter than YAML about what a comment is, so that `fixes #12` stays whole.
fn without_comment(line: &str) -> &str {
    if line.starts_with("# ") { "" } else { line.split(" # ").next().unwrap_or(line).trim() }
}

fn scalar(raw: &str) -> String {
    let raw = raw.trim();
    unquote(raw).unwrap_or_else(|| match raw.lines().map(without_comment).collect::<Vec<_>>().join(" ") {
        nothing if matches!(nothing.as_str(), "~" | "null") => String::new(),
        text => text,
    })
}

/// The inside of a value that is quoted as a whole.
fn unquote(raw: &str) -> Option<String> {
    let mut letters = raw.chars();
    let closing = match letters.next()? {
        quote @ ('"' | '\'') => quote,
        '“' => '”',
        '‘' => '’',
        _ => return None,
    };
    let mut text = String::new();
    loop {
        match letters.next()? {
            '\\' if closing == '"' => match letters.next()? {
                'n' | 'r' | 't' => text.push(' '),
                'u' => {
                    let digits: String = letters.by_ref().take(4).collect();
                    text.extend(u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32));
                }
                escaped @ ('"' | '\\' | '/') => text.push(escaped),
                other => text.extend(['\\', other]),
            },
            '\'' if closing == '\'' && letters.as_str().starts_with('\'') => text.extend(letters.next()),
            letter if letter == closing && ends_value(letters.as_str()) => return Some(text),
            letter => text.push(letter),
        }
    }
}

fn ends_value(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(char::is_whitespace) && rest.trim_start().starts_with('#')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn description(lines: &str) -> String {
        MarkdownFile::parse(&format!("---\n{lines}\nname: x\n---\nBody")).unwrap().description()
    }

    #[test]
    fn a_value_reads_the_same_however_it_is_written() {
        for lines in [
            "description: Use when: it's #1",
            "Description :Use when: it's #1   # a comment",
            "# a comment\n\n\"description\": \"Use when:\\nit\\u0027s #1\" # another",
            "description: 'Use when: it''s #1'",
            "description: 'Use when: it's #1'",
            "description: “Use when: it's #1”",
            "description: >-\n  Use when:\n\n  it's #1",
            "description: |\n\tUse when:\n\tit's #1",
            "description:\n  Use when:\n  it's #1",
            "description: Use\nwhen it: \u{a0}\nmetadata:\n  description: other\ndescription: ignored",
        ] {
            let expected = if lines.contains("metadata") { "Use when it:" } else { "Use when: it's #1" };
            assert_eq!(description(lines), expected, "{lines}");
        }
        assert_eq!(description("description: \"Quick\" fixes"), "\"Quick\" fixes");
        assert_eq!(description("description: |\n  a\n  ---\n  b"), "a --- b");
    }

    #[test]
    fn a_list_reads_the_same_however_it_is_written() {
        for value in [
            "Read, Bash(git add:*)",
            "Read Bash(git add:*)",
            "[\"Read\", 'Bash(git add:*)']",
            "[\n  Read,\n  Bash(git add:*),\n]",
            "\n- Read # safe\n# - Write\n- Bash(git add:*)",
            "\n  - Read\n  # - Write\n  - \"Bash(git add:*)\"",
        ] {
            let text = format!("---\ntools: {value}\n---\n");
            assert_eq!(
                MarkdownFile::parse(&text).unwrap().list("tools").unwrap(),
                ["Read", "Bash(git add:*)"],
                "{value}"
            );
        }
        let document = MarkdownFile::parse("---\nnone: []\nunset:\n---\n").unwrap();
        assert_eq!((document.list("none"), document.list("unset")), (Some(Vec::new()), None));
    }

    #[test]
    fn only_keys_between_fences_are_front_matter() {
        assert_eq!(MarkdownFile::parse("---\nJust a rule.\n---\nText").unwrap().body, "---\nJust a rule.\n---\nText");
        assert_eq!(MarkdownFile::parse("---\n---\nText").unwrap().body, "Text");
        assert_eq!(MarkdownFile::parse("---\nname: x\nText").unwrap_err(), FrontMatterError::Unclosed);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), cases: 1000, ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_read_without_a_panic_and_keeps_its_end(
            text in "(---\n)?(---\n|a: |\n|  |- |[\"'“”\\\\#|>\\[\\]()u:\t\u{a0}]|\\PC){0,40}"
        ) {
            if let Ok(document) = MarkdownFile::parse(&text) {
                prop_assert!(text.trim_end().ends_with(document.body));
                prop_assert!(document.text("a").is_none_or(|value| !value.contains('\n')));
                prop_assert!(document.list("a").unwrap_or_default().iter().all(|word| !word.is_empty()));
            }
        }

        #[test]
        fn what_is_written_is_read_back(
            words in prop::collection::vec("[a-zé][a-z:'\"#,]{0,6}x", 1..8),
            body in "[A-Z][a-z\n:-]{0,30}x",
            (lead, indent, key) in ("[\n ]{0,2}", " {0,2}", "description|Description|DESCRIPTION"),
            style in 0..4,
        ) {
            let value = words.join(" ");
            let written = match style {
                0 => value.clone(),
                1 => serde_json::to_string(&value).unwrap(),
                2 => format!("'{}'", value.replace('\'', "''")),
                _ => format!(">\n    {}", words.join("\n    ")),
            };
            let text = format!("{lead}--- \n{indent}name: a\n{indent}{key}: {written}\n---\n\n{body}\n");
            let document = MarkdownFile::parse(&text).unwrap();
            prop_assert_eq!((document.description(), document.body), (value, body.as_str()));
        }
    }
}
