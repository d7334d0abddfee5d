//! For the hook that llmgov ships, which forwards each request and answer whole.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::value::RawValue;

use super::{
    answer::read_answer,
    judging::{Party, Passage, as_block},
    request::Request,
    shown::{Called, Offered},
};
use crate::{
    api::{integrations::json_text::without_python_floats, prelude::*},
    base::input::Fault,
    service::{self, Caller},
};

const CHATS: [&str; 5] = ["completion", "acompletion", "responses", "aresponses", "anthropic_messages"];
/// Calls of a model that has no tools. LiteLLM puts an `a` before some of them.
const PLAIN_CALLS: [&str; 9] = [
    "text_completion",
    "embedding",
    "embeddings",
    "image_generation",
    "image_edit",
    "transcription",
    "speech",
    "moderation",
    "rerank",
];
/// These call no model.
const UPKEEP: [&str; 4] = ["aget_responses", "adelete_responses", "acancel_responses", "alist_input_items"];

#[derive(Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase")]
struct HookedCall {
    /// LiteLLM's name for the kind of call. A kind that llmgov cannot judge is blocked.
    call_type: Name,
    call_id: Option<String>,
    /// Of the caller's key.
    user: Option<String>,
    /// Its `model` names the configuration.
    #[schema(value_type = Object)]
    request: Request,
    /// Once the model has answered: the response, or the events of its stream as objects or as text.
    #[schema(value_type = Option<Vec<serde_json::Value>>)]
    answer: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Serialize, ToSchema)]
struct HookAnswer {
    /// Why the request or the answer must not pass; null if it may.
    blocked: Option<String>,
    /// The fields of the request to replace. One that is null is to be removed.
    #[schema(value_type = Object)]
    replace: BTreeMap<&'static str, Option<Vec<Box<RawValue>>>>,
}

impl From<Passage> for HookAnswer {
    fn from(passage: Passage) -> Self {
        match passage {
            Passage::Free => Self::default(),
            Passage::Blocked(reason) => Self { blocked: Some(reason), ..Self::default() },
            Passage::Trimmed { kept, dropped } => {
                let mut replace: BTreeMap<_, Option<Vec<_>>> = dropped.iter().map(|it| (it.field, None)).collect();
                for declaration in kept {
                    if let Some(entries) = replace.get_mut(declaration.field) {
                        entries.get_or_insert_default().push(declaration.json);
                    }
                }
                Self { blocked: None, replace }
            }
        }
    }
}

enum Stage {
    NothingToJudge,
    Request(Name, Offered),
    Answer(Name, Called),
}

/// Decide for llmgov's hook in a LiteLLM proxy
///
/// A request is judged as a send. The tool calls of an answer pass or fail as one.
#[utoipa::path(
    tag = "Integrations", security(("token" = ["runtime"])), request_body = HookedCall,
    responses((status = 200, description = "What the hook is to do.", body = HookAnswer)),
)]
#[post("/v1/integrations/litellm/hook")]
pub async fn judge_litellm_call(auth: Auth<Runtime>, service: Data<Service>, body: Body<Bulk>) -> Result {
    let read = |text: &str| {
        let call: HookedCall = read_object(without_python_floats(text).as_bytes())?;
        Ok((call.stage(), call.user, call.call_id))
    };
    let (stage, user, call_id) = body.parse_text(read).await?;
    let judged = judge(&service, &auth, stage, user.as_deref(), call_id.as_deref()).await;
    ok(&HookAnswer::from(judged.or_else(as_block)?))
}

async fn judge(
    service: &Service,
    caller: &Arc<Caller>,
    stage: std::result::Result<Stage, Fault>,
    user: Option<&str>,
    call_id: Option<&str>,
) -> service::Result<Passage> {
    let party = Party::new(service, caller, user, call_id)?;
    match stage? {
        Stage::NothingToJudge => Ok(Passage::Free),
        Stage::Request(configuration, offered) => party.judge_request(configuration, offered).await,
        Stage::Answer(configuration, called) => party.judge_answer(&[configuration], called).await,
    }
}

impl HookedCall {
    fn stage(&self) -> std::result::Result<Stage, Fault> {
        let kind = &*self.call_type;
        let (is_chat, is_plain) =
            (CHATS.contains(&kind), PLAIN_CALLS.contains(&kind.strip_prefix('a').unwrap_or(kind)));
        let configuration = || Party::configuration(self.request.model().as_deref());
        match &self.answer {
            _ if UPKEEP.contains(&kind) => Ok(Stage::NothingToJudge),
            None if !is_chat && !is_plain => {
                Err(Fault::at_field("callType", format!("`{kind}` cannot be judged; use chat, responses or messages.")))
            }
            None => Ok(Stage::Request(configuration()?, self.request.offered(is_chat)?)),
            Some(_) if is_plain => Ok(Stage::NothingToJudge),
            Some(pieces) => match read_answer(pieces)? {
                (calls, _) if calls.is_empty() => Ok(Stage::NothingToJudge),
                (calls, parts) => {
                    Ok(Stage::Answer(configuration()?, Called { calls, messages: self.request.transcript(&parts)? }))
                }
            },
        }
    }
}
