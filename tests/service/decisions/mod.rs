pub mod gates;
pub mod live;
pub mod routing;
