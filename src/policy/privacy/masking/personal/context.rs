//! The text around a number, which helps to tell what kind of number it is.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::policy::privacy::masking::{
    extents::{ahead, behind},
    patterns::compile,
};

/// Blanks and dashes can separate the groups of a number, including their typographic forms.
pub const BLANK: &str = r"[\x20\u{a0}\u{2009}\u{202f}]";
pub const DASH: &str = r"[\-\u{2010}-\u{2013}]";

/// A card's security code is the shortest personal number.
const MIN_DIGITS: usize = 3;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    label(
        &[
            "order",
            "invoice",
            "tracking",
            "ticket",
            "ref",
            "reference",
            "serial",
            "sku",
            "isbn",
            "part",
            "trace",
            "version",
            "amount",
        ],
        "id",
    )
});

/// Matches the labels that may be joined to a number by a hyphen. Any other word with a hyphen starts an id, as in
/// `ORD-…`.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i-u)\b(?:card|cc|visa|iban|ssn|tel|phone|fax)-$"));

/// Matches a text that ends in one of `names`, and then only punctuation, the usual small words, or `fillers`.
/// A name can be part of `snake_case` or `camelCase`.
pub fn label(names: &[&str], fillers: &str) -> Regex {
    let gap = r#"[\s_:=\#.,"'`*(\[>|\\-]"#;
    compile(&format!(
        r"(?xi)(?:(?:^|[^a-z]|\\n)(?:{names}) | (?-i:[a-z]{{2}})(?:{capitalised}))
          (?:{gap}{{0,3}}(?:numbers?|num|no|nr|is|was|{fillers})){{0,4}} (?:{gap}|\\n){{0,8}}$",
        capitalised = names.iter().copied().filter_map(capitalised).join("|"),
        names = names.join("|"),
    ))
}

fn capitalised(name: &str) -> Option<String> {
    let (first, rest) = name.split_at_checked(1)?;
    Some(format!("(?-i:{}){rest}", first.to_ascii_uppercase()))
}

pub struct NumberContext<'a> {
    key: &'a str,
    pub before: &'a str,
    /// The text from the start of the number on.
    pub rest: &'a str,
}

impl<'a> NumberContext<'a> {
    /// Returns `None` if the number is an amount, or is inside a word, a fraction, a version or an id.
    pub fn at(key: &'a str, text: &'a str, start: usize) -> Option<Self> {
        let (before, rest) = text.split_at(start);
        let digits = rest.bytes().take_while(|byte| !byte.is_ascii_alphabetic()).take(12).filter(u8::is_ascii_digit);
        (!is_joined(before) && !before.ends_with(['$', '€', '£', '¥']) && digits.count() >= MIN_DIGITS).then(|| Self {
            key: behind(key),
            before: behind(before),
            rest: ahead(rest),
        })
    }

    /// Returns the match of an anchored pattern, if the number ends where the match does.
    pub fn whole(&self, pattern: &Regex) -> Option<&'a str> {
        pattern.find(self.rest).map(|found| found.as_str()).filter(|number| self.ends_at(number.len()))
    }

    pub fn ends_at(&self, length: usize) -> bool {
        match &self.rest.as_bytes()[length..] {
            [b'.' | b'-' | b':', b'0'..=b'9', ..] => false,
            [next, ..] => !next.is_ascii_alphanumeric(),
            [] => true,
        }
    }

    /// Returns whether `words` matches the text before the number, or the JSON key if there is no such text.
    pub fn follows(&self, words: &Regex) -> bool {
        words.is_match(if self.before.is_empty() { self.key } else { self.before })
    }

    /// Returns whether the number is labelled as a reference, as in `order no. …`.
    pub fn is_reference(&self) -> bool {
        self.follows(&REFERENCE)
    }
}

pub fn digits_of(number: &str) -> String {
    number.chars().filter(char::is_ascii_digit).collect()
}

/// Returns whether what follows `before` continues a word or a number. An escape, such as `\n` or `%20`, ends one.
pub fn is_joined(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', b'0'..=b'9' | b'A'..=b'F'] => false,
        [.., b'0'..=b'9', b'.'] => true,
        [.., last, b'-'] => last.is_ascii_alphanumeric() && !PREFIX.is_match(behind(before)),
        [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    }
}
