//! Checks the header and the claims of an access token, and reads the person's identity from them.

use std::{slice, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use itertools::Itertools;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation, get_current_timestamp};
use serde_json::Value;

use super::error::TokenDefect;
use crate::base::values::Name;

const MAX_TOKEN_BYTES: usize = 32 * 1024;
/// The provider's clock may be this far ahead. Without that leeway, a token could be refused just after it was issued.
const CLOCK_SKEW_SECONDS: u64 = 30;

/// The person whom a verified token identifies.
#[derive(Debug, PartialEq, Eq)]
pub struct Identity {
    pub actor: Name,
    /// The groups from the token's groups claim, without those that the catalogue adds.
    pub groups: Vec<Name>,
}

/// A verified identity, and the time until which it is valid.
pub struct Session {
    pub identity: Arc<Identity>,
    /// The token's expiry, in Unix seconds.
    expires_at: u64,
}

impl Session {
    pub fn has_expired(&self) -> bool {
        get_current_timestamp() >= self.expires_at
    }
}

/// Parses the token's header. It refuses a token that no key could make valid, so that such a token never causes the
/// keys to be fetched.
pub fn header_of(bearer: &str) -> Result<Header, TokenDefect> {
    if bearer.len() > MAX_TOKEN_BYTES {
        return Err(TokenDefect::TooLong(MAX_TOKEN_BYTES));
    }
    let (header, _, _) = bearer.split('.').collect_tuple().ok_or(TokenDefect::Malformed)?;
    // jsonwebtoken cannot tell an algorithm that it lacks, such as `none`, from broken JSON.
    let header = URL_SAFE_NO_PAD.decode(header).ok().and_then(|json| serde_json::from_slice::<Value>(&json).ok());
    let header = header.ok_or(TokenDefect::Malformed)?;
    let algorithm = header["alg"].as_str().and_then(|name| name.parse::<Algorithm>().ok());
    if algorithm.is_none_or(|algorithm| AlgorithmFamily::Hmac.algorithms().contains(&algorithm)) {
        return Err(TokenDefect::Algorithm);
    }
    serde_json::from_value(header).map_err(|_| TokenDefect::Malformed)
}

/// The issuer and audience that a token must have, and the claims that name the person and their groups.
pub struct ExpectedClaims {
    pub issuer: String,
    pub audience: String,
    pub actor_claim: String,
    pub groups_claim: Option<String>,
}

impl ExpectedClaims {
    pub fn check(&self, bearer: &str, algorithm: Algorithm, key: &DecodingKey) -> Result<Session, TokenDefect> {
        let mut validation = Validation::new(algorithm);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["iss", "aud"]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;
        // `Session::has_expired` checks the expiry instead, without leeway, and in the same way for cached tokens.
        validation.validate_exp = false;
        let claims = jsonwebtoken::decode::<Value>(bearer, key, &validation)?.claims;

        let expires_at = claims["exp"].as_f64().ok_or_else(|| TokenDefect::Claim("exp".to_owned()))? as u64;
        let identity = Identity { actor: self.actor(&claims)?, groups: self.groups(&claims) };
        let session = Session { identity: identity.into(), expires_at };
        if session.has_expired() { Err(TokenDefect::Expired) } else { Ok(session) }
    }

    fn actor(&self, claims: &Value) -> Result<Name, TokenDefect> {
        // Where people register themselves, anyone can claim a colleague's address.
        if self.actor_claim == "email" && (claims["email_verified"] == false || claims["email_verified"] == "false") {
            return Err(TokenDefect::UnverifiedEmail);
        }
        name(claim(claims, &self.actor_claim)).ok_or_else(|| TokenDefect::Claim(self.actor_claim.clone()))
    }

    /// Returns the groups. An entry that is not a valid name could match no group in the catalogue, so it is left out.
    fn groups(&self, claims: &Value) -> Vec<Name> {
        let Some(groups) = self.groups_claim.as_ref().map(|path| claim(claims, path)) else { return Vec::new() };
        groups.as_array().map_or(slice::from_ref(groups), Vec::as_slice).iter().filter_map(name).unique().collect()
    }
}

/// Looks up a claim by its full name, which may be a URL, or else by a path such as `realm_access.roles`.
fn claim<'a>(claims: &'a Value, path: &str) -> &'a Value {
    claims.get(path).unwrap_or_else(|| path.split('.').fold(claims, |object, key| &object[key]))
}

fn name(claim: &Value) -> Option<Name> {
    claim.as_str()?.parse().ok()
}
