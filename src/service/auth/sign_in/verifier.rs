//! Turns an OpenID provider's access token into the person whom it names.

mod claims;
mod discovery;
mod error;
mod keys;
mod options;
mod provider;
mod signatures;
mod verified;

use std::sync::Arc;

use jsonwebtoken::Header;
use tokio::time::Instant;

pub use claims::Identity;
pub use error::{Flaw, SignInError};
pub use options::SignInOptions;

use claims::Expected;
use discovery::Discovery;
use provider::Provider;

pub struct SignIn {
    expected: Expected,
    provider: Arc<Provider>,
}

impl SignIn {
    /// `None` without an issuer. The keys are fetched in the background, on the current Tokio runtime.
    pub fn start(options: SignInOptions) -> anyhow::Result<Option<Self>> {
        let Some((issuer, audience)) = options.oidc_issuer.zip(options.oidc_audience) else { return Ok(None) };
        signatures::install();
        let expected = Expected {
            issuer: issuer.name.clone(),
            audience,
            actor_claim: options.oidc_actor_claim,
            groups_claim: options.oidc_groups_claim,
        };
        Ok(Some(Self { expected, provider: Provider::follow(Discovery::new(issuer)?)? }))
    }

    /// The person of a token that [`Self::verify`] has accepted, and would accept again.
    pub fn known(&self, bearer: &str) -> Option<Arc<Identity>> {
        self.provider.keys.load().as_ref()?.verified.get(bearer)
    }

    /// It waits for the provider only if the token's key is not at hand.
    pub async fn verify(&self, bearer: &str) -> Result<Arc<Identity>, SignInError> {
        let (header, asked) = (claims::header_of(bearer)?, Instant::now());
        match self.verify_with_held_keys(bearer, &header) {
            Err(SignInError::ProviderDown | SignInError::Invalid(Flaw::UnknownKey)) => {
                self.provider.demand_keys(asked).await;
                self.verify_with_held_keys(bearer, &header)
            }
            verdict => verdict,
        }
    }

    fn verify_with_held_keys(&self, bearer: &str, header: &Header) -> Result<Arc<Identity>, SignInError> {
        let keys = self.provider.keys.load_full().ok_or(SignInError::ProviderDown)?;
        let mut flaw = Flaw::UnknownKey;
        for key in keys.candidates(header) {
            match self.expected.check(bearer, header.alg, key) {
                Ok(session) => {
                    let identity = session.identity.clone();
                    keys.verified.insert(bearer, session);
                    return Ok(identity);
                }
                Err(Flaw::Signature) if header.kid.is_some() => flaw = Flaw::Signature,
                // A token that names no key may be from one that is not at hand yet.
                Err(Flaw::Signature) => {}
                Err(flaw) => return Err(flaw.into()),
            }
        }
        Err(flaw.into())
    }
}
