//! The candidates that routing chooses among, and how they are tested against a configuration's criteria.

use std::{cmp::Reverse, sync::Arc};

use super::{Model, Provider};

/// An active model of an active provider.
pub struct Candidate {
    pub model: Arc<Model>,
    pub provider: Arc<Provider>,
    /// The sum of the input and output prices, as far as they are known.
    pub price: Option<f64>,
}

impl Candidate {
    /// Returns the candidate's priority tier. A lower tier ranks first, whatever the signals say.
    pub fn tier(&self) -> (bool, Reverse<i32>) {
        (self.provider.down, Reverse(self.provider.priority))
    }
}
