//! Simulations and live decisions. They are one path; a live one also commits its events.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::{Result, Service};
use crate::{
    policy::{
        Policy,
        catalogue::Model,
        complexity::{ChatMessage, Complexity, ToolSchema, Transcript},
        gates::{Actor, EventKind, Finding, Scope, SendDecision, ToolCallDecision, Verdict},
        input::list,
        routing::RoutingSummary,
        values::{Label, Money, Name},
        vocabulary::{Operation, vocabulary},
    },
    store::{
        events::GovernanceEvent,
        record::{OccurredAt, RecordId, now},
    },
};

vocabulary! {
    Mode {
        /// Blocks no real call, so it is no evidence and writes nothing.
        Simulation,
        Live,
        /// Live, for a gateway that has authenticated the actor itself.
        Gateway,
    }
}

#[derive(Debug, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolCallQuestion {
    pub configuration: Name,
    pub tool: Name,
    /// A user of the catalogue. Without one, the call is anonymous.
    pub actor: Option<Name>,
    pub task: Option<Name>,
    /// A label for the events of a live decision.
    pub run: Option<Name>,
    /// A label for the events of a live decision.
    pub correlation_id: Option<Name>,
    pub planned_cost: Option<Money>,
}

#[derive(Debug, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SendQuestion {
    pub configuration: Name,
    pub operation: Operation,
    /// A user of the catalogue. Without one, the call is anonymous.
    pub actor: Option<Name>,
    pub task: Option<Name>,
    /// A label for the events of a live decision.
    pub run: Option<Name>,
    /// A label for the events of a live decision, and for `call`.
    pub correlation_id: Option<Name>,
    pub planned_cost: Option<Money>,
    /// The tools on offer, beside those that `toolSchemas` names.
    #[serde(default, deserialize_with = "list")]
    pub tools: Vec<Name>,
    /// Measured and dropped.
    #[serde(default)]
    #[schema(value_type = Vec<ChatMessage>, max_items = 100000)]
    pub messages: Transcript,
    /// Tool declarations in the OpenAI shape; measured and dropped.
    #[serde(default, deserialize_with = "list")]
    #[schema(value_type = Vec<Object>)]
    pub tool_schemas: Vec<ToolSchema>,
}

#[derive(Serialize, ToSchema)]
pub struct SendAnswer<'a> {
    #[serde(flatten)]
    pub decision: SendDecision<'a>,
    /// Null if the send is blocked.
    pub call: Option<CallDraft<'a>>,
}

/// A telemetry record so far. Add `success`, `latencyMs`, the token counts and any fallback that
/// served, and post it to `/v1/telemetry/calls`.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallDraft<'a> {
    id: RecordId,
    occurred_at: OccurredAt,
    correlation_id: Option<&'a Name>,
    operation: Operation,
    configuration: &'a Name,
    provider: &'a Name,
    model: &'a Name,
    actor: Option<&'a Name>,
    routing: Option<RoutingSummary>,
    complexity: Option<Complexity>,
}

impl Mode {
    fn actor<'a>(self, policy: &'a Policy, id: &'a Option<Name>) -> Actor<'a> {
        match self {
            Self::Gateway => Actor::vouched_for(&policy.catalogue, id.as_ref()),
            Self::Simulation | Self::Live => Actor::named(&policy.catalogue, id.as_ref()),
        }
    }
}

impl Service {
    pub async fn decide_tool_call<'a>(
        &self,
        policy: &'a Policy,
        question: &'a ToolCallQuestion,
        mode: Mode,
    ) -> Result<ToolCallDecision<'a>> {
        let scope =
            Scope::find(policy, &question.configuration, question.task.as_ref(), mode.actor(policy, &question.actor))?;
        let decision = scope.decide_tool_call(&question.tool, question.planned_cost, now());
        if mode != Mode::Simulation {
            self.record(&scope, decision.findings(&scope, &question.tool), &question.run, &question.correlation_id)
                .await?;
        }
        self.metrics.count_verdict("toolCall", mode, decision.verdict);
        Ok(decision)
    }

    pub async fn decide_send<'a>(
        &self,
        policy: &'a Policy,
        question: &'a SendQuestion,
        mode: Mode,
    ) -> Result<SendAnswer<'a>> {
        let scope =
            Scope::find(policy, &question.configuration, question.task.as_ref(), mode.actor(policy, &question.actor))?;
        let offered = question.tools.iter().chain(question.tool_schemas.iter().map(|schema| &schema.name));
        let decision = scope.decide_send(question.operation, offered, question.planned_cost, now());
        if mode != Mode::Simulation {
            self.record(&scope, decision.findings(&scope), &question.run, &question.correlation_id).await?;
        }
        self.metrics.count_verdict("send", mode, decision.verdict);

        let removed = decision.removed_tools();
        let draft = |model: &'a Model| CallDraft {
            id: RecordId::default(),
            occurred_at: OccurredAt::default(),
            correlation_id: question.correlation_id.as_ref(),
            operation: question.operation,
            configuration: &question.configuration,
            provider: &model.provider,
            model: &model.model_id,
            actor: question.actor.as_ref(),
            routing: policy.routing_summary(scope.configuration, decision.demand),
            complexity: Complexity::measure(
                &question.messages,
                question.tool_schemas.iter().filter(|schema| !removed.contains(&schema.name)),
                model.window(),
            ),
        };
        let call = decision.gates.routing.selected.filter(|_| decision.verdict != Verdict::Blocked).map(draft);
        Ok(SendAnswer { decision, call })
    }

    async fn record(
        &self,
        scope: &Scope<'_>,
        findings: Vec<Finding<'_>>,
        run: &Option<Name>,
        correlation_id: &Option<Name>,
    ) -> Result<()> {
        let event = |finding: Finding| {
            let zone =
                matches!(finding.kind, EventKind::ToolDenied | EventKind::ContextBlocked).then_some(scope.reach.zone);
            GovernanceEvent {
                id: RecordId::default(),
                occurred_at: OccurredAt::default(),
                decision: finding.kind,
                reason: finding.reason.map(Label::of),
                configuration: Some(scope.configuration.id.clone()),
                tool: finding.tool.cloned(),
                actor: scope.actor.id().cloned(),
                provider: None,
                model: None,
                run: run.clone(),
                correlation_id: correlation_id.clone(),
                data_class: finding.data_class,
                zone,
                ceiling: zone.map(|zone| zone.ceiling()),
                source: finding.source.cloned(),
                guardrail: None,
                observed_only: finding.observed_only,
            }
        };
        self.events.write(findings.into_iter().map(event).collect()).await.map(drop)
    }
}
