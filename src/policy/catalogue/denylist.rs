//! The denylist of people who were inactive when they were erased. Without it, erasure would let them back in.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

/// The denied people, who are known only by their pseudonyms.
#[derive(Default)]
pub struct Barred {
    pub salt: String,
    pub pseudonyms: BTreeSet<String>,
}

impl Barred {
    /// Returns the pseudonym of `id`, which is the same one that the database gives an erased person.
    pub fn pseudonym(&self, id: &str) -> String {
        format!("erased-{}", hex::encode(&Sha256::new_with_prefix(&self.salt).chain_update(id).finalize()[..16]))
    }

    pub fn contains(&self, id: &str) -> bool {
        !self.pseudonyms.is_empty() && self.pseudonyms.contains(&self.pseudonym(id))
    }
}
