//! Gives extractors the time of the service's clock.

use actix_web::{HttpRequest, web::Data};
use chrono::{DateTime, Utc};

use super::problem::{Problem, Result};
use crate::service::Service;

pub fn now(request: &HttpRequest) -> Result<DateTime<Utc>> {
    let service =
        request.app_data::<Data<Service>>().ok_or_else(|| Problem::internal("the service is not registered"))?;
    Ok(service.clock.now())
}
