//! The people who were inactive when they were erased. Erasure must not be a way back in.

use std::collections::BTreeSet;

use crate::base::pseudonym::Pseudonym;

/// Known only by their pseudonyms.
#[derive(Default)]
pub struct Barred {
    pub salt: String,
    pub pseudonyms: BTreeSet<String>,
}

impl Barred {
    pub fn pseudonym(&self, id: &str) -> String {
        Pseudonym::new(&self.salt, id).into()
    }

    pub fn contains(&self, id: &str) -> bool {
        !self.pseudonyms.is_empty() && self.pseudonyms.contains(&self.pseudonym(id))
    }
}
