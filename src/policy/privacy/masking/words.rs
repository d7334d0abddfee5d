//! Tells English from what could be a secret.

use std::sync::LazyLock;

use regex::Regex;

use super::patterns::compile;

/// Matches the words that carry a sentence on, and that a passphrase hardly ever has.
static FUNCTION_WORD: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?xi-u)^(?:
            an? | the | this | that | these | those | my | y?our | his | her | its? | their | i | you | we | they | me
          | and | but | or | so | if | as | because | when | where | which | what | while | then | than | please | thanks
          | to | in | on | at | of | for | from | with | without | by | via | into | about | after | before | under | over
          | is | are | was | were | be | been | has | have | had | does | did | can | will | would | should | must | may
          | not | no | too | very | also | still | now | again | just | only | never | always | already | here | there
          | all | any | some | something | either | both | more | less | often | like
        )$",
    )
});

pub fn is_function_word(word: &str) -> bool {
    FUNCTION_WORD.is_match(word)
}

pub fn is_plain_word(text: &str) -> bool {
    let word = text.trim_end_matches(['.', ':']);
    word.len() <= "authentication".len()
        && word
            .bytes()
            .enumerate()
            .all(|(at, byte)| byte.is_ascii_lowercase() || byte == b'-' || (at == 0 && byte.is_ascii_uppercase()))
}

/// Returns the length of the words that start `text`, up to punctuation, an option, a function word or the next
/// `name=`.
pub fn end_of_words(text: &str) -> usize {
    let mut end = 0;
    for word in text.split(' ') {
        let letters = word.len() - word.trim_start_matches(char::is_alphanumeric).len();
        let is_word = word[letters..].chars().next().is_none_or(|next| !"=:(_-/@".contains(next));
        if !word.starts_with(char::is_alphabetic) || !is_word || is_function_word(&word[..letters]) {
            break;
        }
        end += usize::from(end > 0) + letters;
        if letters < word.len() {
            break;
        }
    }
    end
}

/// Returns whether the text looks like a generated key, and not like a name, a path or a UUID.
pub fn looks_random(text: &str) -> bool {
    let is_mixed = |part: &str| {
        let changes = part.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        part.len() >= 16 && changes.count() >= 4
    };
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+=_-".contains(&byte))
        && text.split(['-', '_']).any(is_mixed)
}
