//! Decides the MCP requests that a gateway shows to llmgov by Envoy's HTTP `ext_authz` protocol.

mod json_rpc;

use std::sync::Arc;

use actix_web::{HttpMessage, HttpRequest, http::Method};
use json_rpc::{Message, Messages, Refusal, ToolCall};

use super::fields::correlation_id;
use crate::{
    api::prelude::*,
    policy::{catalogue::McpServer, gates::ToolCallQuestion, transcript::Arguments},
    service::{
        Caller,
        decisions::{AccessQuestion, Mode, Purpose},
    },
};

/// A refusal repeats its reason for each request of a batch, so it names only this many.
const MAX_REASONS: usize = 5;

/// Check an MCP request (ext_authz)
///
/// A gateway forwards the request here before it passes it on, and vouches for the person. Any method is accepted, and
/// the rest of the path and the query are ignored. A call that needs an approval is refused with its id, and passes once
/// after it is approved.
#[utoipa::path(
    tag = "Integrations", security(("token" = ["runtime"])), request_body = Message,
    params(
        ("configuration" = Name, Path, description = "The configuration to decide by."),
        ("server" = Name, Path, description = "The name under which the MCP server's tools were imported."),
        ("X-Llmgov-Actor" = Option<Name>, Header, description = "The person whom the gateway has authenticated."),
        ("X-Llmgov-Run" = Option<Name>, Header, description = "The run whose earlier calls count as history."),
        ("X-Llmgov-Context" = Option<String>, Header, description = "A JSON object of facts that the gateway vouches for. Conditions read it as `context`, and it is not stored."),
    ),
    responses(
        (status = 200, description = "The request may pass."),
        (status = 403, description = "The request is refused, or the token lacks the scope. A batch gets an array.", body = Refusal),
    ),
)]
#[post("/v1/integrations/ext-authz/{configuration}/{server}")]
pub async fn check_mcp_request(
    auth: Auth<Runtime>,
    service: Data<Service>,
    Id((configuration, server)): Id<(Name, Name)>,
    request: HttpRequest,
    body: Body,
) -> Result {
    let read = |body: &[u8]| {
        let messages = Messages::parse(body);
        let calls = messages.as_ref().map_err(String::clone).and_then(tool_calls);
        Ok((messages.unwrap_or_default(), calls))
    };
    let (messages, calls) = body.parse_bytes(read).await?;
    let asked = check_body(&request, &messages, calls).and_then(|calls| {
        let name_in = |name| header(&request, name, "valid name", |text| text.parse().ok());
        let (actor, run) = (name_in("X-Llmgov-Actor")?, name_in("X-Llmgov-Run")?);
        let context = header(&request, "X-Llmgov-Context", "JSON object", |text| Arguments::parse(text).ok())?;
        let access = AccessQuestion { configuration, actor, run, correlation_id: correlation_id(&request) };
        Ok((questions(&service, &access, &server, context, calls)?, access))
    });
    let objections = match asked {
        Ok((questions, access)) => objections(&service, &auth, access, questions).await.map_err(Problem::from),
        Err(reason) => Ok(vec![reason]),
    };
    match objections {
        Ok(objections) if objections.is_empty() => Ok(HttpResponse::Ok().finish()),
        Ok(objections) => Ok(messages.refuse(&objections[..objections.len().min(MAX_REASONS)].join(" "))),
        Err(problem) if problem.code.status().is_client_error() => Ok(messages.refuse(&problem.to_string())),
        Err(problem) => Err(problem),
    }
}

/// The error is the reason for refusing the request.
type Checked<T> = std::result::Result<T, String>;

fn tool_calls(messages: &Messages) -> Checked<Vec<ToolCall>> {
    messages.all.iter().filter_map(|message| message.tool_call().transpose()).collect()
}

/// Refuses a body that may differ from what the server will read.
fn check_body<T>(request: &HttpRequest, messages: &Messages, parsed: Checked<T>) -> Checked<T> {
    let is_cut = request.headers().get_all("x-envoy-auth-partial-body").any(|value| value != "false");
    let needs_body =
        !matches!(request.extensions().get(), Some(ForwardedMethod(Method::GET | Method::DELETE | Method::OPTIONS)));
    match parsed {
        _ if is_cut => Err("The gateway has cut the request, which is larger than its limit for a check.".into()),
        _ if request.encoding().ok() != Some(encoding_rs::UTF_8) => Err("The request must be in UTF-8.".into()),
        Ok(_) if needs_body && messages.all.is_empty() => {
            Err("The request has no message. The gateway must forward its body.".into())
        }
        parsed => parsed,
    }
}

/// Reads an optional header. A repeated one is refused, because one of its values may be the client's.
fn header<T>(request: &HttpRequest, name: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Checked<Option<T>> {
    let mut values = request.headers().get_all(name);
    let Some(value) = values.next() else { return Ok(None) };
    let parsed = str::from_utf8(value.as_bytes()).ok().and_then(parse);
    parsed.filter(|_| values.next().is_none()).map(Some).ok_or_else(|| format!("`{name}` must be one {expected}."))
}

fn questions(
    service: &Service,
    access: &AccessQuestion,
    server: &Name,
    context: Option<Arguments>,
    calls: Vec<ToolCall>,
) -> Checked<Vec<ToolCallQuestion>> {
    let policy = service.policy();
    let question = |call: ToolCall| {
        let tool =
            McpServer(server).id_for_call(&policy.catalogue, &call.name).ok_or("The catalogue has no such tool.")?;
        Ok(ToolCallQuestion {
            actor: access.actor.clone(),
            run: access.run.clone(),
            correlation_id: access.correlation_id.clone(),
            arguments: Some(call.arguments),
            context: context.clone(),
            ..ToolCallQuestion::new(access.configuration.clone(), tool)
        })
    };
    calls.into_iter().map(question).collect()
}

async fn objections(
    service: &Service,
    caller: &Arc<Caller>,
    access: AccessQuestion,
    questions: Vec<ToolCallQuestion>,
) -> crate::service::Result<Vec<String>> {
    let decisions = &service.decisions;
    if questions.is_empty() {
        let gate = decisions.decide_access(caller, access).await?;
        return Ok(Vec::from_iter(gate.refuses().then(|| gate.message.into_owned())));
    }
    match <[_; 1]>::try_from(questions) {
        Ok([question]) => {
            let purpose = Purpose::Decide(Mode::Gateway);
            Ok(Vec::from_iter(decisions.decide_tool_call(caller, question, purpose, |it| it.objection()).await?))
        }
        // An allowed call would become the run's history, although it never runs if a later one is refused.
        Err(_) if access.run.is_some() => Ok(vec!["In a run, a batch may have only one tool call.".into()]),
        Err(questions) => decisions.decide_together(caller, questions).await,
    }
}
