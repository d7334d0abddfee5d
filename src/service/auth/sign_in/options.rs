//! The command-line options that configure sign-in with an OpenID provider.

use std::str::FromStr;

use clap::{Args, builder::NonEmptyStringValueParser as NonEmpty};
use url::Url;

use crate::service::runtime::outbound;

#[derive(Args, Debug, Clone)]
pub struct SignInOptions {
    /// The OpenID provider whose access tokens sign people in, written exactly as in the tokens' `iss` claim
    #[arg(long, env = "LLMGOV_OIDC_ISSUER", requires = "oidc_audience", value_name = "URL")]
    pub(super) oidc_issuer: Option<Issuer>,
    /// The audience that a token's `aud` claim must contain
    #[arg(long, env = "LLMGOV_OIDC_AUDIENCE", requires = "oidc_issuer", value_name = "AUDIENCE")]
    #[arg(value_parser = NonEmpty::new())]
    pub(super) oidc_audience: Option<String>,
    /// The claim that contains the person's actor id
    #[arg(long, env = "LLMGOV_OIDC_ACTOR_CLAIM", default_value = "sub", requires = "oidc_issuer")]
    #[arg(value_parser = NonEmpty::new(), value_name = "CLAIM")]
    pub(super) oidc_actor_claim: String,
    /// The claim that lists the person's groups; without it, only the catalogue gives groups
    #[arg(long, env = "LLMGOV_OIDC_GROUPS_CLAIM", requires = "oidc_issuer", value_name = "CLAIM")]
    #[arg(value_parser = NonEmpty::new())]
    pub(super) oidc_groups_claim: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Issuer {
    /// The issuer exactly as it was given. Issuers are compared as text, and parsing would add a slash to some.
    pub name: String,
    pub discovery: Url,
}

impl FromStr for Issuer {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let discovery = Url::parse(&format!("{}/.well-known/openid-configuration", name.trim_end_matches('/')))
            .ok()
            .filter(outbound::is_https_or_loopback)
            .ok_or("it must be an https URL, or an http URL on loopback")?;
        if name.contains(['?', '#', ' ']) || discovery.authority().contains('@') {
            return Err("it must have no query, fragment, blank or credentials");
        }
        Ok(Self { name: name.to_owned(), discovery })
    }
}
