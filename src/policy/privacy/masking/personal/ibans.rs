//! Finds international bank account numbers (IBANs).

use std::{ops::Range, sync::LazyLock};

use iban::Iban;
use regex::Regex;

use super::context::{BLANK, DASH, is_joined, label};
use crate::policy::privacy::masking::{extents::behind, patterns::compile};

/// Norway has the shortest IBANs.
const MIN_LENGTH: usize = 15;

/// Matches an IBAN, and perhaps some of the words after it.
static GROUPS: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!("^[A-Za-z]{{2}}[0-9]{{2}}(?:(?:{BLANK}|{DASH})?[A-Za-z0-9]){{11,30}}")));

static LABEL: LazyLock<Regex> = LazyLock::new(|| label(&["ibans?"], "now"));

/// Matches an IBAN that is mistyped, or of a country that the registry lacks.
static UNCHECKED: LazyLock<Regex> = LazyLock::new(|| {
    compile(&format!(r"^[A-Z]{{2}}[0-9]{{2}}(?:{BLANK}?[A-Z0-9]{{4}}){{2,7}}(?:{BLANK}?[A-Z0-9]{{1,3}})?(?-u:\b)"))
});

/// Finds the IBAN whose check digits start at the offset `digits`, if there is one.
pub fn iban(text: &str, digits: usize) -> Option<Range<usize>> {
    let start = digits.checked_sub(2)?;
    let (before, rest) = text.split_at_checked(start)?;
    if !rest.as_bytes()[..2].iter().all(u8::is_ascii_alphabetic) || is_joined(before) {
        return None;
    }
    let length = checked(rest).or_else(|| Some(UNCHECKED.find(rest).filter(|_| LABEL.is_match(behind(before)))?.end()));
    length.map(|length| start..start + length)
}

/// Returns the length of a valid IBAN. It tries the end of each group against the country's layout and the check
/// digits.
fn checked(text: &str) -> Option<usize> {
    let mut compact = String::new();
    let mut characters = GROUPS.find(text)?.as_str().char_indices().filter(|(_, c)| c.is_ascii_alphanumeric());
    characters.find_map(|(at, character)| {
        compact.push(character.to_ascii_uppercase());
        let ends_group = !text[at + 1..].starts_with(|next: char| next.is_ascii_alphanumeric());
        (ends_group && compact.len() >= MIN_LENGTH && compact.parse::<Iban>().is_ok()).then_some(at + 1)
    })
}
