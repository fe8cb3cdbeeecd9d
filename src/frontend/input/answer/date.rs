//! Reads a date in the usual orders, and refuses to guess between day and month.

use jiff::civil::Date;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn read(answer: &str, today: Date) -> Result<Date, String> {
    let invalid = || "That is not a date. Try the form 2027-03-04 or 4 March 2027.".to_owned();
    let answer = answer.to_lowercase();
    match answer.as_str() {
        "today" => return Ok(today),
        "tomorrow" => return today.tomorrow().map_err(|_| invalid()),
        "yesterday" => return today.yesterday().map_err(|_| invalid()),
        _ => {}
    }
    let words: Vec<_> =
        answer.split([' ', ',', '/', '.', '-']).filter(|word| !["", "of", "the"].contains(word)).collect();
    let [first, second, third] = words[..] else { return Err(invalid()) };
    let orders = if first.len() == 4 && first.parse::<u16>().is_ok() {
        vec![(first, second, third)]
    } else {
        vec![(third, second, first), (third, first, second)]
    };
    let mut dates: Vec<_> = orders.into_iter().filter_map(|(year, month, day)| date(year, month, day)).collect();
    dates.dedup();
    match dates[..] {
        [date] => Ok(date),
        [one, other] => Err(format!(
            "That is ambiguous: it could be {} or {}. Type {one} or {other}.",
            one.strftime("%-d %B"),
            other.strftime("%-d %B")
        )),
        _ => Err(invalid()),
    }
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    let year = year.parse().ok().filter(|_| year.len() == 4)?;
    Date::new(year, named_month(month).or_else(|| month.parse().ok())?, day_of_month(day)?).ok()
}

fn named_month(word: &str) -> Option<i8> {
    (1..).zip(MONTHS).find(|(_, name)| word.len() >= 3 && name.starts_with(word)).map(|(number, _)| number)
}

fn day_of_month(word: &str) -> Option<i8> {
    ["st", "nd", "rd", "th"].iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(word).parse().ok()
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::read;

    #[test]
    fn every_usual_order_is_read() {
        let today = date(2027, 3, 12);
        for typed in
            ["2027-03-13", "13 March 2027", "Mar 13th, 2027", "13/03/2027", "3/13/2027", "13.3.2027", "Tomorrow"]
        {
            assert_eq!(read(typed, today), Ok(date(2027, 3, 13)), "{typed}");
        }
        assert_eq!(read("03/03/2027", today), Ok(date(2027, 3, 3)));
    }

    #[test]
    fn nothing_is_guessed() {
        let today = date(2027, 3, 12);
        assert!(read("03/04/2027", today).is_err_and(|why| why.contains("3 April or 4 March")));
        for typed in ["30 February 2027", "1/2/27", "March 2027", "soon"] {
            assert!(read(typed, today).is_err(), "{typed}");
        }
    }
}
