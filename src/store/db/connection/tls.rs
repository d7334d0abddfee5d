//! Turns libpq's `ssl…` parameters into a TLS client.

use std::{path::Path, sync::Arc};

use anyhow::{Context, bail, ensure};
use rustls::{
    ClientConfig, SupportedProtocolVersion,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use tokio_postgres::config::SslMode::{self, Disable, Prefer, Require};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    parameters::Parameters,
    verifier::{Check, Verifier},
};

/// The mode of the first attempt to connect, and that of a second attempt if the first fails.
type Attempts = (SslMode, Option<SslMode>);

const MODES: [(&str, (Attempts, Check)); 6] = [
    ("prefer", ((Prefer, Some(Disable)), Check::Nothing)),
    ("disable", ((Disable, None), Check::Nothing)),
    ("allow", ((Disable, Some(Require)), Check::Nothing)),
    ("require", ((Require, None), Check::Nothing)),
    ("verify-ca", ((Require, None), Check::Issuer)),
    ("verify-full", ((Require, None), Check::IssuerAndHost)),
];

pub struct Tls {
    pub attempts: Attempts,
    pub connector: MakeRustlsConnect,
}

impl Tls {
    /// Builds the client. A socket is never encrypted, so no file is read if `only_sockets` is set.
    pub fn new(parameters: &Parameters, only_sockets: bool) -> anyhow::Result<Self> {
        let (mut attempts, mut check) = parameters.choice("sslmode", &MODES)?;
        let system_roots = parameters.get("sslrootcert") == Some("system");
        if system_roots {
            let is_weaker = parameters.get("sslmode").is_some() && check != Check::IssuerAndHost;
            ensure!(!is_weaker, "sslrootcert=system needs sslmode=verify-full");
            (attempts, check) = ((Require, None), Check::IssuerAndHost);
        }
        let is_direct = parameters.get("sslnegotiation") == Some("direct");
        ensure!(!is_direct || attempts.0 == Require, "sslnegotiation=direct needs sslmode=require or stronger");
        if only_sockets {
            (attempts, check) = ((Disable, None), Check::Nothing);
        }
        let roots =
            parameters.file("sslrootcert", ".postgresql/root.crt").filter(|_| !system_roots && attempts.0 == Require);
        let (check, trusted) = match (roots, check) {
            (Some(file), Check::Nothing) => (Check::Issuer, certificates(&file)?),
            (Some(file), _) => (check, certificates(&file)?),
            (None, Check::Nothing) => (check, Vec::new()),
            (None, Check::Issuer) => bail!("sslmode=verify-ca needs sslrootcert"),
            (None, Check::IssuerAndHost) => (check, rustls_native_certs::load_native_certs().certs),
        };
        if let Some(file) = parameters.file("sslcrl", ".postgresql/root.crl").filter(|_| check != Check::Nothing) {
            bail!("`sslcrl` is not supported, so {} would be ignored", file.display());
        }

        #[allow(deprecated, reason = "its successor needs a C toolchain with CMake on some platforms")]
        let provider = ring::default_provider();
        let identity = if attempts == (Disable, None) { None } else { identity(parameters, &provider)? };
        let verifier = Verifier::new(check, trusted, provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&versions(parameters)?)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = parameters.choice("sslsni", &[("1", true), ("0", false)])?;
        config.alpn_protocols.extend(is_direct.then(|| b"postgresql".to_vec()));
        Ok(Self { attempts, connector: MakeRustlsConnect::new(config) })
    }
}

fn versions(parameters: &Parameters) -> anyhow::Result<Vec<&'static SupportedProtocolVersion>> {
    let min = parameters
        .choice("ssl_min_protocol_version", &[("TLSv1.2", 2), ("TLSv1.3", 3), ("TLSv1.1", 1), ("TLSv1", 0)])?;
    let max = parameters.choice("ssl_max_protocol_version", &[("TLSv1.3", 3), ("TLSv1.2", 2)])?;
    ensure!(min <= max, "`ssl_min_protocol_version` is above `ssl_max_protocol_version`");
    Ok([(3, &TLS13), (2, &TLS12)]
        .into_iter()
        .filter(|(minor, _)| (min..=max).contains(minor))
        .map(|(_, version)| version)
        .collect())
}

/// Loads the client's certificate and key. Only the server verifies the certificate, so it may be X.509 v1.
fn identity(parameters: &Parameters, provider: &CryptoProvider) -> anyhow::Result<Option<CertifiedKey>> {
    let certificate = parameters.file("sslcert", ".postgresql/postgresql.crt");
    let Some(certificate) = certificate.filter(|_| parameters.get("sslcertmode") != Some("disable")) else {
        return Ok(None);
    };
    let file = parameters.file("sslkey", ".postgresql/postgresql.key").context("`sslcert` needs `sslkey`")?;
    let key = PrivateKeyDer::from_pem_file(&file)
        .with_context(|| format!("cannot read an unencrypted key in {}", file.display()))?;
    Ok(Some(CertifiedKey::new(certificates(&certificate)?, provider.key_provider.load_private_key(key)?)))
}

fn certificates(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    read.with_context(|| format!("cannot read the certificates in {}", file.display()))
}
