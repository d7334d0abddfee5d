//! Masks the strings of a JSON text. It works on the text, not on a tree, so that depth costs no
//! stack, memory stays at the size of the input, and numbers keep every digit.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::{
    assignments::{end_of_brackets, end_of_quoted, is_secret_key},
    redact::{MASK, mask},
};

const CUT_MARKER: &str = "…[cut]";
/// JSON in a string in JSON in a string…; deeper down it is masked as text.
const DEEPEST_EMBEDDING: usize = 4;

/// `json` must be valid. Strings are cut after masking, so that a cut never leaves half a secret.
pub fn mask_json(json: &str, longest: Option<usize>) -> String {
    mask_embedded(json, longest, 0)
}

fn mask_embedded(json: &str, longest: Option<usize>, depth: usize) -> String {
    let mut masked = String::new();
    let mut rest = json;
    while let Some(start) = rest.find('"') {
        masked += &rest[..start];
        let (literal, after) = rest[start..].split_at(end_of_quoted(&rest[start..], "\""));
        let text = decode(literal);
        let shown = cut(mask_string(&text, depth), longest);
        if shown == text {
            masked += literal;
        } else {
            masked += &serde_json::Value::from(shown).to_string();
        }
        rest = after;

        let value = after.trim_start().strip_prefix(':').map(str::trim_start);
        if let Some(end) = value.filter(|_| is_secret_key(&text)).and_then(end_of_secret_value) {
            let value = value.unwrap_or_default();
            masked.extend([&after[..after.len() - value.len()], "\"", MASK, "\""]);
            rest = &value[end..];
        }
    }
    masked + rest
}

/// `None` for `true`, `false` and `null`, which give nothing away.
fn end_of_secret_value(value: &str) -> Option<usize> {
    match value.as_bytes().first()? {
        b'"' => Some(end_of_quoted(value, "\"")),
        b'{' | b'[' => Some(end_of_brackets(value)),
        b't' | b'f' | b'n' => None,
        _ => Some(value.find([',', '}', ' ', '\t', '\r', '\n']).unwrap_or(value.len())),
    }
}

/// Read as bytes, so that half a surrogate pair does not stop the masking.
fn decode(literal: &str) -> Cow<'_, str> {
    if !literal.contains('\\') {
        return literal.trim_matches('"').into();
    }
    let bytes: serde_bytes::ByteBuf = serde_json::from_str(literal).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned().into()
}

fn mask_string(text: &str, depth: usize) -> Cow<'_, str> {
    let holds_json = text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok();
    if holds_json && depth < DEEPEST_EMBEDDING { mask_embedded(text, None, depth + 1).into() } else { mask(text) }
}

fn cut(text: Cow<'_, str>, longest: Option<usize>) -> Cow<'_, str> {
    match longest.and_then(|longest| text.char_indices().nth(longest)) {
        Some((end, _)) => [&text[..end], CUT_MARKER].concat().into(),
        None => text,
    }
}
