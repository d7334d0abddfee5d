//! The endpoint for LiteLLM's generic guardrail. It needs no code in the proxy, but sees only a part of each call.

use std::sync::Arc;

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{
    decisions::{Decider, Outcome, error_as_block},
    logs::KeyMetadata,
    tools::{ParsedAnswer, ParsedRequest},
};
use crate::{
    api::prelude::*,
    base::{
        input::{list, object},
        vocabulary::vocabulary,
    },
    service::{self, Caller, Work},
};

const UNSEEN_REQUEST: &str = "the tool calls cannot be checked, as LiteLLM did not show the request and its configuration. \
    Give the guardrail the mode `pre_call`, and the request some text, such as a system prompt or `instructions`.";

vocabulary! { GuardrailStage { Request, Response } }

/// What LiteLLM's guardrail sends about a request or a response. Other fields are allowed and ignored.
#[derive(Deserialize, ToSchema, Validate)]
struct GuardrailRequest {
    #[schema(inline)]
    input_type: GuardrailStage,
    /// For a request, the model group, which names the configuration. For a response, the upstream model.
    model: Option<String>,
    litellm_call_id: Option<String>,
    #[serde(default, deserialize_with = "object")]
    request_data: Option<KeyMetadata>,
    #[serde(default, deserialize_with = "list")]
    #[schema(value_type = Vec<Object>)]
    tools: Vec<Box<RawValue>>,
    #[serde(default, deserialize_with = "list")]
    #[schema(value_type = Vec<Object>)]
    tool_calls: Vec<Box<RawValue>>,
    /// The transcript, if LiteLLM provides it.
    #[schema(value_type = Option<Vec<Object>>)]
    structured_messages: Option<Box<RawValue>>,
}

vocabulary! {
    GuardrailAction { None = "NONE", Blocked = "BLOCKED", Intervened = "GUARDRAIL_INTERVENED" }
}

#[derive(Serialize, ToSchema)]
struct GuardrailAnswer {
    action: GuardrailAction,
    blocked_reason: Option<String>,
    /// The tools that remain, if any were removed.
    #[schema(value_type = Option<Vec<Object>>)]
    tools: Option<Vec<Box<RawValue>>>,
}

impl From<Outcome> for GuardrailAnswer {
    fn from(outcome: Outcome) -> Self {
        let (action, blocked_reason, tools) = match outcome {
            Outcome::Allowed => (GuardrailAction::None, None, None),
            Outcome::Blocked(reason) => (GuardrailAction::Blocked, Some(reason), None),
            Outcome::Trimmed { kept, .. } => {
                (GuardrailAction::Intervened, None, Some(kept.into_iter().map(|it| it.json).collect()))
            }
        };
        Self { action, blocked_reason, tools }
    }
}

/// Decide for a LiteLLM proxy
///
/// This endpoint serves LiteLLM's `generic_guardrail_api`. The token may also be sent as `x-api-key`.
#[utoipa::path(
    tag = "Integrations", security(("token" = ["runtime"])), request_body = GuardrailRequest,
    responses((status = 200, description = "The action that LiteLLM must take.", body = GuardrailAnswer)),
)]
#[post("/v1/integrations/litellm/beta/litellm_basic_guardrail_api")]
pub async fn guard_litellm_call(
    auth: Auth<Runtime>,
    service: Data<Service>,
    Json(mut call, _): Json<GuardrailRequest, Bulk>,
) -> Result {
    let outcome = match call.input_type {
        GuardrailStage::Request => call.decide_request(&service, &auth).await,
        GuardrailStage::Response => call.decide_response(&service, &auth).await,
    };
    ok(&GuardrailAnswer::from(outcome.or_else(error_as_block)?))
}

impl GuardrailRequest {
    async fn decide_request(&mut self, service: &Service, caller: &Arc<Caller>) -> service::Result<Outcome> {
        let offered = self.read(|call| &mut call.tools, ParsedRequest::read).await?;
        let configuration = Decider::configuration(self.model.as_deref())?;
        let outcome = self.decider(service, caller)?.decide_request(configuration.clone(), offered).await?;
        if let Some(digest) = self.digest().filter(|_| !outcome.is_blocked()) {
            service.decisions.remember_gateway_request(&digest, &configuration).await?;
        }
        Ok(outcome)
    }

    async fn decide_response(&mut self, service: &Service, caller: &Arc<Caller>) -> service::Result<Outcome> {
        if self.tool_calls.is_empty() {
            return Ok(Outcome::Allowed);
        }
        let called = self.read(|call| &mut call.tool_calls, ParsedAnswer::read).await?;
        let mut configurations = match self.digest() {
            Some(digest) => service.decisions.recall_gateway_request(&digest).await?,
            None => Vec::new(),
        };
        if configurations.is_empty() {
            // LiteLLM asks about an answer even if it did not ask about the request.
            let named = Decider::configuration(self.model.as_deref()).ok();
            let named = named.filter(|id| service.policy().catalogue.configurations.contains_key(id));
            let Some(named) = named else { return Ok(Outcome::blocked(UNSEEN_REQUEST)) };
            configurations.push(named);
        }
        self.decider(service, caller)?.decide_answer(&configurations, called).await
    }

    /// Takes one of the lists and the messages out of the request and parses them, on the CPU pool if they are large.
    async fn read<T: Send + 'static>(
        &mut self,
        list: fn(&mut Self) -> &mut Vec<Box<RawValue>>,
        read: fn(Vec<Box<RawValue>>, Option<&RawValue>) -> T,
    ) -> T {
        let (entries, messages) = (std::mem::take(list(self)), self.structured_messages.take());
        let bytes = entries.iter().chain(&messages).map(|json| json.get().len()).sum();
        Work::Decision.offload_if_large(bytes, move || read(entries, messages.as_deref())).await
    }

    fn user(&self) -> Option<&str> {
        self.request_data.as_ref()?.user_api_key_user_id.as_deref()
    }

    fn decider<'a>(&self, service: &'a Service, caller: &'a Arc<Caller>) -> service::Result<Decider<'a>> {
        Decider::new(service, caller, self.user(), self.litellm_call_id.as_deref())
    }

    /// Returns the key that links a response to its request. A client can choose the call id, so the key includes the
    /// user.
    fn digest(&self) -> Option<Vec<u8>> {
        Some(Sha256::digest(serde_json::json!([self.litellm_call_id.as_ref()?, self.user()]).to_string()).to_vec())
    }
}
