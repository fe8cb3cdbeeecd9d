//! Reads a URL, number, date or email address in the forms that people write. Each error says why, for the user.

use super::date;

use crate::protocol::InputType;

pub fn read(kind: InputType, line: &str) -> Result<String, String> {
    let answer = line.trim();
    match kind {
        InputType::Text => Ok(answer.to_owned()),
        InputType::Textarea => Ok(line.trim_end().to_owned()),
        InputType::Url => url(answer).ok_or_else(|| "That is not a URL. Try the form example.com/page.".into()),
        InputType::Number => number(answer),
        InputType::Date => date::read(answer, jiff::ZonedDateTime::now().date()).map(|date| date.to_string()),
        InputType::Email => email(answer).ok_or_else(|| "That is not an email address, like name@example.com.".into()),
    }
}

fn url(answer: &str) -> Option<String> {
    let answer = answer.trim_start_matches('<').trim_end_matches('>');
    let has_scheme = answer.contains("://");
    let parsed = url::Url::parse(&if has_scheme { answer.to_owned() } else { format!("https://{answer}") }).ok()?;
    if answer.contains(char::is_whitespace) {
        return None;
    }
    if has_scheme {
        return Some(answer.to_owned());
    }
    let scheme = match parsed.host().filter(|_| parsed.username().is_empty())? {
        url::Host::Domain("localhost") | url::Host::Ipv6(_) => "http",
        // The parser takes a bare `42` for an address too.
        url::Host::Ipv4(address) if answer.starts_with(&address.to_string()) => "http",
        url::Host::Domain(name) if is_domain(name) || parsed.port().is_some() => "https",
        _ => return None,
    };
    Some(format!("{scheme}://{answer}"))
}

fn email(answer: &str) -> Option<String> {
    let bare = answer.rsplit_once('<').and_then(|(_, rest)| rest.strip_suffix('>')).unwrap_or(answer);
    let bare = bare.strip_prefix("mailto:").unwrap_or(bare);
    let (name, domain) = bare.split_once('@')?;
    (!name.is_empty() && !name.contains(char::is_whitespace) && is_domain(domain)).then(|| bare.to_owned())
}

fn is_domain(name: &str) -> bool {
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    name.contains('.') && name.split('.').all(is_label)
}

/// Gives the digits as typed, without grouping and with a decimal point, so no precision is lost.
fn number(answer: &str) -> Result<String, String> {
    let invalid = || "That is not a number. Try the form 1000 or 2.5.".to_owned();
    let (sign, digits) = match answer.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => ("-", digits),
        None => ("", answer.strip_prefix('+').unwrap_or(answer)),
    };
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if digits.contains(['e', 'E']) && digits.starts_with(|c: char| c.is_ascii_digit()) {
        return digits
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite())
            .map(|_| format!("{sign}{digits}"))
            .ok_or_else(invalid);
    }
    let ungroup = |text: &str| {
        let separator = text.chars().find(|c| !c.is_ascii_digit());
        let Some(separator) = separator else { return Some(text.to_owned()) };
        let groups: Vec<_> = text.split(separator).collect();
        let (first, last, middle) = (groups[0], groups[groups.len() - 1], &groups[1..groups.len() - 1]);
        let is_grouped = ",._' \u{a0}\u{202f}".contains(separator)
            && groups.iter().all(|group| all_digits(group))
            && (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && middle.iter().all(|group| group.len() == 3 || group.len() == 2 && separator == ',')
            && last.len() == 3;
        is_grouped.then(|| groups.concat())
    };
    let as_decimal = digits.rfind(['.', ',']).and_then(|at| {
        let (whole, mark, fraction) = (&digits[..at], &digits[at..=at], &digits[at + 1..]);
        let whole = ungroup(whole).filter(|_| !whole.contains(mark) && !fraction.is_empty() && all_digits(fraction))?;
        Some(format!("{}.{fraction}", if whole.is_empty() { "0" } else { &whole }))
    });
    match (ungroup(digits).filter(|whole| !whole.is_empty()), as_decimal) {
        // `1,000` is a thousand and `3.142` is not, but `1.000` is written for either.
        (Some(whole), Some(_)) if digits.ends_with(".000") => {
            Err(format!("That could be {sign}{whole} or {sign}{}. Type the one you mean.", &digits[..digits.len() - 4]))
        }
        (Some(_), Some(decimal)) if digits.contains('.') => Ok(format!("{sign}{decimal}")),
        (Some(value), _) | (None, Some(value)) => Ok(format!("{sign}{value}")),
        (None, None) => Err(invalid()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{InputType::*, read};

    #[test]
    fn values_are_taken_as_people_type_them() {
        for (kind, typed, meant) in [
            (Number, "1,000", "1000"),
            (Number, "-1 234,5", "-1234.5"),
            (Number, "1.234.567", "1234567"),
            (Number, "1,234.50", "1234.50"),
            (Number, "3.142", "3.142"),
            (Number, "0,125", "0.125"),
            (Number, ".5", "0.5"),
            (Number, "1e6", "1e6"),
            (Url, "example.com", "https://example.com"),
            (Url, "localhost:3000/a", "http://localhost:3000/a"),
            (Url, "postgres://db/app", "postgres://db/app"),
            (Email, "Support <help@example.com>", "help@example.com"),
        ] {
            assert_eq!(read(kind, typed).as_deref(), Ok(meant), "{typed}");
        }
    }

    #[test]
    fn bad_and_ambiguous_values_are_refused() {
        for (kind, typed) in [
            (Number, "1.000"),
            (Number, "1,2,3"),
            (Number, "NaN"),
            (Number, "-"),
            (Url, "not a url"),
            (Url, "42"),
            (Url, "word"),
            (Url, "me@example.com"),
            (Email, "a@b"),
            (Email, "a@b@example.com"),
        ] {
            assert!(read(kind, typed).is_err(), "{typed}");
        }
    }

    proptest! {
        #[test]
        fn what_passes_as_a_number_or_date_is_one(answer in "[0-9]{0,4}([0-9 ,./+e\u{a0}é-]|mar|th){0,8}") {
            if let Ok(number) = read(Number, &answer) {
                prop_assert!(number.parse::<f64>().is_ok(), "{number}");
            }
            if let Ok(date) = read(Date, &answer) {
                prop_assert!(date.parse::<jiff::civil::Date>().is_ok(), "{date}");
            }
        }
    }
}
