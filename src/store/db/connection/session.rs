//! Translates the parameters that are the same for every server into the driver's configuration.

use std::time::Duration;

use anyhow::Context;
use nix::unistd::{Uid, User};
use tokio_postgres::{
    Config,
    config::{ChannelBinding, SslNegotiation},
};

use super::parameters::Parameters;

pub fn config(parameters: &Parameters) -> anyhow::Result<Config> {
    let own_name = || User::from_uid(Uid::effective()).ok().flatten().map(|user| user.name);
    let user = parameters.get("user").map(str::to_owned).or_else(own_name).context("it needs a `user`")?;
    let application = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    let bindings = [
        ("prefer", ChannelBinding::Prefer),
        ("disable", ChannelBinding::Disable),
        ("require", ChannelBinding::Require),
    ];
    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];

    let mut config = Config::new();
    config
        .dbname(parameters.get("dbname").unwrap_or(&user))
        .user(user)
        .application_name(application.unwrap_or("llmgov"))
        .channel_binding(parameters.choice("channel_binding", &bindings)?)
        .ssl_negotiation(parameters.choice("sslnegotiation", &negotiations)?)
        .keepalives(parameters.number("keepalives")? != Some(0));
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }
    if let Some(password) = parameters.get("password") {
        config.password(password);
    }

    // By the system's defaults, a connection to a server that has vanished would stay open for two hours. A value of 0
    // asks for those defaults.
    let unless_zero =
        |name, default| anyhow::Ok(Some(parameters.number(name)?.unwrap_or(default)).filter(|&value| value > 0));
    if let Some(milliseconds) = unless_zero("tcp_user_timeout", 20_000)? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    if let Some(seconds) = unless_zero("keepalives_idle", 10)? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = unless_zero("keepalives_interval", 5)? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = unless_zero("keepalives_count", 0)? {
        config.keepalives_retries(count);
    }
    Ok(config)
}

/// Returns the SQL conditions that `target_session_attrs` asks for. Each is tried on all servers before the next.
pub fn conditions(parameters: &Parameters) -> anyhow::Result<&'static [Option<&'static str>]> {
    const STANDBY: Option<&str> = Some("pg_is_in_recovery()");
    let choices: [(_, &[_]); 6] = [
        ("any", &[None]),
        ("read-write", &[Some("current_setting('transaction_read_only') = 'off'")]),
        ("read-only", &[Some("current_setting('transaction_read_only') = 'on'")]),
        ("primary", &[Some("NOT pg_is_in_recovery()")]),
        ("standby", &[STANDBY]),
        ("prefer-standby", &[STANDBY, None]),
    ];
    parameters.choice("target_session_attrs", &choices)
}
