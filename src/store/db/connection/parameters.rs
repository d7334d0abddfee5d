//! Reads libpq's connection parameters from the URL, or else from their `PG…` environment variables.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, bail};
use itertools::Itertools;

use super::url;

/// The supported parameters, each with its environment variable if it has one.
const SUPPORTED: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("fallback_application_name", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    // These change nothing for a client that speaks UTF-8 and protocol 3.0, without GSSAPI or compression.
    ("client_encoding", ""),
    ("max_protocol_version", ""),
    ("sslcompression", ""),
    ("krbsrvname", ""),
    ("gsslib", ""),
    ("gssdelegation", ""),
];

/// The partly supported parameters, each with its environment variable and the only values that are supported.
const PARTLY_SUPPORTED: &[(&str, &str, &[&str])] = &[
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("sslcertmode", "PGSSLCERTMODE", &["disable", "allow"]),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", &["3.0"]),
    ("replication", "", &["false", "off", "no", "0"]),
    ("service", "PGSERVICE", &[]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("sslpassword", "", &[]),
];

#[derive(Default)]
pub struct Parameters {
    values: BTreeMap<String, String>,
    /// The environment variables that supplied a value, by the name of the parameter.
    variables: BTreeMap<&'static str, &'static str>,
}

impl Parameters {
    pub fn from_url(url: &str) -> anyhow::Result<Self> {
        let known =
            || SUPPORTED.iter().copied().chain(PARTLY_SUPPORTED.iter().map(|&(name, variable, _)| (name, variable)));
        let values = url::parse(url, |name| known().any(|(known, _)| known == name))?;
        let mut parameters = Self { values, ..Self::default() };
        for (name, variable) in known().filter(|(_, variable)| !variable.is_empty()) {
            if let (false, Some(value)) = (parameters.values.contains_key(name), std::env::var_os(variable)) {
                let value = value.into_string().ok().with_context(|| format!("{variable} is not UTF-8"))?;
                parameters.values.insert(name.to_owned(), value);
                parameters.variables.insert(name, variable);
            }
        }
        if std::env::var("PGREQUIRESSL").is_ok_and(|value| value.starts_with('1')) {
            parameters.values.entry("sslmode".to_owned()).or_insert("require".to_owned());
        }
        for (name, _, supported) in PARTLY_SUPPORTED {
            match (parameters.get(name), supported) {
                (Some(_), []) => bail!("{} is not supported", parameters.label(name)),
                (Some(value), _) if !supported.contains(&value) => {
                    bail!("{} is supported only as {}", parameters.label(name), supported.join(" or "))
                }
                _ => {}
            }
        }
        Ok(parameters)
    }

    pub fn given<const N: usize>(values: [(&str, &str); N]) -> Self {
        Self { values: values.map(|(name, value)| (name.to_owned(), value.to_owned())).into(), ..Self::default() }
    }

    /// Returns a parameter's value. An empty value counts as absent, since it asks for the built-in default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map(|list| list.split(',').collect()).unwrap_or_default()
    }

    /// Parses a parameter as a whole number. A negative number counts as 0.
    pub fn number(&self, name: &str) -> anyhow::Result<Option<u32>> {
        let number = self.get(name).map(|text| text.trim().parse::<i32>()).transpose();
        let number = number.ok().with_context(|| format!("{} must be a whole number", self.label(name)))?;
        Ok(number.map(|number| number.try_into().unwrap_or(0)))
    }

    /// Returns the choice that the parameter's value names. The first choice is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> anyhow::Result<T> {
        let chosen =
            choices.iter().find(|(word, _)| self.get(name).is_none_or(|given| given.eq_ignore_ascii_case(word)));
        let words = || choices.iter().map(|(word, _)| word).join(", ");
        Ok(chosen.with_context(|| format!("{} must be one of {}", self.label(name), words()))?.1)
    }

    /// Returns the file that the parameter names, or else `default` in the home directory if that file exists.
    pub fn file(&self, name: &str, default: &str) -> Option<PathBuf> {
        let in_home = || dirs::home_dir().map(|home| home.join(default)).filter(|path| path.exists());
        self.get(name).map(PathBuf::from).or_else(in_home)
    }

    /// Returns the name of a parameter for an error message, with the environment variable that it came from.
    pub fn label(&self, name: &str) -> String {
        self.variables.get(name).map_or_else(|| format!("`{name}`"), |variable| format!("`{name}` (from {variable})"))
    }
}
