//! The imports that nearly every file with handlers needs.

pub use actix_web::{HttpResponse, delete, get, patch, post, put, web::Data};
pub use serde::{Deserialize, Serialize};
pub use utoipa::{IntoParams, ToSchema};
pub use validator::Validate;

pub use super::{
    Routes,
    http::{auth::*, *},
};
pub use crate::{
    base::values::Name,
    service::{Error, Service},
};
