//! Tests of the settings.

pub mod last_good_values;
pub mod readout;
