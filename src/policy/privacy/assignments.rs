//! Finds the values that text assigns to keys such as `password`, and tells them from code and prose.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::redact::{compile, is_plain_word};

/// How the name of a secret ends. `max_tokens` and `token_count` end otherwise.
const SECRET_NAME: &str = "pass(?:word|wd|phrase)|pwd|secret|token|credentials?|[_-]pass|\
    (?:api|access|secret|private|account|subscription|master|signing|encryption|auth|license)[_ .-]?key";

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    compile(&format!(r"(?i-u)(?:{SECRET_NAME}|authorization|cookie|^pass|passwords|secrets|api[_-]?keys)$"))
});

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    compile(&format!(
        r#"(?i-u)(?:{SECRET_NAME})(?:\\*["'])?\]?[ \t]*(?::=|=>|[:=])[ \t]*|--(?:password|token|api-key|secret)[ \t]+"#
    ))
});

/// A bare value that is an expression or a type, so that the secret itself is elsewhere.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x-u)^(?:
            [=:>] | \$[{(] | \{\{ | &(?:str|'|mut\ )
          | (?:await|new|self|this|os|process|config|settings|request|req|args)[.\ ][A-Za-z_]
          | [a-z_][A-Za-z_]*(?:(?:\.|::)[A-Za-z_]+)*(?:\(|\[['\x22i0-9])
          | [A-Z][A-Za-z]*(?:::[A-Za-z_]|<[A-Z&a-z]+[>,<]|\[[a-zA-Z]+[\],]|\(\))
          | (?:true|false|null|nil|None|True|False|undefined|String|string|str|int|bool|boolean|number|bytes|Token|SecretStr|token|password|api_key|apiKey)
            (?:$|[\s,;)\]}|])
        )",
    )
});

/// Where a bare value ends: at a blank, a closing quote, or the next `name=` of a list.
static BARE_END: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"\s|[&;,](?-u:[\w.-]{1,64}=|\\*")|\\*["'`](?:$|[\s,;)\]}>])"#));

pub fn is_secret_key(key: &str) -> bool {
    KEY.is_match(key)
}

/// Each step either moves past what it has read or reads a bounded stretch, so the whole is linear.
pub fn secret_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let assignment = ASSIGNMENT.find_at(text, from)?;
            from = assignment.end();
            if let Some(value) = secret_in(assignment.as_str(), &text[from..]).filter(|value| !value.is_empty()) {
                let secret = from + value.start..from + value.end;
                from = secret.end;
                return Some(secret);
            }
        }
    })
}

fn secret_in(assignment: &str, rest: &str) -> Option<Range<usize>> {
    let escapes = rest.bytes().take(8).take_while(|&byte| byte == b'\\').count();
    let key_is_quoted = assignment.contains(['"', '\'']);
    match rest.as_bytes().get(escapes)? {
        b'"' | b'\'' | b'`' => {
            let quote = &rest[..=escapes];
            let quoted = &rest[quote.len()..end_of_quoted(rest, quote)];
            Some(quote.len()..quote.len() + quoted.strip_suffix(quote).unwrap_or(quoted).len())
        }
        b'{' | b'[' if key_is_quoted => Some(0..end_of_brackets(rest)),
        _ => {
            let ahead = &rest[..rest.floor_char_boundary(80)];
            if CODE.is_match(ahead) || reads_as_prose(assignment, ahead) {
                return None;
            }
            let end = BARE_END.find(rest).map_or(rest.len(), |end| end.start());
            Some(0..rest[..end].trim_end_matches([',', ';', ')', '}', ']']).len())
        }
    }
}

/// As in "the secret: keep it simple". A password gets no such benefit of the doubt.
fn reads_as_prose(assignment: &str, ahead: &str) -> bool {
    let is_everyday_word =
        ["secret: ", "token: ", "credentials: "].iter().any(|word| assignment.eq_ignore_ascii_case(word));
    let goes_on =
        |(first, more): (&str, &str)| first.len() < 10 && is_plain_word(first) && more.starts_with(char::is_alphabetic);
    is_everyday_word && ahead.split_once(' ').is_some_and(goes_on)
}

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
