//! Tokens and scopes. A handler's first argument says which scope it needs, and since extractors
//! run in order, no body is read for a caller who lacks it.

use std::{
    future::{Ready, ready},
    marker::PhantomData,
    sync::Arc,
};

use actix_web::{FromRequest, HttpMessage, HttpRequest, dev::Payload, http::header, web::Data};
use itertools::Itertools;

use super::{Code, Problem, Result, query::refuse_unknown_parameters};
use crate::{
    api::openapi::routed_path,
    policy::callers::Permission,
    service::{Caller, CallerKind, Service},
};

pub trait Needs {
    /// Any one of these scopes will do, and so will `admin`. With none, any caller does.
    const ANY_OF: &[Permission];
    /// A person needs no scope, as each record says whether it is theirs.
    const IS_OPEN_TO_PEOPLE: bool;
}

macro_rules! needs {
    ($is_open_to_people:literal; $($name:ident: $($permission:ident)|*),+) => {$(
        pub enum $name {}

        impl Needs for $name {
            const ANY_OF: &[Permission] = &[$(Permission::$permission),*];
            const IS_OPEN_TO_PEOPLE: bool = $is_open_to_people;
        }
    )+};
}

needs!(false; Read: Read, Runtime: Runtime, Content: Content, Admin: Admin, Operate: Operate, Privacy: Privacy);
needs!(false; RuntimeOrContent: Runtime | Content, ReadOrContent: Read | Content);
needs!(true; Anyone:, SeesApprovals: Runtime | Approve | Content, Approves: Approve);

#[derive(derive_more::Deref)]
pub struct Auth<N> {
    #[deref]
    caller: Arc<Caller>,
    needs: PhantomData<N>,
}

/// What became of a bearer that is a provider's access token.
struct SignedIn(Result<Arc<Caller>>);

/// It may have to wait for the provider's keys, so it comes before the extractors, which would read the body meanwhile.
pub(super) async fn sign_in(service: &Service, request: &HttpRequest) {
    if service.auth.has_sign_in()
        && let Some(bearer) = secret_of(request)
        && let Some(outcome) = Box::pin(service.auth.signed_in(bearer)).await
    {
        request.extensions_mut().insert(SignedIn(outcome.map_err(Problem::from)));
    }
}

impl<N: Needs> FromRequest for Auth<N> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(admit(request, N::ANY_OF, N::IS_OPEN_TO_PEOPLE).map(|caller| Self { caller, needs: PhantomData }))
    }
}

fn admit(request: &HttpRequest, any_of: &[Permission], is_open_to_people: bool) -> Result<Arc<Caller>> {
    let secret = secret_of(request)
        .ok_or_else(|| Code::Unauthenticated.because("Send a token as `Authorization: Bearer <token>`."))?;
    let caller = match (request.extensions().get(), request.app_data::<Data<Service>>()) {
        (Some(SignedIn(outcome)), _) => outcome.clone()?,
        (None, service) => service.ok_or_else(|| Problem::internal("it has no service"))?.auth.holder_of(secret)?,
    };
    let needs_no_scope = any_of.is_empty() || (is_open_to_people && caller.kind == CallerKind::Person);
    if !needs_no_scope && !any_of.iter().any(|&permission| caller.may(permission)) {
        let holder = if caller.kind == CallerKind::Person { "One of your groups" } else { "The token" };
        return Err(Code::Forbidden.because(format!("{holder} needs the scope `{}`.", any_of.iter().join("` or `"))));
    }
    refuse_unknown_parameters(request)?;
    Ok(caller)
}

fn secret_of(request: &HttpRequest) -> Option<&str> {
    let header = |name: &str| request.headers().get(name)?.to_str().ok();
    let bearer = header(header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    match bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, secret)) => Some(secret.trim()),
        // LiteLLM's guardrail sends its key this way.
        None => header("x-api-key").filter(|_| routed_path(request).starts_with("/v1/integrations/litellm/")),
    }
}
