//! The servers that `host`, `hostaddr` and `port` name.

use std::{fmt, io, net::IpAddr, path::Path};

use anyhow::{Context, ensure};

use super::parameters::Parameters;

const DEFAULT_PORT: u16 = 5432;

pub struct Server {
    /// A host name, an IP address, or the directory of a socket.
    pub host: String,
    pub address: Option<IpAddr>,
    pub port: u16,
}

/// Guesses libpq's default, which is fixed when it is built. Linux distributions choose `/var/run/postgresql`, and
/// PostgreSQL itself chooses `/tmp`.
fn default_socket_directory() -> &'static str {
    Some("/var/run/postgresql").filter(|directory| Path::new(directory).is_dir()).unwrap_or("/tmp")
}

impl Server {
    pub fn all(parameters: &Parameters) -> anyhow::Result<Vec<Self>> {
        let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| parameters.list(name));
        let [host_label, address_label, port_label] = ["host", "hostaddr", "port"].map(|name| parameters.label(name));
        let count = hosts.len().max(addresses.len()).max(1);
        let fits = |list: &[&str]| list.is_empty() || list.len() == count;
        ensure!(fits(&hosts) && fits(&addresses), "{host_label} and {address_label} must list as many servers");
        ensure!(fits(&ports) || ports.len() == 1, "{port_label} must have one port, or one for each host");

        let server = |index: usize| {
            let [host, address, port] = [hosts.get(index), addresses.get(index), ports.get(index).or(ports.first())]
                .map(|item| item.copied().filter(|item| !item.is_empty()));
            let host = host.or(address).unwrap_or(default_socket_directory()).to_owned();
            ensure!(!host.starts_with('@'), "{host_label} names an abstract socket, which is not supported");
            let address = address.map(str::parse).transpose().ok();
            let port = port.map_or(Some(DEFAULT_PORT), |port| port.trim().parse().ok().filter(|&port| port > 0));
            Ok(Self {
                host,
                address: address.with_context(|| format!("{address_label} must be an IP address"))?,
                port: port.with_context(|| format!("{port_label} must be a number from 1 to 65535"))?,
            })
        };
        (0..count).map(server).collect()
    }

    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with('/')
    }

    /// Resolves the host. This is done for each connection, as a failover may point the name elsewhere. A socket has no
    /// address, and gives a single `None`.
    pub async fn addresses(&self) -> io::Result<Vec<Option<IpAddr>>> {
        if self.is_socket() || self.address.is_some() {
            return Ok(vec![self.address]);
        }
        Ok(tokio::net::lookup_host((self.host.as_str(), self.port)).await?.map(|found| Some(found.ip())).collect())
    }

    pub fn name_in_passfile(&self) -> &str {
        if self.host == default_socket_directory() { "localhost" } else { &self.host }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} port {}", self.host, self.port)
    }
}
