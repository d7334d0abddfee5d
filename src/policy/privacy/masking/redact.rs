//! Masks secrets and personal data in text, with one scan for each kind.

use std::{borrow::Cow, ops::Range};

use super::{assignments, commands, formats, mentions, personal};

pub const MASK: &str = "***";

pub fn mask(text: &str) -> Cow<'_, str> {
    mask_under("", text)
}

/// Masks `text`, which is the value of the JSON key `key`.
pub fn mask_under<'a>(key: &str, text: &'a str) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(text);
    for rule in formats::RULES.iter() {
        text = replace(&text, rule.secrets(&text)).unwrap_or(text);
    }
    text = replace(&text, assignments::secret_values(&text)).unwrap_or(text);
    text = replace(&text, mentions::stated_secrets(&text)).unwrap_or(text);
    text = replace(&text, mentions::values_before_names(&text)).unwrap_or(text);
    text = replace(&text, mentions::random_keys(&text)).unwrap_or(text);
    text = replace(&text, commands::passwords(&text)).unwrap_or(text);
    replace(&text, personal::personal_numbers(key, &text)).unwrap_or(text)
}

/// Masks the ranges, which must be in order and not overlap. Returns `None` if there are none.
fn replace(text: &str, secrets: impl Iterator<Item = Range<usize>>) -> Option<Cow<'static, str>> {
    let (mut masked, mut copied) = (None::<String>, 0);
    for secret in secrets {
        masked.get_or_insert_default().extend([&text[copied..secret.start], MASK]);
        copied = secret.end;
    }
    masked.map(|masked| (masked + &text[copied..]).into())
}
