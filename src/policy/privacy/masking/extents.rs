//! Finds where a value in free text ends, and cuts out the context around a match.

use std::ops::Range;

use crate::base::json_scan::leading_string;

/// Only this many bytes on either side of a match are read to judge it. The bound keeps masking linear.
const CONTEXT_BYTES: usize = 120;

/// Returns the length of the quoted text that starts `text`, quotes included, or all of `text` if it is not closed.
/// This is for free text, whose quotes can be single, triple or escaped ones that JSON does not have.
fn end_of_quoted(text: &str, quote: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), quote.len());
    while at < bytes.len() {
        if bytes[at] == quote.as_bytes()[0] && bytes[at..].starts_with(quote.as_bytes()) {
            return at + quote.len();
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    text.len()
}

/// Returns the length of the object or array that starts `text`, or all of `text` if it is not closed.
pub fn end_of_brackets(text: &str) -> usize {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => at += leading_string(&text[at..]).len() - 1,
            b'\\' => at += 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return at + 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    text.len()
}

/// Returns the length of the lines that start `text` and are indented by more than `indent`.
pub fn end_of_block(text: &str, indent: usize) -> usize {
    let mut end = 0;
    while indent_of(&text[end..]) > indent || text[end..].starts_with(['\r', '\n']) {
        end = text[end..].find('\n').map_or(text.len(), |at| end + at + 1);
    }
    text[..end].trim_end().len()
}

pub fn indent_of(line: &str) -> usize {
    line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

/// Returns the single, triple or escaped quote that starts `text`, if there is one.
pub fn opening_quote(text: &str) -> Option<&str> {
    let escapes = text.bytes().take(8).take_while(|&byte| byte == b'\\').count();
    let triple = ["\"\"\"", "'''", "```"].into_iter().find(|triple| text.starts_with(triple));
    triple.or_else(|| text[escapes..].starts_with(['"', '\'', '`']).then(|| &text[..=escapes]))
}

/// Returns the start of `text`, as the bounded context after a match.
pub fn ahead(text: &str) -> &str {
    &text[..text.floor_char_boundary(CONTEXT_BYTES)]
}

pub fn shift(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

/// Returns the end of `text`, as the bounded context before a match.
pub fn behind(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(CONTEXT_BYTES))..]
}

pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or(text).trim_end()
}

/// Returns the range between the quote that starts `text` and the one that closes it.
pub fn inside_quotes(text: &str, quote: &str) -> Range<usize> {
    let quoted = &text[quote.len()..end_of_quoted(text, quote)];
    shift(0..quoted.strip_suffix(quote).unwrap_or(quoted).len(), quote.len())
}
