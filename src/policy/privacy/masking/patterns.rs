//! Compiles the masking patterns, and scans text with them.

use std::ops::Range;

use regex::{Match, Regex, RegexBuilder};

pub fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).dfa_size_limit(16 << 20).build().expect("the masking patterns are valid")
}

/// Asks `judge` what to mask around each match, and continues the search after that range. The scan is linear if
/// `judge` reads only what it masks and a bounded stretch beside it.
pub fn scan<'a>(
    pattern: &'a Regex,
    text: &'a str,
    judge: impl Fn(Match<'a>) -> Option<Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let found = pattern.find_at(text, from)?;
            let secret = judge(found).filter(|secret| !secret.is_empty() && secret.start >= from);
            from = secret.as_ref().map_or(found.end(), |secret| secret.end);
            if secret.is_some() {
                return secret;
            }
        }
    })
}
