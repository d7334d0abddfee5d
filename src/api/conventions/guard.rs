//! What surrounds every request: its id, its log line and metrics, its error body, and the refusal
//! to answer without a database.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use actix_web::{
    HttpRequest,
    body::{BoxBody, MessageBody},
    dev::{ServiceRequest, ServiceResponse},
    error::InternalError,
    http::header::{HeaderName, HeaderValue},
    middleware::Next,
    web::Data,
};
use itertools::Itertools;
use tracing::Instrument;

use super::{Code, Problem, Result};
use crate::{api::contract::CONTRACT, service::Service};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub async fn guard(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let (started, id) = (Instant::now(), new_request_id());
    let service = request.app_data::<Data<Service>>().cloned().ok_or_else(|| Problem::internal("it has no service"))?;
    let needs_database = request.path().starts_with("/v1/") || request.path() == "/readyz";

    let outcome = if needs_database && service.is_cut_off() {
        Ok(request.error_response(cut_off()))
    } else {
        let answering = next.call(request).instrument(tracing::info_span!("request", %id));
        tokio::select! {
            biased;
            response = answering => response.map(ServiceResponse::map_into_boxed_body),
            // A frozen database gives no error of its own.
            () = service.until_cut_off(), if needs_database => Err(cut_off().into()),
        }
    };

    let (operation, status, error) = match &outcome {
        Ok(response) => (CONTRACT.operation_of(response.request()), response.status(), response.response().error()),
        Err(error) => (None, error.as_response_error().status_code(), Some(error)),
    };
    // The operation, not the path: a path can name a person.
    let (operation, took) = (operation.map_or("other", |operation| operation.id), started.elapsed());
    let problem = error.and_then(|error| error.as_error::<Problem>());
    service.metrics.count_request(operation, status.as_u16(), took);
    match problem {
        // The follower has logged the loss of the database once, for all requests.
        Some(problem) if status.is_server_error() && !service.is_cut_off() => {
            tracing::error!(%id, operation, status = status.as_u16(), "{problem}");
        }
        _ => tracing::debug!(target: "llmgov::requests", %id, operation, status = status.as_u16(), ?took),
    }

    let rendered = problem.map(|problem| problem.response(&id));
    let id = HeaderValue::try_from(id).map_err(Problem::internal)?;
    match (outcome, rendered) {
        (Ok(response), rendered) => {
            let (request, original) = response.into_parts();
            let mut response = rendered.unwrap_or(original);
            response.headers_mut().insert(REQUEST_ID, id);
            Ok(ServiceResponse::new(request, response))
        }
        (Err(error), Some(mut response)) => {
            response.headers_mut().insert(REQUEST_ID, id);
            Err(InternalError::from_response(error, response).into())
        }
        (Err(error), None) => Err(error),
    }
}

fn cut_off() -> Problem {
    Code::DatabaseUnavailable.because("The database has not answered for more than 5 seconds.")
}

fn new_request_id() -> String {
    static PROCESS: LazyLock<u32> = LazyLock::new(rand::random);
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("{:08x}-{:x}", *PROCESS, COUNT.fetch_add(1, Ordering::Relaxed))
}

pub async fn unknown_route(request: HttpRequest) -> Result {
    let allowed = CONTRACT.operations_at(&request).map(|(method, _)| method.to_uppercase()).join(", ");
    if allowed.is_empty() {
        return Err(Code::UnknownRoute.because("There is no such endpoint; /docs lists them all."));
    }
    Err(Code::MethodNotAllowed.because(format!("This endpoint takes {allowed}.")).allowing(allowed))
}
