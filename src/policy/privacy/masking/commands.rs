//! Finds the passwords that well-known programs take behind a short option.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    extents::{ahead, behind, inside_quotes, opening_quote, shift},
    patterns::{compile, scan},
};

static OPTION: LazyLock<Regex> = LazyLock::new(|| compile(" -[pa] ?"));

/// Matches a command up to its password. With a blank after `-p`, MySQL's programs prompt for the password instead.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let arguments = r"(?:\ (?:[^\n|;&]|\\\n)*)?";
    compile(&format!(
        r"(?x)(?-u:\b)(?:
            (?:mysql|mariadb)[a-z_-]* {arguments} \ -p
          | sshpass \ -p\ ?
          | (?:(?:docker|podman|registry|az|oc)\ login | mongo(?:sh|dump|restore|export|import)?) {arguments} \ -p\ ?
          | (?:redis|valkey)-cli {arguments} \ -a\ 
        )$"
    ))
});

/// Matches what is no password: a variable, the next option, or the ports of a container named like one of the
/// programs.
static NO_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^(?:"?\$[A-Za-z_{(]|-|[0-9.]+:[0-9]+|[`"](?:\s|$))"#));

static END: LazyLock<Regex> = LazyLock::new(|| compile(r#"\s|\\*["'`](?:$|[\s,;.)\]}])"#));

pub fn passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    scan(&OPTION, text, |option| {
        let rest = &text[option.end()..];
        if !COMMAND.is_match(behind(&text[..option.end()])) || NO_PASSWORD.is_match(ahead(rest)) {
            return None;
        }
        let bare = || 0..END.find(rest).map_or(rest.len(), |end| end.start());
        Some(shift(opening_quote(rest).map_or_else(bare, |quote| inside_quotes(rest, quote)), option.end()))
    })
}
