//! The denylist of people who were inactive when they were erased. Without it, erasure would let them back in.

use std::collections::BTreeSet;

use crate::base::pseudonym::Pseudonym;

/// The denied people, who are known only by their pseudonyms.
#[derive(Default)]
pub struct Denylist {
    pub salt: String,
    pub pseudonyms: BTreeSet<String>,
}

impl Denylist {
    pub fn pseudonym(&self, id: &str) -> String {
        Pseudonym::new(&self.salt, id).into()
    }

    pub fn contains(&self, id: &str) -> bool {
        !self.pseudonyms.is_empty() && self.pseudonyms.contains(&self.pseudonym(id))
    }
}
