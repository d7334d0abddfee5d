//! The pseudonym that replaces the id of an erased person.

use sha2::{Digest, Sha256};

use super::values::Name;

/// A salted hash of a person's id. It is the same each time, and reveals nothing to someone who does not know the id.
#[derive(Debug, Clone, derive_more::Display)]
pub struct Pseudonym(String);

impl Pseudonym {
    /// Pseudonyms are stored, so this formula must never change.
    pub fn new(salt: &str, id: &str) -> Self {
        let digest = Sha256::new_with_prefix(salt).chain_update(id).finalize();
        Self(format!("erased-{}", hex::encode(&digest[..16])))
    }
}

impl From<Pseudonym> for String {
    fn from(pseudonym: Pseudonym) -> Self {
        pseudonym.0
    }
}

impl From<Pseudonym> for Name {
    fn from(pseudonym: Pseudonym) -> Self {
        pseudonym.0.parse().expect("a pseudonym is short, and has only letters, digits and a hyphen")
    }
}
