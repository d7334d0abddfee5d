//! What Markdown and HTML add to a text's links: explicit destinations, and escapes that hide a link from a plain scan.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::hosts::split_scheme;

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

static BACKSLASH_ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\([[:punct:]])"));
static MAIL_AUTOLINK: LazyLock<Regex> = LazyLock::new(|| regex(r"<([[:graph:]&&[^<>@]]+@[[:graph:]&&[^<>@]]+)>"));
/// This is what comes before a destination: that of an inline link, of a reference, or of an HTML attribute.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?i-u)\]\(|\]:|[\s"'/](?:href|src|srcset|action|formaction|poster|background)\s*="#));

/// Resolves character references such as `&#46;`, and Markdown's backslash escapes.
pub fn unescaped(text: &str) -> Cow<'_, str> {
    htmlize::unescape_attribute(BACKSLASH_ESCAPE.replace_all(text, "$1"))
}

/// Lists the destinations that lead away from the page. Each ends before the next opening, which keeps this linear.
pub fn destinations(text: &str) -> impl Iterator<Item = String> {
    let mut openings = OPENING.find_iter(text).peekable();
    let written = std::iter::from_fn(move || {
        let opening = openings.next()?;
        let rest = &text[opening.end()..openings.peek().map_or(text.len(), |next| next.start())];
        let destination = match opening.as_str().ends_with('=') {
            true => htmlize::unescape_attribute(attribute_value(rest)),
            false => unescaped(markdown_destination(rest)),
        };
        Some(destination.trim_matches(|c| c <= ' ').replace(['\t', '\r', '\n'], ""))
    });
    let is_absolute = |link: &String| {
        matches!(link.as_bytes(), [b'/' | b'\\', b'/' | b'\\', _, ..])
            || split_scheme(link).is_some_and(|(_, rest)| !rest.is_empty())
    };
    written.filter(is_absolute).chain(MAIL_AUTOLINK.captures_iter(text).map(|found| found[1].to_owned()))
}

fn attribute_value(text: &str) -> &str {
    let text = text.trim_ascii_start();
    let value = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text[1..].split(quote).next(),
        _ => text.split(|c: char| c.is_ascii_whitespace() || c == '>').next(),
    };
    value.unwrap_or_default()
}

fn markdown_destination(text: &str) -> &str {
    // In a block quote, a destination on the next line follows a `>`.
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
    let (text, is_bracketed) = text.strip_prefix('<').map_or((text, false), |inner| (inner, true));
    let (mut depth, mut is_escaped) = (0, false);
    let is_end = |c: char| {
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        match c {
            _ if c <= ' ' => return !is_bracketed || c == '\n',
            _ if was_escaped => {}
            '\\' => is_escaped = true,
            '>' => return is_bracketed,
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
        depth < 0 && !is_bracketed
    };
    text.split(is_end).next().unwrap_or_default()
}
