//! Builds JSON responses.

use actix_web::{HttpResponse, HttpResponseBuilder, http::header::ContentType};
use serde::Serialize;

use super::{Problem, Result};

/// Returns a 200 response with `value` as its JSON body.
pub fn ok(value: &impl Serialize) -> Result {
    json(HttpResponse::Ok(), value)
}

/// Finishes `response` with `value` as its JSON body.
pub fn json(response: HttpResponseBuilder, value: &impl Serialize) -> Result {
    Ok(json_bytes(response, to_json(value)?))
}

/// Finishes `response` with a body that has already been serialised.
pub fn json_bytes(mut response: HttpResponseBuilder, body: Vec<u8>) -> HttpResponse {
    response.insert_header(ContentType::json()).body(body)
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    // This fits a typical decision, whose buffer would otherwise grow four times.
    let mut body = Vec::with_capacity(2_048);
    serde_json::to_writer(&mut body, value).map_err(Problem::internal)?;
    Ok(body)
}
