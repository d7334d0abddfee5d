//! Where a number begins, and what the words around it say.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::policy::privacy::masking::{
    extents::{ahead, behind},
    patterns::compile,
};

/// What can stand between the groups of a number: blanks and dashes, also as typesetters have them.
pub const BLANK: &str = r"[\x20\u{a0}\u{2009}\u{202f}]";
pub const DASH: &str = r"[\-\u{2010}-\u{2013}]";

/// Those of a card's security code, the shortest of all kinds.
const FEWEST_DIGITS: usize = 3;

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

/// Any other word with a hyphen starts an id, as in `ORD-…`.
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

pub struct Place<'a> {
    key: &'a str,
    pub before: &'a str,
    /// From the number on.
    pub rest: &'a str,
}

impl<'a> Place<'a> {
    /// `None` for an amount, and within a word, a fraction, a version or an id.
    pub fn at(key: &'a str, text: &'a str, start: usize) -> Option<Self> {
        let (before, rest) = text.split_at(start);
        let digits = rest.bytes().take_while(|byte| !byte.is_ascii_alphabetic()).take(12).filter(u8::is_ascii_digit);
        (!is_joined(before) && !before.ends_with(['$', '€', '£', '¥']) && digits.count() >= FEWEST_DIGITS)
            .then(|| Self { key: behind(key), before: behind(before), rest: ahead(rest) })
    }

    /// The match of an anchored pattern, if the number ends with it.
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

    /// Whether the text before the number matches, or its key if there is no such text.
    pub fn follows(&self, words: &Regex) -> bool {
        words.is_match(if self.before.is_empty() { self.key } else { self.before })
    }

    /// As in `order no. …`, whatever the number looks like.
    pub fn is_reference(&self) -> bool {
        self.follows(&REFERENCE)
    }
}

pub fn digits_of(number: &str) -> String {
    number.chars().filter(char::is_ascii_digit).collect()
}

/// Whether what follows `before` continues a word or a number. An escape, such as `\n` or `%20`, ends one.
pub fn is_joined(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', b'0'..=b'9' | b'A'..=b'F'] => false,
        [.., b'0'..=b'9', b'.'] => true,
        [.., last, b'-'] => last.is_ascii_alphanumeric() && !PREFIX.is_match(behind(before)),
        [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    }
}
