//! Takes in the governance events that runtimes report.

use serde::Deserialize;
use utoipa::ToSchema;
use validator::Validate;

use super::state::Telemetry;
use crate::{
    base::{
        input::or_default,
        values::{ContextSource, Label, Name},
        vocabulary::{DataClass, TrustZone},
    },
    domain::{
        record::{OccurredAt, RecordId, reported},
        telemetry::events::GovernanceEvent,
    },
    policy::gates::EventKind,
    service::{
        Caller, Result,
        batch::{Batch, Ingested},
    },
};

/// Something that a runtime blocked or observed itself. It has no free-text field, so it cannot carry content.
#[derive(Debug, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(examples(json!({"decision": "response_blocked", "configuration": "support-chat", "guardrail": "pii-scan"})))]
pub struct EventReport {
    #[serde(default)]
    id: RecordId,
    #[serde(default)]
    occurred_at: OccurredAt,
    decision: EventKind,
    reason: Option<Label>,
    configuration: Option<Name>,
    tool: Option<Name>,
    actor: Option<Name>,
    provider: Option<Name>,
    model: Option<Name>,
    run: Option<Name>,
    correlation_id: Option<Name>,
    data_class: Option<DataClass>,
    zone: Option<TrustZone>,
    ceiling: Option<DataClass>,
    source: Option<ContextSource>,
    guardrail: Option<Label>,
    /// True if the call went ahead.
    #[serde(default, deserialize_with = "or_default")]
    observed_only: bool,
}

reported!(EventReport);

impl EventReport {
    fn into_event(self, app: &Name) -> GovernanceEvent {
        GovernanceEvent {
            id: self.id,
            occurred_at: self.occurred_at,
            decision: self.decision,
            reason: self.reason,
            configuration: self.configuration,
            tool: self.tool,
            actor: self.actor,
            provider: self.provider,
            model: self.model,
            run: self.run,
            correlation_id: self.correlation_id,
            data_class: self.data_class,
            zone: self.zone,
            ceiling: self.ceiling,
            source: self.source,
            guardrail: self.guardrail,
            observed_only: self.observed_only,
            catalogue_revision: None,
            app: Some(app.clone()),
            rule: None,
            budget_limit: None,
        }
    }
}

impl Telemetry {
    pub async fn report_events(&self, caller: &Caller, mut batch: Batch<EventReport>) -> Result<Ingested> {
        batch.bind(|report| caller.bind(&mut report.configuration, &mut report.actor))?;
        let (reports, answer) = batch.into_parts();
        let events = reports.into_iter().map(|report| report.into_event(&caller.app)).collect();
        Ok(answer.with_accepted(self.events.write(events).await?))
    }
}
