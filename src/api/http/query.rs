//! Extracts query and path parameters.

use std::future::{Ready, ready};

use actix_web::{FromRequest, HttpRequest, dev::Payload, web::Path};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use validator::Validate;

use super::{Code, Problem, Result};
use crate::{
    api::openapi::CONTRACT,
    base::{
        input::{self, Fault},
        values::Name,
    },
};

/// Extracts some of a request's query parameters. A handler may take several of these, so none of them can tell that a
/// parameter is unknown. [`refuse_unknown_parameters`] checks that.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned + Validate> Query<T> {
    pub(super) fn of(request: &HttpRequest) -> Result<T> {
        Ok(input::read_query(request.query_string())?)
    }
}

impl<T: DeserializeOwned + Validate> FromRequest for Query<T> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request).map(Self))
    }
}

/// Refuses query parameters that the OpenAPI document does not list, so that the documented and the accepted parameters
/// cannot differ.
pub(super) fn refuse_unknown_parameters(request: &HttpRequest) -> Result<()> {
    if request.query_string().is_empty() {
        return Ok(());
    }
    let known = CONTRACT.operation_of(request).into_iter().flat_map(|it| it.query_parameters()).collect_vec();
    let expected = if known.is_empty() { "none".to_owned() } else { format!("one of `{}`", known.join("`, `")) };
    let faults = form_urlencoded::parse(request.query_string().as_bytes())
        .filter(|(name, _)| !known.iter().any(|known| known == name))
        .map(|(name, _)| Fault::at_field(&name, format!("is an unknown parameter; expected {expected}")))
        .take(20)
        .collect_vec();
    if faults.is_empty() { Ok(()) } else { Err(faults.into()) }
}

/// Extracts the only parameter of a path. A malformed one is answered with 404.
pub struct Id<T = Name>(pub T);

impl<T: DeserializeOwned> FromRequest for Id<T> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let parsed = Path::<T>::from_request(request, payload).into_inner();
        ready(
            parsed
                .map(|path| Self(path.into_inner()))
                .map_err(|cause| Code::NotFound.because(format!("No resource can have that id: {cause}."))),
        )
    }
}
