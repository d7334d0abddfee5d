//! Where Postgres is. A URL means what it means to libpq, which the driver alone cannot parse in full.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::{Context, bail};
use diesel::{ConnectionError, ConnectionResult};
use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    Connection,
    tls::{self, Check},
};

const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

pub struct Target {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Target {
    pub fn from_url(url: &str) -> anyhow::Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            bail!("the database URL must start with postgres:// or postgresql://");
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut tls, mut others) = (BTreeMap::new(), Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=').filter(|(name, _)| TLS_PARAMETERS.contains(name)) {
                Some((name, value)) => drop(tls.insert(name, percent_decode_str(value).decode_utf8()?.into_owned())),
                None => others.push(parameter),
            }
        }
        let setting =
            |name: &str| tls.get(name).cloned().or_else(|| std::env::var(format!("PG{}", name.to_uppercase())).ok());
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().context("the database URL is not valid")?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }

        let default_roots = dirs::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|path| path.exists());
        let system_roots = setting("sslrootcert").is_some_and(|roots| roots == "system");
        let roots = setting("sslrootcert").map(Into::into).or(default_roots).filter(|_| !system_roots);
        let mode = setting("sslmode").unwrap_or_else(|| if system_roots { "verify-full" } else { "prefer" }.into());
        let (ssl_mode, check) = match (mode.as_str(), &roots) {
            ("verify-full", _) => (SslMode::Require, Check::IssuerAndHost),
            _ if system_roots => bail!("sslrootcert=system needs sslmode=verify-full"),
            ("disable", _) => (SslMode::Disable, Check::Nothing),
            ("allow" | "prefer", _) => (SslMode::Prefer, Check::Nothing),
            ("require", None) => (SslMode::Require, Check::Nothing),
            ("require" | "verify-ca", Some(_)) => (SslMode::Require, Check::Issuer),
            ("verify-ca", None) => bail!("sslmode=verify-ca needs sslrootcert"),
            _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
        };
        config.ssl_mode(ssl_mode);
        Ok(Self::new(config, tls::connector(check, roots.as_deref(), setting("sslcert").zip(setting("sslkey")))?))
    }

    pub fn from_socket(directory: &Path, user: &str) -> anyhow::Result<Self> {
        let mut config = Config::new();
        config.host_path(directory).user(user).dbname("postgres").ssl_mode(SslMode::Disable);
        Ok(Self::new(config, tls::connector(Check::Nothing, None, None)?))
    }

    fn new(mut config: Config, tls: MakeRustlsConnect) -> Self {
        if config.get_application_name().is_none() {
            config.application_name("llmgov");
        }
        // A server that vanishes without a word must not hold connections for the system's two hours.
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(Duration::from_secs(20));
        }
        config.keepalives_idle(config.get_keepalives_idle().min(Duration::from_secs(10)));
        config.keepalives_interval(config.get_keepalives_interval().unwrap_or(Duration::from_secs(5)));
        Self { config, tls }
    }

    pub async fn connect(&self) -> ConnectionResult<Connection> {
        let failed = |error| ConnectionError::BadConnection(format!("{:#}", anyhow::Error::new(error)));
        let (client, driver) = self.config.connect(self.tls.clone()).await.map_err(failed)?;
        Connection::try_from_client_and_connection(client, driver).await
    }
}
