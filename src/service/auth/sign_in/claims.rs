//! What a token must say, and whom it names.

use std::{slice, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use itertools::Itertools;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation, get_current_timestamp};
use serde_json::Value;

use super::error::Flaw;
use crate::base::values::Name;

const LONGEST_TOKEN: usize = 32 * 1024;
/// How far the provider's clock may be ahead. Otherwise a token could be refused just after it was issued.
const CLOCK_SKEW_SECONDS: u64 = 30;

/// A person, as the provider vouches for them.
#[derive(Debug, PartialEq, Eq)]
pub struct Identity {
    pub actor: Name,
    /// From the groups claim alone.
    pub groups: Vec<Name>,
}

pub struct Session {
    pub identity: Arc<Identity>,
    /// In Unix seconds.
    expires_at: u64,
}

impl Session {
    pub fn has_expired(&self) -> bool {
        get_current_timestamp() >= self.expires_at
    }
}

/// Refuses what no key could make valid, so that it causes no fetch.
pub fn header_of(bearer: &str) -> Result<Header, Flaw> {
    if bearer.len() > LONGEST_TOKEN {
        return Err(Flaw::TooLong(LONGEST_TOKEN));
    }
    let (header, _, _) = bearer.split('.').collect_tuple().ok_or(Flaw::Malformed)?;
    // jsonwebtoken cannot tell an algorithm that it lacks, such as `none`, from broken JSON.
    let header = URL_SAFE_NO_PAD.decode(header).ok().and_then(|json| serde_json::from_slice::<Value>(&json).ok());
    let header = header.ok_or(Flaw::Malformed)?;
    let algorithm = header["alg"].as_str().and_then(|name| name.parse::<Algorithm>().ok());
    if algorithm.is_none_or(|algorithm| AlgorithmFamily::Hmac.algorithms().contains(&algorithm)) {
        return Err(Flaw::Algorithm);
    }
    serde_json::from_value(header).map_err(|_| Flaw::Malformed)
}

pub struct Expected {
    pub issuer: String,
    pub audience: String,
    pub actor_claim: String,
    pub groups_claim: Option<String>,
}

impl Expected {
    pub fn check(&self, bearer: &str, algorithm: Algorithm, key: &DecodingKey) -> Result<Session, Flaw> {
        let mut validation = Validation::new(algorithm);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["iss", "aud"]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;
        // The session judges it, without leeway, and alike whether or not the token is remembered.
        validation.validate_exp = false;
        let claims = jsonwebtoken::decode::<Value>(bearer, key, &validation)?.claims;

        let expires_at = claims["exp"].as_f64().ok_or_else(|| Flaw::Claim("exp".to_owned()))? as u64;
        let identity = Identity { actor: self.actor(&claims)?, groups: self.groups(&claims) };
        let session = Session { identity: identity.into(), expires_at };
        if session.has_expired() { Err(Flaw::Expired) } else { Ok(session) }
    }

    fn actor(&self, claims: &Value) -> Result<Name, Flaw> {
        // Where people register themselves, anyone can claim a colleague's address.
        if self.actor_claim == "email" && (claims["email_verified"] == false || claims["email_verified"] == "false") {
            return Err(Flaw::UnverifiedEmail);
        }
        name(claim(claims, &self.actor_claim)).ok_or_else(|| Flaw::Claim(self.actor_claim.clone()))
    }

    /// What is not a name matches no group's record, and so is left out.
    fn groups(&self, claims: &Value) -> Vec<Name> {
        let Some(groups) = self.groups_claim.as_ref().map(|path| claim(claims, path)) else { return Vec::new() };
        groups.as_array().map_or(slice::from_ref(groups), Vec::as_slice).iter().filter_map(name).unique().collect()
    }
}

/// By its whole name, which may be a URL, or else by a path such as `realm_access.roles`.
fn claim<'a>(claims: &'a Value, path: &str) -> &'a Value {
    claims.get(path).unwrap_or_else(|| path.split('.').fold(claims, |object, key| &object[key]))
}

fn name(claim: &Value) -> Option<Name> {
    claim.as_str()?.parse().ok()
}
