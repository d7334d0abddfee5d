//! The settings file's syntax: `key = value` lines, `[section]` prefixes and comments.

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub key: String,
    pub text: String,
    pub line: usize,
}

const QUOTES: [char; 7] = ['"', '\'', '“', '”', '„', '‘', '’'];

/// Strips blanks and quotes, including the curly ones that word processors put in.
pub fn unquote(text: &str) -> &str {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}');
    let text = text.trim_matches(is_blank);
    let inner = text.strip_prefix(QUOTES).and_then(|text| text.strip_suffix(QUOTES));
    inner.unwrap_or(text).trim_matches(is_blank)
}

pub fn parse(file: &str) -> Result<Vec<Entry>, String> {
    let mut entries = Vec::new();
    let mut section = "";
    let file = file.replace("\r\n", "\n");
    for (line, whole) in (1..).zip(file.split(['\n', '\r'])) {
        if whole.contains('\0') {
            return Err(format!("line {line} contains a NUL byte; save the file as UTF-8"));
        }
        // No valid value has either character, so they start a comment even inside quotes.
        let text = whole.split(['#', ';']).next().unwrap_or_default().trim_matches([' ', '\u{feff}']).trim();
        if let Some(name) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
            section = unquote(name);
        } else if let Some((key, value)) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty()) {
            let key = if section.is_empty() { unquote(key).to_owned() } else { format!("{section}.{}", unquote(key)) };
            entries.push(Entry { key, text: unquote(value).to_owned(), line });
        } else if !text.is_empty() {
            return Err(format!("line {line} is neither `key = value`, a `[section]` nor a comment"));
        }
    }
    Ok(entries)
}
