//! Tests of decisions and model routing.

pub mod gates;
pub mod live;
pub mod routing;
