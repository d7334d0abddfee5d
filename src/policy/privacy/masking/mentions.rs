//! Finds the secrets that text gives away without assigning them to a secret's name.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    extents::{ahead, behind, inside_quotes, opening_quote, shift},
    patterns::{compile, scan},
    secret_names::{is_harmless, is_secret_key},
    words::{end_of_words, is_plain_word, looks_random},
};

static NOUN: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i-u)pass(?:word|phrase|code)|pwd?|(?:api|access|secret)[ _]?key|token|secret|pin"));

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i-u)^(?: (?:code|number))?(?: (?:for|to|of|on)(?: [\w.@*-]+){1,3}?)? (?:is|was)(?: now| still)?:? +")
});

/// Matches a quoted word right after the noun, as in `use the password "…"`.
static QUOTED_WORD: LazyLock<Regex> = LazyLock::new(|| compile(r#"^ "[^\s"{$%,)+][^\s"]{3,}""#));

/// Matches the words before a noun that make it mean one particular secret, such as "my" or "the".
static OWNED: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i-u)(?:^|\b(?:my|y?our|his|her|their|the)(?: [\w-]+){0,2} )$"));

/// Matches the words that describe a password instead of being one.
static DESCRIPTION: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?xi-u)^(?:[a-z-]+(?:ed|ing|ly|ble|ive)\b | (?:
            (?:in)?(?:correct|valid|secure) | wrong | right | fine | ok(?:ay)? | good | bad | weak | strong | safe | long(?:er)?
          | short(?:er)? | empty | blank | null | none | optional | mandatory | necessary | (?:re|un)?set | sent | read | kept
          | lost | gone | stolen | forgotten | (?:un)?known | given | hidden | shown | taken | written | present | different
          | old | new | easy | hard | simple | private | public | important | unique | temporary | true | false
          | part | case[\ -](?:in)?sensitive
        )$)",
    )
});

/// Finds the secrets that a sentence states, as in `my password is …`.
pub fn stated_secrets(text: &str) -> impl Iterator<Item = Range<usize>> {
    scan(&NOUN, text, |noun| {
        let after = ahead(&text[noun.end()..]);
        let start =
            noun.end() + VERB.find(after).map(|verb| verb.end()).or(QUOTED_WORD.is_match(after).then_some(1))?;
        let (before, rest) = (behind(&text[..noun.start()]), &text[start..]);
        if before.ends_with(char::is_alphanumeric) {
            return None;
        }
        let is_password = ["pa", "pw"].iter().any(|start| noun.as_str()[..2].eq_ignore_ascii_case(start));
        let quote = opening_quote(rest);
        let value = ahead(&rest[quote.map_or(0, str::len)..]);
        let word = value[..end_of_word(value)].trim_end_matches(['"', '\'', '`', '\\']);
        let secret = if noun.as_str().eq_ignore_ascii_case("pin") {
            word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_digit())
        } else if !is_password {
            word.len() >= 8 && word.contains(char::is_numeric) && word.contains(char::is_alphabetic)
        } else if quote.is_none() && is_plain_word(word) {
            let words = &rest[..end_of_words(rest)];
            let is_stated = OWNED.is_match(before) && !DESCRIPTION.is_match(words);
            return is_stated.then_some(start..start + words.len());
        } else {
            quote.is_some() || (word.len() >= 4 && !word.starts_with(['(', '{', '<', '*']))
        };
        secret.then(|| shift(quote.map_or_else(|| 0..end_of_word(rest), |quote| inside_quotes(rest, quote)), start))
    })
}

/// Returns the length of the first word, without the punctuation of the sentence around it.
fn end_of_word(text: &str) -> usize {
    let word = text.split(char::is_whitespace).next().unwrap_or(text);
    word.trim_end_matches(['.', ',', ';', '?', ')', '"', '\'', '\\', '}', ']']).len()
}

static VALUE_THEN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let quote = r#"(?:\\*["'])"#;
    compile(&format!(
        r#"(?x)[Vv]alue {quote}? \ ?[:=]\ ? (?: {quote} ([^"'\n]*[^"'\n\\]) {quote} | ([^\s"',:=]+) ) ,? \s*
           {quote}? (?:[Nn]ame|[Kk]ey) {quote}? \ ?[:=]\ ? {quote}? ((?-u:[\w.-]+))"#
    ))
});

/// Finds the values in `{"value": "…", "name": "password"}`, and in the same pair written as YAML or as attributes.
pub fn values_before_names(text: &str) -> impl Iterator<Item = Range<usize>> {
    VALUE_THEN_NAME.find_iter(text).filter_map(|found| {
        let parts = VALUE_THEN_NAME.captures(found.as_str())?;
        let (value, name) = (parts.get(1).or(parts.get(2))?, &parts[3]);
        (is_secret_key(name) && !is_harmless(name, value.as_str())).then(|| shift(value.range(), found.start()))
    })
}

static BARE_KEY: LazyLock<Regex> = LazyLock::new(|| compile(r#"(?i-u)\bkey\\*["']? ?[:=] ?\\*["']?[\w+/.-]{16,}=*"#));

/// Finds the values of a plain `key`. That word names all sorts of things, so the value must also look random.
pub fn random_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    BARE_KEY.find_iter(text).filter_map(|found| {
        let value = found.as_str()["key".len()..].trim_start_matches(['\\', '"', '\'', ' ', ':', '=']);
        looks_random(value).then(|| found.end() - value.len()..found.end())
    })
}
