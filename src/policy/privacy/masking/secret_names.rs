//! Recognises the keys whose values are secret, in JSON objects and in text alike.

use std::sync::LazyLock;

use regex::Regex;

use super::patterns::compile;

/// Text is searched for these stems first. `Authorization` is not among them, because its own rule keeps the scheme.
pub static STEM: LazyLock<Regex> = LazyLock::new(|| compile("(?i-u)pass|pwd|secret|token|credential|cookie|key"));

/// Matches how the name of a secret ends. `max_tokens` and `token_count` end differently.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?xi-u)(?:
            pass(?:word|wd|phrase|code)s? | pwd | secrets? | token | credentials? | cookies? | authorization
          | (?:\b|_)pass | (?-i:[a-z]Pass)
          | (?:api|access|secret|private|account|subscription|master|signing|encryption|auth|license)[_\ .-]?keys?
          | (?:app|client|openai|anthropic)[_-]?key
          | (?-i:[A-Z]_KEY | (?:PASSWORD|SECRET|API_KEY)(?:_[A-Z0-9]{1,16}){1,2})
        )
        (?:[_-]?(?:confirm(?:ation)?|hash|string|value|base|pem|prod(?:uction)?|staging|dev|test|old|new))?
        [_-]?[0-9]{0,2}$",
    )
});

/// Matches the ending of a name that is about a secret and is not one itself, such as `PASSWORD_MIN_LENGTH`.
static ABOUT: LazyLock<Regex> =
    LazyLock::new(|| compile("_(?:LENGTH|LEN|FILE|PATH|NAME|TYPE|POLICY|ENABLED|REQUIRED|TTL)$"));

/// These keys have a second, harmless meaning. Each is paired with the values that show that meaning.
static HARMLESS: LazyLock<[(Regex, Regex); 4]> = LazyLock::new(|| {
    [
        (r"(?:(?i:(?:\b|_)(?:per|first)[_-]token)|(?:Per|First)Token)", r"[0-9][0-9.eE+-]{0,24}"),
        ("(?i:token|pass)", r"[0-9]{1,3}(?:\.[0-9]{1,24})?(?:[eE]-[0-9]{1,3})?"),
        ("credentials", r#"\\?["'](?:include|omit|same-origin)\\?["']"#),
        ("^(?:OLD)?PWD", r#""?/(?:[a-z]{1,16}|Users)(?:/[\w./-]{0,200})?"?"#),
    ]
    .map(|(key, value)| (compile(&format!("(?-u){key}$")), compile(&format!(r"(?-u)^{value}(?:$|[\s,;)\]}}])"))))
});

pub fn is_secret_key(key: &str) -> bool {
    NAME.is_match(key) && !ABOUT.is_match(key)
}

/// Returns whether the value shows that the key has a harmless meaning. `rest` starts with the value as it is written.
pub fn is_harmless(key: &str, rest: &str) -> bool {
    HARMLESS.iter().any(|(keys, values)| values.is_match(rest) && keys.is_match(key))
}
