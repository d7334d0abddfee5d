//! The committed specification, which a test keeps equal to the generated one. A server uses this
//! copy, as generating it would take more memory than all else that the server holds.

use std::sync::LazyLock;

use actix_web::HttpRequest;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Deserialize;

pub const PUBLISHED: &str = include_str!("../../../openapi/openapi.json");

pub static CONTRACT: LazyLock<Contract> =
    LazyLock::new(|| serde_json::from_str(PUBLISHED).expect("the specification is valid"));

#[derive(Deserialize)]
pub struct Contract {
    /// By path, then by method in lower case.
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
    /// The operations of the request's path, each with its method.
    pub fn operations_at(&self, request: &HttpRequest) -> impl Iterator<Item = (&&'static str, &Operation)> {
        self.paths.get(request.path()).or_else(|| self.paths.get(&*request.match_pattern()?)).into_iter().flatten()
    }

    pub fn operation_of(&self, request: &HttpRequest) -> Option<&Operation> {
        let is_requested = |method: &str| method.eq_ignore_ascii_case(request.method().as_str());
        self.operations_at(request).find(|(method, _)| is_requested(method)).map(|(_, operation)| operation)
    }
}
