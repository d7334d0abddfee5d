//! Masks the strings and numbers of a JSON text. It works on the text, not on a tree, so that depth costs no
//! stack, memory stays at the size of the input, and numbers keep every digit.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::{
    extents::end_of_brackets,
    masked_keys::MaskedKeys,
    personal::{is_personal_key, personal_numbers},
    redact::{MASK, mask_under},
    secret_names::{is_harmless, is_secret_key},
    words::looks_random,
};
use crate::base::json_scan::{decode_string_lossy, leading_string};

const CUT_MARKER: &str = "…[cut]";
/// JSON nested inside strings is masked as JSON to this depth, and as plain text below it.
const MAX_EMBEDDING_DEPTH: usize = 4;

/// Masks `json`, which must be valid. Strings are truncated after masking, so that truncation never leaves half a
/// secret.
pub fn mask_json(json: &str, max_length: Option<usize>) -> String {
    mask_embedded(json, max_length, 0)
}

fn mask_embedded(json: &str, max_length: Option<usize>, depth: usize) -> String {
    let mut masked = String::new();
    let mut keys = MaskedKeys::default();
    // The latest key is kept because it says what kind of number its value is.
    let mut key = Cow::Borrowed("");
    let mut rest = json;
    while let Some(start) = rest.find('"') {
        let before = &rest[..start];
        push_with_masked_numbers(&mut masked, &key, before);
        keys.follow(before);
        let (literal, after) = rest[start..].split_at(leading_string(&rest[start..]).len());
        // Decoding is lossy, so that half of a surrogate pair does not stop the masking.
        let text = decode_string_lossy(literal).unwrap_or_default();
        let is_key = after.trim_start().starts_with(':');
        let mut shown = cut(mask_string(if is_key { "" } else { &key }, &text, depth), max_length);
        if is_key && (shown.contains(MASK) || shown.contains(CUT_MARKER)) {
            shown = keys.distinct(&shown).into();
        }
        if shown == text {
            masked += literal;
        } else {
            masked += &serde_json::Value::from(shown).to_string();
        }
        rest = after;

        if let Some(value) = named_value(before, after)
            && hides(&text, value, is_key)
            && let Some(end) = end_of_secret_value(value)
        {
            masked.extend([&after[..after.len() - value.len()], "\"", MASK, "\""]);
            rest = &value[end..];
        }
        if is_key {
            key = text;
        }
    }
    push_with_masked_numbers(&mut masked, &key, rest);
    masked
}

/// Appends the text between two strings, with personal numbers masked. A masked number becomes a string.
fn push_with_masked_numbers(masked: &mut String, key: &str, between_strings: &str) {
    for piece in between_strings.split_inclusive([',', ':', '[', ']', '}']) {
        let number = piece.trim_end_matches([',', ']', '}']).trim();
        // Some writers give every number a fraction.
        let digits = number.strip_suffix(".0").unwrap_or(number);
        if digits.bytes().all(|byte| byte.is_ascii_digit()) && personal_numbers(key, digits).next().is_some() {
            *masked += &piece.replacen(number, &format!("\"{MASK}\""), 1);
        } else {
            *masked += piece;
        }
    }
}

/// Returns whether a name means that its value must be masked. `value` is the rest of the text, from that value on.
fn hides(name: &str, value: &str, is_key: bool) -> bool {
    if is_key && name.eq_ignore_ascii_case("key") {
        return value.starts_with('"') && looks_random(leading_string(value).trim_matches('"'));
    }
    if is_key && name.eq_ignore_ascii_case("value") {
        return name_after(value).is_some_and(|name| is_sensitive(name, value));
    }
    is_sensitive(name, value)
}

fn is_sensitive(name: &str, value: &str) -> bool {
    is_personal_key(name) || (is_secret_key(name) && !is_harmless(name, value))
}

/// Finds a name that follows its value, as in `{"value": …, "name": "password"}`. It looks only past a scalar, since
/// nested values would be read many times.
fn name_after(value: &str) -> Option<&str> {
    let end = (!value.starts_with(['{', '['])).then(|| end_of_secret_value(value))??;
    let next = skip(&value[end..], ",")?;
    let name = skip(["\"name\"", "\"Name\"", "\"key\"", "\"Key\""].iter().find_map(|field| skip(next, field))?, ":")?;
    name.starts_with('"').then(|| leading_string(name).trim_matches('"'))
}

fn skip<'a>(text: &'a str, token: &str) -> Option<&'a str> {
    text.trim_start().strip_prefix(token).map(str::trim_start)
}

/// Returns the text from the start of the value that a string names. The string may be its key, the name in `{"name":
/// …, "value": …}`, or the first of a pair in a list.
fn named_value<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let Some(next) = skip(after, ",") else { return skip(after, ":") };
    if let Some(field) = skip(next, "\"value\"").or_else(|| skip(next, "\"Value\"")) {
        return skip(field, ":");
    }
    let in_list = before.trim_end().strip_suffix('[')?.trim_end().ends_with(['[', ',']);
    (in_list && next.starts_with('"') && skip(&next[leading_string(next).len()..], "]").is_some()).then_some(next)
}

/// Returns the length of the value, or `None` for `true`, `false` and `null`, which give nothing away.
fn end_of_secret_value(value: &str) -> Option<usize> {
    match value.as_bytes().first()? {
        b'"' => Some(leading_string(value).len()),
        b'{' | b'[' => Some(end_of_brackets(value)),
        b't' | b'f' | b'n' => None,
        _ => Some(value.find([',', '}', ']', ' ', '\t', '\r', '\n']).unwrap_or(value.len())),
    }
}

fn mask_string<'a>(key: &str, text: &'a str, depth: usize) -> Cow<'a, str> {
    let is_json = text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok();
    if is_json && depth < MAX_EMBEDDING_DEPTH {
        mask_embedded(text, None, depth + 1).into()
    } else {
        mask_under(key, text)
    }
}

fn cut(text: Cow<'_, str>, max_length: Option<usize>) -> Cow<'_, str> {
    match max_length.and_then(|max_length| text.char_indices().nth(max_length)) {
        Some((end, _)) => [&text[..end], CUT_MARKER].concat().into(),
        None => text,
    }
}
