//! What all endpoints have in common, each written once.

pub mod auth;
mod batch;
mod body;
mod csv;
mod guard;
mod paging;
mod period;
mod preconditions;
mod problem;
mod query;
mod streaming;
pub mod transport;

pub use auth::Auth;
pub use batch::{Records, read_records, read_reported};
pub use body::{Body, Bulk, Json, Limit, Ordinary, read_foreign, read_object};
pub use csv::{Format, csv_of};
pub use guard::{guard, unknown_route};
pub use paging::{Items, Page, PageQuery, Paging, ReportPaging, ReportQuery, paged, pages};
pub use period::{Moment, PeriodQuery, Within};
pub use preconditions::tagged;
pub use problem::{Code, Problem, ProblemDetails, Result};
pub use query::{Id, Query};
pub use streaming::{json_field, json_text, streamed_json};
pub use transport::connections::{Connections, KEEP_ALIVE};

use actix_web::{HttpResponse, HttpResponseBuilder, http::header::ContentType};
use serde::Serialize;

/// A 200 with this as its JSON.
pub fn ok(value: &impl Serialize) -> Result {
    json(HttpResponse::Ok(), value)
}

pub fn json(mut response: HttpResponseBuilder, value: &impl Serialize) -> Result {
    Ok(response.insert_header(ContentType::json()).body(to_json(value)?))
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    // Room for a decision, which would otherwise grow its buffer four times.
    let mut body = Vec::with_capacity(2_048);
    serde_json::to_writer(&mut body, value).map_err(Problem::internal)?;
    Ok(body)
}
