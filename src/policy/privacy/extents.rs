//! Where a value ends.

/// The length of the quoted text that starts `text`, quotes included; all of it if it is not closed.
pub fn end_of_quoted(text: &str, quote: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), quote.len());
    while at < bytes.len() {
        if bytes[at] == quote.as_bytes()[0] && bytes[at..].starts_with(quote.as_bytes()) {
            return at + quote.len();
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    text.len()
}

/// The length of the object or array that starts `text`; all of it if it is not closed.
pub fn end_of_brackets(text: &str) -> usize {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => at += end_of_quoted(&text[at..], "\"") - 1,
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

/// The length of the lines that start `text` and are indented by more than `indent`.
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
