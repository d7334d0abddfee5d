//! Parses a database URL as libpq does. No error quotes a part of it, as that part might belong to the password.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use percent_encoding::percent_decode_str;

const ENCODING_HINT: &str = "percent-encode any `@`, `/`, `&` or `%` in a name or password";

/// Returns the URL's parameters under libpq's names. If a parameter is repeated, its last value counts.
pub fn parse(url: &str, is_known: impl Fn(&str) -> bool) -> anyhow::Result<BTreeMap<String, String>> {
    let rest = url.strip_prefix("postgresql://").or_else(|| url.strip_prefix("postgres://"));
    let rest = rest.context("it must start with postgres:// or postgresql://")?;
    let (credentials, rest) = rest.split_once('@').filter(|(before, _)| !before.contains('/')).unwrap_or(("", rest));
    let (user, password) = split(credentials, ':');
    let (rest, query) = split(rest, '?');
    ensure!(!rest.contains('@'), "it has a stray `@`; {ENCODING_HINT}");
    let (servers, dbname) = split(rest, '/');
    let (hosts, ports): (Vec<_>, Vec<_>) =
        servers.split(',').map(host_and_port).try_collect::<_, Vec<_>, _>()?.into_iter().unzip();

    let mut parameters = BTreeMap::new();
    let (host, port) = (hosts.join(","), ports.join(","));
    for (name, value) in [("user", user), ("password", password), ("host", &host), ("port", &port), ("dbname", dbname)]
    {
        if !value.is_empty() {
            parameters.insert(name.to_owned(), decode(value)?);
        }
    }
    let mut follows_password = false;
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').with_context(|| format!("a parameter has no `=`; {ENCODING_HINT}"))?;
        let (name, value) = (decode(name)?, decode(value)?);
        let (name, value) = match (name.as_str(), value.as_str()) {
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            ("requiressl", _) => ("sslmode", "prefer"),
            known if is_known(&name) => known,
            _ if follows_password || value.contains('@') => bail!("it has an unknown parameter; {ENCODING_HINT}"),
            _ => bail!("`{name}` is not a connection parameter"),
        };
        follows_password = name.ends_with("password");
        parameters.insert(name.to_owned(), value.to_owned());
    }
    Ok(parameters)
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn host_and_port(server: &str) -> anyhow::Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else { return Ok(split(server, ':')) };
    match bracketed.split_once(']').map(|(address, rest)| (address, split(rest, ':'))) {
        Some((address, ("", port))) if !address.is_empty() => Ok((address, port)),
        _ => bail!("an IPv6 address is written as [address] or [address]:port"),
    }
}

fn decode(text: &str) -> anyhow::Result<String> {
    let is_escape = |rest: &str| rest.get(..2).is_some_and(|code| code != "00" && hex::decode(code).is_ok());
    ensure!(text.split('%').skip(1).all(is_escape), "it has a `%` that starts no valid escape; {ENCODING_HINT}");
    Ok(percent_decode_str(text).decode_utf8().ok().context("it is not UTF-8")?.into_owned())
}
