//! Formats counts, lists and numbers for messages and tables.

use std::fmt::Display;

/// A number with its noun, as in `1 row` and `2 rows`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A day of the month as an ordinal, as in `1st` and `15th`.
pub fn ordinal(day: i8) -> String {
    let ending = match day {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    };
    format!("{day}{ending}")
}

/// A range of lines, as in `line 3` and `lines 3 to 5`.
pub fn lines(first: u64, last: u64) -> String {
    if first == last { format!("line {first}") } else { format!("lines {first} to {last}") }
}

/// An English list, as in `a`, `a and b` and `a, b and c`.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    list_up_to(items, 40)
}

/// Like [`list`], but the items after the first `most` are only counted.
pub fn list_up_to(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > most {
        let rest = items.split_off(most);
        items.push(format!("{} more", rest.len()));
    }
    match items.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => "none".into(),
    }
}

/// Puts a user's text on one line, and removes characters that a terminal or XML would act on.
pub fn printable(text: &str) -> String {
    let is_break = |c: char| c.is_control() || c == ' ' || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.split(is_break).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Cuts a text that is longer than `most` characters, and marks the cut with an ellipsis.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A cell as messages show it: on one line, shortened and in quotes.
pub fn quoted(cell: &str) -> String {
    format!("\"{}\"", shortened(&printable(cell), 60))
}

/// Rounds a number to `digits` significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// Displays a number in full, with an exponent only where it would otherwise be very long.
pub struct Exact(pub f64);

impl Display for Exact {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.0 == 0.0 || (1e-5..1e16).contains(&self.0.abs()) {
            // zmij is several times as fast as std's formatting, which would slow a long table.
            let mut buffer = zmij::Buffer::new();
            let text = buffer.format_finite(self.0);
            f.write_str(text.strip_suffix(".0").unwrap_or(text))
        } else {
            write!(f, "{:e}", self.0)
        }
    }
}

/// Formats a number to four significant digits.
pub fn short_number(value: f64) -> String {
    Exact(rounded(value, 4)).to_string()
}
