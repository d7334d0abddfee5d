//! Finds and decodes the string literals in JSON text, for code that works on the text without parsing it.

use std::borrow::Cow;

/// Returns the length of the string literal that `text` starts with, both quotes included, or `None` if it is not
/// closed.
#[inline]
pub fn string_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        // A backslash escapes the byte after it.
        at += 2;
    }
}

/// Returns the string literal that `text` starts with, both quotes included, or all of `text` if it is not closed.
#[inline]
pub fn leading_string(text: &str) -> &str {
    &text[..string_length(text).unwrap_or(text.len())]
}

/// Returns the bytes that are outside all string literals, each with its offset.
#[inline]
pub fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let (offset, byte) = (at, *text.as_bytes().get(at)?);
            if byte != b'"' {
                at += 1;
                return Some((offset, byte));
            }
            at += string_length(&text[at..])?;
        }
    })
}

/// Decodes a string literal. Returns `None` for any other value, and for a string with half of a surrogate pair.
#[inline]
pub fn decode_string(literal: &str) -> Option<Cow<'_, str>> {
    let inner = literal.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { serde_json::from_str(literal).ok().map(Cow::Owned) } else { Some(inner.into()) }
}

/// Decodes a string literal like [`decode_string`], but puts replacement characters for half of a surrogate pair.
#[inline]
pub fn decode_string_lossy(literal: &str) -> Option<Cow<'_, str>> {
    if !literal.starts_with('"') {
        return None;
    }
    decode_string(literal).or_else(|| {
        let bytes = serde_json::from_str::<serde_bytes::ByteBuf>(literal).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned().into())
    })
}
