//! Finds the values that text assigns to keys such as `password`.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    extents::{
        ahead, behind, end_of_block, end_of_brackets, first_line, indent_of, inside_quotes, opening_quote, shift,
    },
    lookalikes::{TYPE, is_closing_quote, is_code, is_prose, is_statement},
    patterns::compile,
    secret_names::{STEM, is_harmless, is_secret_key},
    words::end_of_words,
};

/// Matches what stands between a key and its value, such as `=`, `: ` or `": `.
static OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
    let (quote, blank) = (r#"(?:\\*["'`])"#, r"[\t\p{Zs}]");
    compile(&format!(
        r"(?x)^(?:
            (?:\??:|{blank}) {blank}* (?:Option<|Optional\[)? {TYPE} [>\]?]? (?:\ \|\ [A-Za-z]+)? {blank}* =  # a typed variable
          | {quote}? ,? \s+ {quote}? [Vv]alue {quote}? {blank}* [:=] | {quote},{quote}[Vv]alue{quote}:       # a name and a value
          | {quote}? (?:\]|\*\*?)? {blank}* (?::=|=>|[:=：]) (?:\*\*?(?:{blank}|(?mR:$)))?                  # also in Markdown
        ) {blank}*"
    ))
});

/// These match before and after the first string of a pair, as in `define('KEY', '…')` and `[["KEY", "…"]]`.
static PAIR: LazyLock<[Regex; 2]> =
    LazyLock::new(|| [r#"(?:\(|[\[,] ?\[) ?\\*["']$"#, r#"^\\*["'], ?\\*["']"#].map(compile));

/// Matches the opening quote of a literal together with a prefix such as `b` or `Some(`.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| compile(r#"^(?:[bru]|(?:SecretStr|Some|String::from)?\()["']"#));

/// Matches the end of the key's line, with the header of a YAML block if there is one.
static LINE_BREAK: LazyLock<Regex> = LazyLock::new(|| compile(r"^(?:[|>][+-]?[ \t]*)?(?:\r?\n)+"));

static LONE_WORD: LazyLock<Regex> = LazyLock::new(|| compile(r"^[^\s=]*[^\s:=]=*[ \t]*(?:$|[\r\n])"));

/// Matches the end of an unquoted value: a blank, a closing quote, or the next `name=` of a list.
static BARE_END: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"\s|[&;,](?-u:[\w.-]{1,64}=|\\*")|\\*["'`](?:$|[\s,;)\]}>])"#));

/// Matches the end of a value with blanks in it: the end of its line, or of the string that contains it.
static PHRASE_END: LazyLock<Regex> = LazyLock::new(|| compile(r#"[\r\n]|\\*["'`](?:$|[\s,)\]}>])"#));

/// Finds the values of secret keys. Each step either moves past what it has read or reads a bounded stretch, so the
/// search takes linear time.
pub fn secret_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let stem = STEM.find_at(text, from)?;
            let rest = text[stem.end()..].trim_start_matches(is_in_name);
            from = text.len() - rest.len();
            let before = behind(&text[..from]);
            if !is_secret_key(before) {
                continue;
            }
            let line = before.rsplit('\n').next().unwrap_or(before);
            let (lead, name) = line.split_at(line.trim_end_matches(is_in_name).len());
            if let Some(value) = (Key { lead, name }).secret_in(rest).filter(|value| !value.is_empty()) {
                let secret = shift(value, from);
                from = secret.end;
                return Some(secret);
            }
        }
    })
}

struct Key<'a> {
    /// The text before the name on its line.
    lead: &'a str,
    name: &'a str,
}

impl Key<'_> {
    fn secret_in(&self, rest: &str) -> Option<Range<usize>> {
        if self.lead.ends_with('<') && rest.starts_with('>') {
            let end = rest.find('<')?;
            return rest[end..].strip_prefix("</")?.starts_with(self.name).then_some(1..end);
        }
        let (operator, rest) = rest.split_at(self.end_of_operator(rest)?);
        let value = match LINE_BREAK.find(rest) {
            Some(header) => shift(self.below(operator, header.as_str(), &rest[header.end()..])?, header.end()),
            None => self.value(operator, rest)?,
        };
        Some(shift(value, operator.len()))
    }

    fn end_of_operator(&self, rest: &str) -> Option<usize> {
        if let Some(operator) = OPERATOR.find(rest) {
            return Some(operator.end());
        }
        if let Some(comma) = PAIR[1].find(rest).filter(|_| PAIR[0].is_match(self.lead)) {
            return Some(comma.as_str().trim_end_matches(['\\', '"', '\'']).len());
        }
        let blanks = indent_of(rest);
        let is_option = self.name.starts_with("--") && !rest[blanks..].starts_with(['-', '\r', '\n']);
        let is_sql = self.name.eq_ignore_ascii_case("password") && rest[blanks..].starts_with('\'');
        (blanks > 0 && (is_option || is_sql)).then_some(blanks)
    }

    /// Finds a value that starts on a later line than its key.
    fn below(&self, operator: &str, header: &str, rest: &str) -> Option<Range<usize>> {
        let indent = indent_of(rest);
        let value = &rest[indent..];
        let is_quoted = value.starts_with(['"', '\'', '`']);
        let is_yaml = header.starts_with(['|', '>']) || (self.starts_line() && operator.trim() == ":" && !is_quoted);
        if is_yaml && indent > indent_of(self.lead) {
            return Some(indent..end_of_block(rest, indent - 1));
        }
        let is_value = if operator.contains('=') {
            is_quoted
        } else {
            !is_statement(self.lead) && (is_quoted || operator.contains('"') || LONE_WORD.is_match(ahead(value)))
        };
        is_value.then(|| self.value(operator, value))?.map(|value| shift(value, indent))
    }

    fn value(&self, operator: &str, rest: &str) -> Option<Range<usize>> {
        if is_harmless(self.name, rest) {
            return None;
        }
        let start = WRAPPER.find(rest).map_or(0, |wrapper| wrapper.end() - 1);
        if let Some(quote) = opening_quote(&rest[start..]) {
            let inside = start + quote.len();
            if is_closing_quote(self.lead, operator, quote, &rest[inside..]) {
                return None;
            }
            return Some(shift(inside_quotes(&rest[start..], quote), start));
        }
        if rest.starts_with(['{', '[']) && (operator.contains(['"', '\'']) || opening_quote(&rest[1..]).is_some()) {
            return Some(0..end_of_brackets(rest));
        }
        self.bare_value(operator, rest)
    }

    fn bare_value(&self, operator: &str, rest: &str) -> Option<Range<usize>> {
        let ahead = ahead(rest);
        if is_code(self.name, operator, ahead) || is_prose(self.lead, self.name, operator, ahead) {
            return None;
        }
        let end = if self.takes_blanks(operator, ahead) { &PHRASE_END } else { &BARE_END };
        let value = rest[..end.find(rest).map_or(rest.len(), |end| end.start())].trim_end_matches([',', ';']);
        if self.takes_words(operator, value, ahead) {
            return Some(0..end_of_words(rest));
        }
        let has_brackets = value.contains(['(', '{', '[']);
        Some(0..if has_brackets { value.len() } else { value.trim_end_matches([',', ';', ')', '}', ']']).len() })
    }

    /// Returns whether the value may contain blanks, as a list of cookies or a passphrase does.
    fn takes_blanks(&self, operator: &str, ahead: &str) -> bool {
        let (first, more) = ahead.split_once(' ').unwrap_or((ahead, ""));
        let name = self.name.to_ascii_lowercase();
        let is_phrase = first.chars().all(char::is_alphabetic) && more.starts_with(char::is_alphanumeric);
        (name.contains("cookie") && first.contains('='))
            || (name.contains("pass") && is_phrase && (operator.contains(':') || operator.contains(" = ")))
    }

    /// Returns whether the value is several words, as in `password=open sesame`. It is not in `PGPASSWORD=sesame psql
    /// -l`, where a command follows.
    fn takes_words(&self, operator: &str, first: &str, ahead: &str) -> bool {
        let name = self.name.to_ascii_lowercase();
        let words = end_of_words(ahead);
        let is_in_command = name.starts_with('-') || self.name == name.to_ascii_uppercase();
        ["pass", "pwd", "secret"].iter().any(|stem| name.contains(stem))
            && operator.contains([':', '='])
            && first.chars().all(char::is_alphabetic)
            && words > first.len()
            && (!is_in_command || words == first_line(ahead).len())
    }

    fn starts_line(&self) -> bool {
        self.lead.trim_start_matches([' ', '\t', '-']).is_empty()
    }
}
