//! The signing keys that a provider publishes.

use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Header,
    jwk::{Jwk, KeyOperations, PublicKeyUse},
};
use serde_json::Value;

use super::token_cache::TokenCache;

pub struct KeySet {
    keys: Vec<(Jwk, DecodingKey)>,
    /// The tokens that these keys have verified. The cache is dropped with the set, so no token outlives a withdrawn
    /// key.
    pub verified: TokenCache,
}

impl KeySet {
    /// Parses the published keys. Those of an unknown kind or not meant for signatures are skipped, as RFC 7517 asks.
    pub fn new(published: Vec<Value>) -> Self {
        let keys = published
            .into_iter()
            .filter_map(|key| serde_json::from_value(key).ok())
            .filter(is_for_signatures)
            .filter_map(|jwk| DecodingKey::from_jwk(&jwk).ok().map(|key| (jwk, key)))
            .filter(|(_, key)| key.family() != AlgorithmFamily::Hmac);
        Self { keys: keys.collect(), verified: TokenCache::default() }
    }

    pub fn has_same_keys(&self, other: &Self) -> bool {
        self.keys.len() == other.keys.len()
            && self.keys.iter().all(|(ours, _)| other.keys.iter().any(|(theirs, _)| ours == theirs))
    }

    /// Returns the keys that may have signed a token. Without a key id, that is every key of the token's algorithm.
    pub fn candidates(&self, header: &Header) -> impl Iterator<Item = &DecodingKey> {
        self.keys.iter().filter_map(move |(Jwk { common, .. }, key)| {
            let fits = (header.kid.is_none() || header.kid == common.key_id)
                && key.family().algorithms().contains(&header.alg)
                && common.key_algorithm.is_none_or(|only| only == header.alg.into());
            fits.then_some(key)
        })
    }
}

fn is_for_signatures(Jwk { common, .. }: &Jwk) -> bool {
    common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature)
        && common.key_operations.as_ref().is_none_or(|operations| operations.contains(&KeyOperations::Verify))
}
