//! Finds the links in a text. Programs disagree on where a link starts and ends, so where that changes the host, each
//! reading is listed.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::{
    characters::{is_cjk, is_gap, is_host_character, is_wide_dot},
    hosts::{after_slashes, looks_like_host},
    markup::{destinations, unescaped},
};

/// Browsers and mail programs follow these even without the two slashes.
const SCHEMES_WITHOUT_SLASHES: [&str; 3] = ["http", "https", "mailto"];
const TRAILING_PUNCTUATION: [char; 11] = ['.', ',', ';', ':', '!', '?', '\'', '’', '*', '_', '~'];
/// Within a URL's path, only this many bytes are searched for the scheme of the next link.
const MAX_SCHEME_BYTES: usize = 16;

type Links = IndexSet<String, RandomState>;

/// An e-mail address is a link only where Markdown or `mailto:` makes it one.
pub fn find_links(text: &str) -> Links {
    let (mut links, decoded) = (Links::default(), unescaped(text));
    for text in std::iter::once(text).chain((decoded != text).then_some(&*decoded)) {
        Scanner { text, is_wide: false, authority_end: 0, links: &mut links }.scan();
        if !text.is_ascii() {
            Scanner { text, is_wide: true, authority_end: 0, links: &mut links }.scan();
        }
    }
    links.extend(destinations(text));
    links
}

struct Scanner<'a> {
    text: &'a str,
    /// A wide scan takes every character into a host name that a browser would. A narrow one stops at symbols and at
    /// Chinese, Japanese or Korean text, as a reader would.
    is_wide: bool,
    /// The text before this offset has been searched for a user name in a URL.
    authority_end: usize,
    links: &'a mut Links,
}

impl Scanner<'_> {
    fn is_in_host(&self, c: char) -> bool {
        is_host_character(c) && (self.is_wide || c.is_ascii() || (c.is_alphanumeric() && !is_cjk(c)))
    }

    fn end_of(&self, start: usize, is_inside: impl Fn(char) -> bool) -> usize {
        self.text[start..].find(|c| !is_inside(c)).map_or(self.text.len(), |length| start + length)
    }

    /// A name also ends at an ellipsis, and at an underscore that can close Markdown's emphasis.
    fn name_end(&self, start: usize, is_inside: impl Fn(char) -> bool) -> usize {
        let text = &self.text[start..];
        let is_end = |&(at, c): &(usize, char)| match c {
            '.' => text[at + 1..].starts_with('.'),
            '_' => at > 0 && !text[..at].ends_with('.') && !text[at + 1..].starts_with(char::is_alphanumeric),
            _ => !is_inside(c),
        };
        start + text.char_indices().find(is_end).map_or(text.len(), |(length, _)| length)
    }

    fn scan(&mut self) {
        let mut at = 0;
        while let Some(offset) = self.text[at..].find(|c| !matches!(c, '.' | '-' | '_') && self.is_in_host(c)) {
            at = self.word(at + offset);
        }
    }

    /// Adds the link that the word at `start` begins, if there is one. Gives the offset at which to go on.
    fn word(&mut self, start: usize) -> usize {
        let text = self.text;
        let end = self.name_end(start, |c| self.is_in_host(c));
        let (word, before, after) = (&text[start..end], &text[..start], &text[end..]);
        if let Some(scheme) = scheme_at_end(word, after) {
            let scheme_start = end - scheme.len();
            let is_known = SCHEMES_WITHOUT_SLASHES.iter().any(|known| known.eq_ignore_ascii_case(scheme));
            self.add_host(if is_known { &text[start..scheme_start] } else { word });
            if scheme.eq_ignore_ascii_case("mailto") {
                return self.add(scheme_start, end + path_length(after));
            }
            return self.url(scheme_start, self.end_of(end + 1, |c| matches!(c, '/' | '\\')));
        }
        let follows_slashes = before.strip_suffix("//").is_some_and(|it| !it.ends_with(['/', ':']));
        let is_host = looks_like_host(word.trim_end_matches(['.', '-', '_']));
        if follows_slashes && (is_host || word == "localhost" || after.starts_with(['@', ':', '%'])) {
            return self.url(start - 2, start);
        }
        if is_host && (after.starts_with(['/', '?', '#']) || port_length(after) > 0) {
            return self.add_with_path(start, start, end);
        }
        let follows_mailbox = before.strip_suffix('@').is_some_and(|it| it.ends_with(char::is_alphanumeric));
        if is_host && !follows_mailbox && !is_rest_of_mailbox(after) {
            self.add_host(word);
        }
        end
    }

    /// Adds a URL that has a scheme or starts with two slashes.
    fn url(&mut self, start: usize, mut host_start: usize) -> usize {
        if host_start >= self.authority_end {
            self.authority_end = self.end_of(host_start, |c| !c.is_whitespace() && !matches!(c, '/' | '?' | '#'));
            if let Some((user, _)) = self.text[host_start..self.authority_end].rsplit_once('@') {
                let after_user = host_start + user.len() + 1;
                let end = self.host_end(after_user);
                let is_plain = user.chars().all(|c| c.is_ascii_alphanumeric() || ".-:%+=".contains(c));
                if is_plain && looks_like_host(&self.text[after_user..end]) {
                    host_start = after_user;
                } else {
                    // A reader sees a link that ends early, while a browser takes all of this for a user name.
                    self.add(start, end);
                }
            }
        }
        let end = self.host_end(host_start);
        let host = self.text[host_start..end].trim_end_matches('.');
        let is_cut_short = !looks_like_host(host) && self.text[end..].starts_with(is_host_character);
        if host.is_empty() || is_cut_short { end } else { self.add_with_path(start, host_start, end) }
    }

    fn host_end(&self, start: usize) -> usize {
        if self.text[start..].starts_with('[') {
            let end = self.end_of(start + 1, |c| c.is_ascii_hexdigit() || matches!(c, ':' | '.'));
            return if self.text[end..].starts_with(']') { end + 1 } else { start };
        }
        let mut end = start;
        loop {
            end = self.name_end(end, |c| c == '%' || self.is_in_host(c));
            match self.text[end..].strip_prefix(is_wide_dot) {
                Some(rest) if self.is_wide && rest.starts_with(|c: char| c.is_alphanumeric() && !is_cjk(c)) => {
                    end = self.text.len() - rest.len();
                }
                _ => return end,
            }
        }
    }

    fn add_with_path(&mut self, start: usize, host_start: usize, host_end: usize) -> usize {
        let host = before_sentence(&self.text[host_start..host_end]);
        if host_start + host.len() < host_end {
            return self.add(start, host_start + host.len());
        }
        let end = host_end + port_length(&self.text[host_end..]);
        let rest = &self.text[end..];
        self.add(start, if rest.starts_with(['/', '?', '#']) { end + path_length(rest) } else { end })
    }

    fn add_host(&mut self, word: &str) {
        let host = before_sentence(word).trim_end_matches(['.', '-', '_']);
        if looks_like_host(host) {
            self.links.insert(host.to_owned());
        }
    }

    fn add(&mut self, start: usize, end: usize) -> usize {
        self.links.insert(self.text[start..end].trim_end_matches(TRAILING_PUNCTUATION).to_owned());
        end
    }
}

/// Gives the end of `word` that is a URL's scheme, if a colon and the rest of a URL follow.
fn scheme_at_end<'a>(word: &'a str, after: &str) -> Option<&'a str> {
    let rest = after.strip_prefix(':').filter(|rest| rest.starts_with(|c| !is_gap(c)))?;
    let letters = &word[word.trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len()..];
    let letters = letters.trim_start_matches(|c: char| c.is_ascii_digit());
    let ending = |scheme: &str| {
        letters.get(letters.len().checked_sub(scheme.len())?..).filter(|it| it.eq_ignore_ascii_case(scheme))
    };
    let known = SCHEMES_WITHOUT_SLASHES.into_iter().find_map(ending);
    known.or_else(|| (rest.starts_with("//") && !letters.is_empty()).then_some(letters))
}

/// No top-level domain mixes Chinese, Japanese or Korean letters with others, so a sentence goes on where they change.
fn before_sentence(host: &str) -> &str {
    let top_level = host.trim_end_matches('.').rsplit(|c| c == '.' || is_wide_dot(c)).next().unwrap_or_default();
    let rest = match top_level.starts_with(is_cjk) {
        true => top_level.trim_start_matches(is_cjk),
        false => top_level.trim_start_matches(|c| !is_cjk(c)),
    };
    if rest.is_empty() { host } else { &host[..host.trim_end_matches('.').len() - rest.len()] }
}

fn is_rest_of_mailbox(after: &str) -> bool {
    let tag = after.strip_prefix('+').map(|tag| tag.trim_start_matches(is_host_character));
    tag.unwrap_or(after).strip_prefix('@').and_then(after_host).is_some()
}

/// The length includes the colon.
fn port_length(text: &str) -> usize {
    let digits = text.strip_prefix(':').map_or(0, |port| port.bytes().take_while(u8::is_ascii_digit).count());
    if digits > 0 { digits + 1 } else { 0 }
}

/// A path ends at a gap, at a bracket that it did not open, or where a list goes on with another link.
fn path_length(path: &str) -> usize {
    let (mut depth, mut is_in_query) = (0, false);
    let is_end = |&(at, c): &(usize, char)| {
        depth += i64::from(matches!(c, '(' | '[')) - i64::from(matches!(c, ')' | ']'));
        is_in_query |= c == '?';
        let rest = &path[at + c.len_utf8()..];
        let is_separator = matches!(c, ',' | ';' | '|' | '(' | '[' | '\'' | '*');
        // After these, a URL is part of this one, as in `?next=https://…`.
        let may_embed_url = c.is_ascii_alphanumeric() || "/?#=&%:+-@".contains(c);
        let is_before_host = match is_separator {
            _ if is_in_query => false,
            true => after_host(rest).is_some_and(|after| !is_rest_of_mailbox(after)),
            false => !c.is_ascii() && starts_with_ascii_host(rest),
        };
        depth < 0 || is_gap(c) || is_before_host || (!may_embed_url && starts_with_url(rest))
    };
    path.char_indices().find(is_end).map_or(path.len(), |(at, _)| at)
}

fn starts_with_url(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(MAX_SCHEME_BYTES)];
    after_slashes(start.trim_start_matches(|c: char| c.is_ascii_punctuation())).is_some()
}

fn starts_with_ascii_host(text: &str) -> bool {
    let word = text.split(|c: char| !c.is_ascii() || !is_host_character(c)).next().unwrap_or_default();
    word.starts_with(|c: char| c.is_ascii_alphabetic()) && looks_like_host(word.trim_end_matches('.'))
}

/// Gives the rest of a text that starts with a host name.
fn after_host(text: &str) -> Option<&str> {
    let after = text.trim_start_matches(is_host_character);
    looks_like_host(text[..text.len() - after.len()].trim_end_matches('.')).then_some(after)
}
