//! Reads an argument with e-mail addresses, URLs or host names. Nobody knows which program will get it, so it is
//! read both as a mail program's list of recipients and as a browser's URL.

use percent_encoding::percent_decode_str;
use url::Host;

use super::{
    characters::{is_gap, is_host_character},
    hosts::{
        MAX_HOST_BYTES, after_slashes, host_of_authority, is_plain_label, looks_like_host, normalized_host,
        split_authority, split_scheme,
    },
    links::find_links,
};

/// What follows the slashes of these is code or data, and not a host.
const SCHEMES_WITHOUT_HOST: [&str; 3] = ["javascript", "vbscript", "data"];

/// Lists every host that the text may lead to. Gives `None` if any part of it cannot be read with certainty.
pub fn hosts_in(text: &str) -> Option<Vec<String>> {
    let (text, mut reader) = (text.trim(), Reader::default());
    if text.contains(|c: char| c.is_control() && !matches!(c, '\t' | '\r' | '\n')) {
        return None;
    }
    match split_scheme(text) {
        Some((scheme, link)) if scheme.eq_ignore_ascii_case("mailto") => reader.mailto(link)?,
        _ => reader.list(text).and_then(|()| reader.whole_as_url(text))?,
    }
    (!reader.hosts.is_empty()).then_some(reader.hosts)
}

#[derive(Default)]
struct Reader {
    hosts: Vec<String>,
    /// A URL's path may have blanks, so the words that follow one need not be addresses.
    has_seen_path: bool,
}

/// What has been read of one entry of a list.
#[derive(Default)]
struct Entry<'a> {
    /// These are a display name if an address in angle brackets follows, and otherwise must be host names.
    words: Vec<&'a str>,
    has_quoted_name: bool,
    /// Some mail parsers join a word that follows an address to its domain.
    is_after_address: bool,
}

impl Reader {
    fn mailto(&mut self, link: &str) -> Option<()> {
        let (recipients, query) = link.split_once('?').unwrap_or((link, ""));
        self.list(&percent_decode_str(recipients).decode_utf8().ok()?)?;
        for (field, value) in form_urlencoded::parse(query.as_bytes()) {
            if ["to", "cc", "bcc"].iter().any(|name| field.eq_ignore_ascii_case(name)) {
                self.list(&value)?;
            }
        }
        // A mail program that does not know `mailto:` would read the query as further recipients.
        self.hidden_in_path(&link[recipients.len()..], "")
    }

    fn list(&mut self, text: &str) -> Option<()> {
        let (mut rest, mut entry) = (text.trim_start(), Entry::default());
        while let Some(first) = rest.chars().next() {
            rest = match first {
                ',' | ';' => self.end_entry(std::mem::take(&mut entry)).map(|()| &rest[1..])?,
                '"' | '(' => {
                    let (inner, after) = rest[1..].split_once(if first == '"' { '"' } else { ')' })?;
                    entry.has_quoted_name |= first == '"';
                    self.name_or_comment(inner, first).map(|()| after)?
                }
                '<' => {
                    let (inner, after) = rest[1..].split_once('>').filter(|(inner, _)| !inner.contains('<'))?;
                    let count = self.hosts.len();
                    self.list(inner).filter(|()| self.hosts.len() > count)?;
                    entry = Entry::default();
                    after
                }
                _ => self.word(rest, &mut entry)?,
            }
            .trim_start();
        }
        self.end_entry(entry)
    }

    fn end_entry(&mut self, entry: Entry) -> Option<()> {
        for word in entry.words {
            if looks_like_host(word.trim_end_matches('.')) || word.eq_ignore_ascii_case("localhost") {
                self.hosts.push(normalized_host(word)?);
            } else if !self.has_seen_path {
                return None;
            }
        }
        (!entry.has_quoted_name).then_some(())
    }

    /// A lenient parser may take an address out of a display name or a comment.
    fn name_or_comment(&mut self, text: &str, opening: char) -> Option<()> {
        if text.contains(['\\', '\r', '\n', opening]) || text.contains("//") || text.contains("=?") {
            return None;
        }
        for after_at in text.split('@').skip(1) {
            self.hosts.push(normalized_host(after_at.split(|c| !is_host_character(c)).next()?)?);
        }
        Some(())
    }

    /// Reads the word that `text` starts with, and gives the rest.
    fn word<'a>(&mut self, text: &'a str, entry: &mut Entry<'a>) -> Option<&'a str> {
        let until = |is_end: fn(char) -> bool| text.split_at(text.find(is_end).unwrap_or(text.len()));
        let (word, rest) = until(|c| c.is_whitespace() || matches!(c, ',' | ';' | '"' | '(' | '<'));
        let (authority, path) = split_authority(after_slashes(word).unwrap_or(word));
        let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let is_bare_url = has_port || authority.starts_with('[') || (!path.is_empty() && looks_like_host(authority));
        let is_url = after_slashes(word).is_some() || (is_bare_url && !authority.contains('@'));
        if let Some((mailbox, domain)) = word.split_once('@').filter(|_| !is_url) {
            // `%` and `!` would make some mail servers pass the mail on, and the others are parts of a URL.
            let is_plain = mailbox.chars().all(|c| c.is_alphanumeric() || "._+-'=$&*^~".contains(c));
            (is_plain && !mailbox.is_empty() && !domain.contains(['%', '['])).then_some(())?;
            self.end_entry(std::mem::take(entry))?;
            self.hosts.push(normalized_host(domain)?);
            entry.is_after_address = true;
            return Some(rest);
        }
        if entry.is_after_address {
            return None;
        }
        if !is_url {
            entry.words.push(word);
            let is_name = !word.contains([':', '[', ']', '\\', '>', ')']) && !word.contains("=?");
            return is_name.then_some(rest);
        }
        if split_scheme(word).is_some_and(|(scheme, _)| SCHEMES_WITHOUT_HOST.contains(&&*scheme.to_lowercase())) {
            return None;
        }
        self.hosts.push(host_of_authority(authority)?);
        entry.is_after_address = authority.contains('@');
        if path.is_empty() {
            return Some(rest);
        }
        let (url, rest) = until(char::is_whitespace);
        self.has_seen_path = true;
        self.hidden_in_path(&url[word.len() - path.len()..], rest).map(|()| rest)
    }

    /// A program that takes the text for a list finds further addresses behind each separator in a URL's path.
    fn hidden_in_path(&mut self, path: &str, rest: &str) -> Option<()> {
        // A mail parser would put a domain together across comments and blanks.
        if path.split_once('@').is_some_and(|(_, after)| !rest.is_empty() || after.contains(['(', '[', ' ', '\t'])) {
            return None;
        }
        let is_separator = |c| is_gap(c) || matches!(c, ',' | ';' | '|' | '@' | '(');
        for (separator, piece) in path.matches(is_separator).zip(path.split(is_separator).skip(1)) {
            // The domain of an e-mail address has no slash, so a file name further on is not one.
            let piece = if separator == "@" { piece.split('/').next()? } else { piece };
            for link in find_links(piece) {
                self.hosts.push(host_of_authority(split_authority(after_slashes(&link).unwrap_or(&link)).0)?);
            }
        }
        Some(())
    }

    /// A browser does not split the text into a list, and drops the tabs and line breaks in it.
    fn whole_as_url(&mut self, text: &str) -> Option<()> {
        let url = text.replace(['\t', '\r', '\n'], "");
        let (authority, _) = split_authority(after_slashes(&url).unwrap_or(&url));
        let host = authority.rsplit('@').next()?.split(':').next()?;
        if host.len() > MAX_HOST_BYTES {
            return host.contains(' ').then_some(());
        }
        // Wildcard DNS can resolve a name with odd characters, unless they are in the top-level domain.
        if let Ok(Host::Domain(name)) = Host::parse(host)
            && let name = name.trim_end_matches('.')
            && name.rsplit_once('.').is_some_and(|(_, top_level)| is_plain_label(top_level))
        {
            self.hosts.push(name.to_owned());
        }
        Some(())
    }
}
