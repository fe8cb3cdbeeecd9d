//! Lists the options of a multiple-choice question, and reads which of them the user picked.

use unicode_width::UnicodeWidthStr;

use crate::protocol::{Choice, ChoiceOption, SurveyInput};

/// The options, one a line, each after the number or letter that picks it.
pub fn listing(choice: &Choice) -> String {
    MarkedChoice(choice).listing()
}

/// The error says what would work, for the user.
pub fn pick(choice: &Choice, answer: &str) -> Result<SurveyInput, String> {
    MarkedChoice(choice).pick(answer)
}

/// A choice whose options each have a marker: a number or a letter.
struct MarkedChoice<'a>(&'a Choice);

impl MarkedChoice<'_> {
    fn listing(&self) -> String {
        let width = self.0.options.iter().map(|option| option.label.width()).max().unwrap_or(0).min(30);
        let mut lines: Vec<_> = (self.0.options.iter().enumerate())
            .map(|(index, ChoiceOption { label, description })| {
                let gap = " ".repeat(width.saturating_sub(label.width()) + 3);
                format!("  {}. {label}{gap}{description}", self.marker(index)).trim_end().to_owned()
            })
            .collect();
        if self.0.allow_other {
            lines.push(format!("  {}. Other", self.marker(self.0.options.len())));
        }
        if self.0.several {
            lines.push(format!("Pick one or more, as in {},{}", self.marker(0), self.marker(1)));
        }
        lines.join("\n")
    }

    fn pick(&self, answer: &str) -> Result<SurveyInput, String> {
        if let Some(index) = self.index_of(answer) {
            return Ok(self.picked(&[index]));
        }
        let range = format!("from {} to {}", self.marker(0), self.marker(self.len() - 1));
        match self.indices_of(answer) {
            Some(indices) if self.0.several || indices.len() == 1 => Ok(self.picked(&indices)),
            Some(_) => Err(format!("Pick just one, {range}.")),
            None if self.0.allow_other && !self.looks_like_markers(answer) => Ok(SurveyInput::Text(answer.to_owned())),
            None => Err(format!("That is not on the list. Pick {range}, or type an option.")),
        }
    }

    fn len(&self) -> usize {
        self.0.options.len() + usize::from(self.0.allow_other)
    }

    /// If an option is itself a small number, typing `2` could mean that option or the second one. Such lists get
    /// letters instead of numbers.
    fn is_lettered(&self) -> bool {
        let is_place = |word: &str| word.parse().is_ok_and(|place: usize| (1..=self.len()).contains(&place));
        self.0.options.iter().any(|option| {
            let words = option.label.split([' ', ',', ';', '-']).filter(|word| !word.is_empty());
            words.map(|word| word.trim_end_matches(['.', ')'])).all(is_place)
        })
    }

    fn marker(&self, index: usize) -> String {
        if self.is_lettered() { char::from(b'a' + index as u8).to_string() } else { (index + 1).to_string() }
    }

    /// Whether the answer is probably a mistyped list number, and not text of the user's own. Where the options are
    /// numbers themselves, any other number is taken as the user's own answer.
    fn looks_like_markers(&self, answer: &str) -> bool {
        let is_short = |number: &str| number.len() <= 2;
        is_numeric(answer)
            && answer.split(|c: char| !c.is_ascii_digit()).all(is_short)
            && !self.0.options.iter().any(|option| is_numeric(&option.label))
    }

    fn index_of(&self, word: &str) -> Option<usize> {
        let word = word.trim().to_lowercase();
        let by_marker = (0..self.len()).find(|index| self.marker(*index) == word.trim_end_matches(['.', ')']));
        let by_label = || self.0.options.iter().position(|option| option.label.to_lowercase() == word);
        by_marker.or_else(by_label).or((self.0.allow_other && word == "other").then_some(self.0.options.len()))
    }

    fn indices_of(&self, answer: &str) -> Option<Vec<usize>> {
        let span = |text: &str| match self.index_of(text) {
            Some(index) => Some(index..=index),
            None => {
                let (first, last) = text.split_once('-')?;
                let (first, last) = (self.index_of(first)?, self.index_of(last)?);
                Some(first.min(last)..=first.max(last))
            }
        };
        let mut indices = Vec::new();
        for part in answer.split([',', ';']) {
            match span(part) {
                Some(span) => indices.extend(span),
                None => part.split_whitespace().try_for_each(|word| span(word).map(|span| indices.extend(span)))?,
            }
        }
        indices.sort_unstable();
        indices.dedup();
        (!indices.is_empty()).then_some(indices)
    }

    fn picked(&self, indices: &[usize]) -> SurveyInput {
        let other = self.0.options.len();
        SurveyInput::Options {
            indices: indices.iter().copied().filter(|index| *index != other).collect(),
            other: indices.contains(&other),
        }
    }
}

fn is_numeric(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || " ,-".contains(c)) && text.contains(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn choice(labels: &[&str], several: bool, allow_other: bool) -> Choice {
        let options = labels.iter().map(|label| ChoiceOption { label: label.to_string(), description: String::new() });
        Choice { options: options.collect(), several, allow_other }
    }

    fn labels(choice: &Choice, answer: &str) -> Option<String> {
        pick(choice, answer).ok().map(|input| match input {
            SurveyInput::Options { indices, .. } => {
                indices.iter().map(|index| choice.options[*index].label.as_str()).collect::<Vec<_>>().join("+")
            }
            SurveyInput::Text(text) => text,
            SurveyInput::Next => String::new(),
        })
    }

    #[test]
    fn several_are_picked_by_list_range_or_name() {
        let colours = choice(&["Red", "Sea green", "Blue"], true, false);
        for answer in ["1,3", "3 1", "red, BLUE", "1, 3,"] {
            assert_eq!(labels(&colours, answer).as_deref(), Some("Red+Blue"), "{answer}");
        }
        assert_eq!(labels(&colours, "1 - 3").as_deref(), Some("Red+Sea green+Blue"));
        assert_eq!(labels(&colours, "pink"), None);
    }

    #[test]
    fn a_mistyped_number_is_not_free_text() {
        let colours = choice(&["Red", "Blue"], false, true);
        assert_eq!(labels(&colours, "7"), None);
        assert_eq!(labels(&colours, "1,2"), None);
        assert_eq!(labels(&colours, "8080").as_deref(), Some("8080"));
        assert_eq!(labels(&colours, "dark red").as_deref(), Some("dark red"));
        assert_eq!(pick(&colours, "3"), Ok(SurveyInput::Options { indices: vec![], other: true }));
    }

    #[test]
    fn options_that_are_numbers_get_letters() {
        let workers = choice(&["2", "4", "1"], false, false);
        assert_eq!(listing(&workers), "  a. 2\n  b. 4\n  c. 1");
        assert_eq!(labels(&workers, "2").as_deref(), Some("2"));
        assert_eq!(labels(&workers, "B").as_deref(), Some("4"));
        assert_eq!(labels(&workers, "3"), None);
    }

    #[test]
    fn numbers_that_are_no_place_in_the_list_keep_it_numbered() {
        let ports = choice(&["8080", "3000", "3.12"], false, true);
        assert_eq!(listing(&ports), "  1. 8080\n  2. 3000\n  3. 3.12\n  4. Other");
        for (typed, meant) in [("2", "3000"), ("8080", "8080"), ("3.12", "3.12"), ("9090", "9090")] {
            assert_eq!(labels(&ports, typed).as_deref(), Some(meant));
        }
    }

    proptest! {
        #[test]
        fn a_closed_choice_only_ever_gives_its_options(answer in "[0-9a-cé ,;.)-]{0,12}", several: bool) {
            if let Ok(input) = pick(&choice(&["x", "é"], several, false), &answer) {
                let SurveyInput::Options { indices, other: false } = input else { panic!("{input:?}") };
                prop_assert!(!indices.is_empty() && indices.iter().all(|index| *index < 2));
                prop_assert!(several || indices.len() == 1);
            }
        }
    }
}
