//! Conditional requests (`ETag`, `If-Match` and `If-None-Match`) for resources whose version is an integer.

use std::future::{Ready, ready};

use actix_web::{
    FromRequest, HttpRequest, HttpResponse, HttpResponseBuilder,
    dev::Payload,
    http::{
        StatusCode,
        header::{self, HeaderName},
    },
};
use itertools::Itertools;

use super::{Problem, Result};
use crate::service::{Preconditions, Versions};

/// Starts a response whose `ETag` is this version.
pub fn tagged(status: StatusCode, version: i64) -> HttpResponseBuilder {
    let mut response = HttpResponse::build(status);
    response.insert_header((header::ETAG, format!("\"{version}\"")));
    response
}

impl FromRequest for Preconditions {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let [if_match, if_none_match] = [header::IF_MATCH, header::IF_NONE_MATCH].map(|name| versions(request, name));
        ready(Ok(Self { if_match, if_none_match }))
    }
}

/// Returns the versions that a header lists. A tag that is not a number did not come from llmgov, and matches nothing.
fn versions(request: &HttpRequest, name: HeaderName) -> Option<Versions> {
    let tags = request.headers().get_all(name).flat_map(|tags| tags.to_str().unwrap_or_default().split(','));
    // Proxies turn strong tags into weak ones, and people leave out the quotes.
    let tags = tags.map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"')).collect_vec();
    match tags.contains(&"*") {
        true => Some(Versions::Any),
        false => (!tags.is_empty()).then(|| Versions::OneOf(tags.iter().flat_map(|tag| tag.parse()).collect())),
    }
}
