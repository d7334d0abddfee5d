//! Masks the strings of a JSON text. It works on the text, not on a tree, so that depth costs no
//! stack, memory stays at the size of the input, and numbers keep every digit.

use std::{borrow::Cow, collections::HashMap};

use serde::de::IgnoredAny;

use super::{
    extents::{end_of_brackets, end_of_quoted},
    redact::{MASK, mask},
    secret_names::{is_harmless, is_secret_key},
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
    let mut keys = MaskedKeys::default();
    let mut rest = json;
    while let Some(start) = rest.find('"') {
        let before = &rest[..start];
        masked += before;
        keys.follow(before);
        let (literal, after) = rest[start..].split_at(end_of_quoted(&rest[start..], "\""));
        let text = decode(literal);
        let mut shown = cut(mask_string(&text, depth), longest);
        if after.trim_start().starts_with(':') && (shown.contains(MASK) || shown.contains(CUT_MARKER)) {
            shown = keys.distinct(&shown).into();
        }
        if shown == text {
            masked += literal;
        } else {
            masked += &serde_json::Value::from(shown).to_string();
        }
        rest = after;

        if let Some(value) = named_value(before, after)
            && is_secret_key(&text)
            && !is_harmless(&text, value)
            && let Some(end) = end_of_secret_value(value)
        {
            masked.extend([&after[..after.len() - value.len()], "\"", MASK, "\""]);
            rest = &value[end..];
        }
    }
    masked + rest
}

/// The rest from the value that a string names: as its key, in `{"name": …, "value": …}`, or in a list of pairs.
fn named_value<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let skip = |text: &'a str, token| text.trim_start().strip_prefix(token).map(str::trim_start);
    let Some(next) = skip(after, ",") else { return skip(after, ":") };
    if let Some(field) = skip(next, "\"value\"").or_else(|| skip(next, "\"Value\"")) {
        return skip(field, ":");
    }
    let in_list = before.trim_end().strip_suffix('[')?.trim_end().ends_with(['[', ',']);
    (in_list && next.starts_with('"') && skip(&next[end_of_quoted(next, "\"")..], "]").is_some()).then_some(next)
}

/// Keeps apart the keys of an object that masking has made equal, since a reader would keep only one.
#[derive(Default)]
struct MaskedKeys {
    opened: usize,
    open_objects: Vec<usize>,
    uses: HashMap<(Option<usize>, String), usize>,
}

impl MaskedKeys {
    fn follow(&mut self, between_strings: &str) {
        for byte in between_strings.bytes() {
            if byte == b'{' {
                self.opened += 1;
                self.open_objects.push(self.opened);
            } else if byte == b'}' {
                self.open_objects.pop();
            }
        }
    }

    fn distinct(&mut self, key: &str) -> String {
        let mut candidate = key.to_owned();
        let mut uses = self.count(key);
        while uses > 1 {
            candidate = format!("{key} ({uses})");
            uses = if self.count(&candidate) == 1 { 1 } else { self.count(key) };
        }
        candidate
    }

    fn count(&mut self, key: &str) -> usize {
        let uses = self.uses.entry((self.open_objects.last().copied(), key.to_owned())).or_default();
        *uses += 1;
        *uses
    }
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
