use std::sync::Arc;

use actix_web::http::header::ContentType;

use crate::{
    api::{http::to_json, prelude::*},
    policy::gates::{SendQuestion, ToolCallDecision, ToolCallQuestion},
    service::{
        Caller,
        decisions::{Mode, Purpose, SendAnswer},
    },
};

pub fn routes(config: &mut Routes) {
    config.service(decide_tool_call).service(decide_send);
}

/// Decide a tool call
///
/// Commits its governance events and its place in the run's trail before it answers, and answers 503 if it cannot.
/// An approved call is `allowed` once.
#[utoipa::path(
    tag = "Decisions", security(("token" = ["runtime"])), request_body = ToolCallQuestion,
    responses(
        (status = 200, description = "The verdict, with what each gate says.", body = ToolCallDecision),
        (status = 404, description = "The configuration or the task is unknown."),
        (status = 409, description = "The run belongs to another app."),
    ),
)]
#[post("/v1/decisions/tool-call")]
async fn decide_tool_call(auth: Auth<Runtime>, service: Data<Service>, question: Json<ToolCallQuestion>) -> Result {
    answer_tool_call(&service, &auth, question.0, Mode::Live).await
}

pub async fn answer_tool_call(
    service: &Service,
    caller: &Arc<Caller>,
    question: ToolCallQuestion,
    mode: Mode,
) -> Result {
    let answer = service
        .decisions
        .decide_tool_call(caller, question, Purpose::Decide(mode), |it| to_json(it.decision))
        .await??;
    Ok(HttpResponse::Ok().insert_header(ContentType::json()).body(answer))
}

/// Decide a model call
///
/// Says whether to send, to which model, with which tools, and what to try if that fails. Commits its
/// governance events and what it reserves of any budget before it answers, and answers 503 if it cannot.
#[utoipa::path(
    tag = "Decisions", security(("token" = ["runtime"])), request_body = SendQuestion,
    responses(
        (status = 200, description = "The verdict, the model and the tools.", body = SendAnswer),
        (status = 404, description = "The configuration or the task is unknown."),
    ),
)]
#[post("/v1/decisions/send")]
async fn decide_send(auth: Auth<Runtime>, service: Data<Service>, question: Json<SendQuestion>) -> Result {
    answer_send(&service, &auth, question.0, Mode::Live).await
}

pub async fn answer_send(service: &Service, caller: &Arc<Caller>, question: SendQuestion, mode: Mode) -> Result {
    let answer = service.decisions.decide_send(caller, question, mode, |answer, _| (to_json(answer), true)).await??;
    Ok(HttpResponse::Ok().insert_header(ContentType::json()).body(answer))
}
