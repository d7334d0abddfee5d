//! Scans text for digits, and tries each kind of personal number on them.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{cards, context::NumberContext, ibans, names, phones, social_security};
use crate::policy::privacy::masking::patterns::{compile, scan};

/// A number can begin at any group of digits, since others may stand right before it.
static DIGITS: LazyLock<Regex> = LazyLock::new(|| compile("[0-9]+"));

/// Each of these returns the length of its kind of number, if one starts at the given position.
const KINDS: [fn(&NumberContext) -> Option<usize>; 4] =
    [names::labelled, cards::card, social_security::number, phones::phone];

/// Finds the personal numbers in `text`. `key` is the JSON key whose value `text` is.
pub fn personal_numbers(key: &str, text: &str) -> impl Iterator<Item = Range<usize>> {
    scan(&DIGITS, text, move |digits| {
        let at = digits.start();
        let lead = ["(+", "(", "+"].into_iter().find(|lead| text[..at].ends_with(lead)).map_or(0, str::len);
        // A bracket may be an area code's or the sentence's, and a plus a calling code's or an operator.
        let number = |start| {
            let context = NumberContext::at(key, text, start)?;
            KINDS.iter().find_map(|kind| kind(&context)).map(|length| start..start + length)
        };
        ibans::iban(text, at).or_else(|| (at - lead..=at).find_map(number))
    })
}
