//! The ways in which content can be treated before it is stored.

use crate::base::vocabulary::vocabulary;

vocabulary! {
    /// What is done to content before it is stored, strictest first.
    Treatment { Dropped, MaskedAndCut, Masked, Verbatim }
}
