//! Host names, as browsers read them.

use core::net::{IpAddr, Ipv4Addr};

use url::{Host, Url};

use super::characters::is_invisible;

/// Mail and DNS allow far less, and converting a host name to ASCII takes more than linear time.
pub const MAX_HOST_BYTES: usize = 1_000;

/// Gives the host in lower case and ASCII, without the final dot. Gives `None` for anything but a plain host name or
/// an IP address.
pub fn normalized_host(host: &str) -> Option<String> {
    match (host.len() <= MAX_HOST_BYTES && !host.contains(is_invisible)).then(|| Host::parse(host).ok())?? {
        Host::Domain(name) => {
            let name = name.strip_suffix('.').unwrap_or(&name);
            name.split('.').all(is_plain_label).then(|| name.to_owned())
        }
        Host::Ipv4(address) => Some(address.to_string()),
        Host::Ipv6(address) => Some(IpAddr::V6(address).to_canonical().to_string()),
    }
}

pub fn is_plain_label(label: &str) -> bool {
    !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

/// Both must be normalized.
pub fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}

/// Says whether a word in a text would be taken for a host name. A file name such as `notes.txt` would be too.
pub fn looks_like_host(word: &str) -> bool {
    let is_top_level = |label: &str| label.len() > 1 && label.starts_with(|c: char| c.is_alphabetic());
    word.rsplit_once('.').is_some_and(|(_, last)| is_top_level(last) || word.parse::<Ipv4Addr>().is_ok())
}

/// Splits `scheme:rest`.
pub fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'));
    let scheme = &text[..text.len() - rest.len()];
    rest.strip_prefix(':').filter(|_| scheme.starts_with(|c: char| c.is_ascii_alphabetic())).map(|rest| (scheme, rest))
}

/// Gives what follows `scheme://` or `//`.
pub fn after_slashes(text: &str) -> Option<&str> {
    split_scheme(text).map_or(text, |(_, rest)| rest).strip_prefix("//")
}

/// Splits a URL without its scheme into the authority and the rest.
pub fn split_authority(text: &str) -> (&str, &str) {
    text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()))
}

/// Gives the host of `user@host:port`, unless programs disagree on how to read it.
pub fn host_of_authority(authority: &str) -> Option<String> {
    if authority.len() > MAX_HOST_BYTES
        || authority.contains(|c| c == '\\' || is_invisible(c))
        || authority.matches('@').count() > 1
    {
        return None;
    }
    normalized_host(Url::parse(&format!("https://{authority}")).ok()?.host_str()?)
}
