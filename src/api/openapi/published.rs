//! The committed OpenAPI document, which a test keeps equal to the generated one. The server uses this copy, because
//! generating the document would take more memory than everything else in the server.

use std::sync::LazyLock;

use actix_web::HttpRequest;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Deserialize;

pub const PUBLISHED: &str = include_str!("../../../openapi/openapi.json");

pub static CONTRACT: LazyLock<Contract> =
    LazyLock::new(|| serde_json::from_str(PUBLISHED).expect("the specification is valid"));

/// Returns the path as the router reads it, in which `/%761` is `/v1`. Checks must use this and never
/// `HttpRequest::path`, which percent-encoding could get around.
pub fn routed_path(request: &HttpRequest) -> &str {
    request.match_info().as_str()
}

/// Says whether a path must be refused while the database is unreachable. Only the exceptions are listed, so that a new
/// endpoint cannot answer from a stale snapshot by oversight.
pub fn needs_database(routed_path: &str) -> bool {
    !matches!(routed_path, "/healthz" | "/metrics" | "/openapi.json" | "/docs") && !routed_path.starts_with("/docs/")
}

/// The parts of the OpenAPI document that the server consults at run time.
#[derive(Deserialize)]
pub struct Contract {
    /// The operations, by path and then by lower-case method.
    #[serde(borrow)]
    paths: HashMap<&'static str, IndexMap<&'static str, Operation>>,
}

#[derive(Deserialize)]
pub struct Operation {
    #[serde(rename = "operationId")]
    pub id: &'static str,
    #[serde(default)]
    parameters: Vec<Parameter>,
}

#[derive(Deserialize)]
struct Parameter {
    name: &'static str,
    r#in: &'static str,
}

impl Operation {
    pub fn query_parameters(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.iter().filter(|parameter| parameter.r#in == "query").map(|parameter| parameter.name)
    }
}

impl Contract {
    /// Returns the operations at the request's path, each with its method.
    pub fn operations_at(&self, request: &HttpRequest) -> impl Iterator<Item = (&&'static str, &Operation)> {
        let path = routed_path(request);
        // `match_pattern` is quick once a route has matched, but reads the raw path when none has.
        let pattern = || {
            if path == request.path() { request.match_pattern() } else { request.resource_map().match_pattern(path) }
        };
        self.paths.get(path).or_else(|| self.paths.get(&*pattern()?)).into_iter().flatten()
    }

    pub fn operation_of(&self, request: &HttpRequest) -> Option<&Operation> {
        let is_requested = |method: &str| method.eq_ignore_ascii_case(request.method().as_str());
        self.operations_at(request).find(|(method, _)| is_requested(method)).map(|(_, operation)| operation)
    }
}
