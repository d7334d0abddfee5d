//! Translates a pattern from RE2's syntax, which CEL specifies, into that of Rust's regex crates.
//!
//! In RE2, `\w`, `\d`, `\s` and `\b` are ASCII, `\Q…\E` quotes, and `\<`, `&&` or a `[` within a class mean nothing
//! special. Whatever is not valid is passed on, so that the parser names the error.

use regex_syntax::escape;

pub fn translate(mut pattern: &str) -> String {
    let mut translated = String::new();
    while !pattern.is_empty() {
        if let Some(rest) = pattern.strip_prefix(r"\Q") {
            let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            translated += &escape(quoted);
            pattern = rest;
            continue;
        }
        match take_token(&mut pattern) {
            "[" => translate_class(&mut pattern, &mut translated),
            "{" if !starts_with_repetition_count(pattern) => translated += r"\{",
            boundary @ (r"\b" | r"\B") => translated += &format!("(?-u:{boundary})"),
            token => translated += &translate_escape(token),
        }
    }
    translated
}

/// `pattern` begins behind the opening bracket.
fn translate_class(pattern: &mut &str, translated: &mut String) {
    *translated += if take(pattern, "^") { "[^" } else { "[" };
    let literal = |token: &str| if token.starts_with('\\') { translate_escape(token) } else { escape(token) };
    while !pattern.is_empty() {
        if let Some(end) = pattern.strip_prefix("[:").and_then(|rest| rest.find(":]")) {
            *translated += &pattern[..end + 4];
            *pattern = &pattern[end + 4..];
        } else {
            let first = take_token(pattern);
            *translated += &literal(first);
            let is_class =
                first.strip_prefix('\\').is_some_and(|it| it.starts_with(['d', 'D', 's', 'S', 'w', 'W', 'p', 'P']));
            if !is_class && !pattern.starts_with("-]") && take(pattern, "-") {
                *translated += &format!("-{}", literal(take_token(pattern)));
            }
        }
        if take(pattern, "]") {
            return translated.push(']');
        }
    }
}

fn translate_escape(token: &str) -> String {
    match token {
        r"\d" => "[0-9]".into(),
        r"\D" => "[^0-9]".into(),
        r"\w" => "[0-9A-Za-z_]".into(),
        r"\W" => "[^0-9A-Za-z_]".into(),
        r"\s" => r"[\t\n\f\r\x20]".into(),
        r"\S" => r"[^\t\n\f\r\x20]".into(),
        r"\<" | r"\>" => token[1..].into(),
        _ if let Some(name) = token.strip_prefix(r"\p{^") => format!(r"\P{{{name}"),
        _ if let Some(name) = token.strip_prefix(r"\P{^") => format!(r"\p{{{name}"),
        // A single digit other than zero would be a back reference, which RE2 refuses too.
        _ if let Some(digits) = token.strip_prefix('\\').filter(|it| it.len() > 1 || *it == "0")
            && let Ok(code) = u32::from_str_radix(digits, 8) =>
        {
            format!(r"\x{{{code:x}}}")
        }
        _ => token.into(),
    }
}

/// Takes one character, or one whole escape sequence.
fn take_token<'a>(pattern: &mut &'a str) -> &'a str {
    let length = match pattern.as_bytes() {
        [b'\\', b'p' | b'P' | b'x' | b'u' | b'U', b'{', ..] => pattern.find('}').map_or(pattern.len(), |end| end + 1),
        [b'\\', b'p' | b'P', ..] => 3,
        [b'\\', b'x', ..] => 4,
        [b'\\', b'u', ..] => 6,
        [b'\\', b'0'..=b'7', rest @ ..] => 2 + rest.iter().take(2).take_while(|it| matches!(it, b'0'..=b'7')).count(),
        [b'\\', ..] => 2,
        _ => 1,
    };
    let token;
    (token, *pattern) = pattern.split_at(pattern.ceil_char_boundary(length));
    token
}

fn take(pattern: &mut &str, prefix: &str) -> bool {
    pattern.strip_prefix(prefix).map(|rest| *pattern = rest).is_some()
}

fn starts_with_repetition_count(pattern: &str) -> bool {
    let rest = pattern.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    pattern.starts_with(|c: char| c.is_ascii_digit()) && rest.starts_with('}')
}
