//! Governance events: what was refused, observed or sent for approval.

use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, SelectableHelper};
use diesel_async::RunQueryDsl;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    log::{Log, Resends, Written},
    partitions::LogTable,
    rollups::{Dimension, Extra, Rollup},
};
use crate::{
    base::{
        values::{ContextSource, Label, Name},
        vocabulary::{DataClass, TrustZone},
    },
    policy::{budgets::Limit, gates::EventKind},
    store::{
        Connection, Result,
        db::{
            columns::stored_as_json,
            paging::{Period, Seek, TimeAndId, filter, seek},
            record::{OccurredAt, RecordId, reported},
            schema::events,
            statement::Statement,
            unnest::row,
        },
    },
};

row! {
    /// It has no free-text field, so it can hold no content.
    #[derive(Debug, Serialize, ToSchema)]
    #[diesel(table_name = events)]
    #[serde(rename_all = "camelCase")]
    pub struct GovernanceEvent {
        pub id: RecordId,
        pub occurred_at: OccurredAt,
        pub decision: EventKind,
        pub reason: Option<Label>,
        pub configuration: Option<Name>,
        pub tool: Option<Name>,
        pub actor: Option<Name>,
        pub provider: Option<Name>,
        pub model: Option<Name>,
        pub run: Option<Name>,
        pub correlation_id: Option<Name>,
        pub data_class: Option<DataClass>,
        pub zone: Option<TrustZone>,
        pub ceiling: Option<DataClass>,
        pub source: Option<ContextSource>,
        pub guardrail: Option<Label>,
        /// True if the call went ahead.
        pub observed_only: bool,
        /// The catalogue that a live decision was made by.
        pub catalogue_revision: Option<i64>,
        /// The application that asked or reported.
        pub app: Option<Name>,
        /// The rule that blocked the call, or asked for approval.
        pub rule: Option<Name>,
        /// The budget limit that refused the call.
        #[serde(rename = "limit")]
        pub budget_limit: Option<Limit>,
    }
}

reported!(GovernanceEvent);
stored_as_json!(Limit);

filter!(EventFilter for events {
    decision: EventKind, reason: Label, configuration: Name, tool: Name, actor: Name, provider: Name, model: Name,
    run: Name, correlation_id: Name, data_class: DataClass, zone: TrustZone, ceiling: DataClass, source: ContextSource,
    guardrail: Label, observed_only: bool, rule: Name,
});

const fn by(name: &'static str, condition: &'static str, key: &'static str, subkey: &'static str) -> Dimension {
    Dimension { name, condition, key, subkey }
}

pub const BY_DECISION: Dimension = by("decision", "true", "''", "decision");
pub const BY_DENIAL: Dimension = by("denial", "decision = 'tool_denied'", "reason", "''");
pub const BY_RULE: Dimension = by("rule", "rule IS NOT NULL", "rule", "decision");
/// Tools above the ceiling, and all other events about a tool.
pub const BY_TOOL_ZONE: Dimension =
    by("toolZone", "decision = 'tool_denied' AND reason = 'trustZone'", "configuration", "tool");
pub const BY_TOOL_OTHER: Dimension = by(
    "toolOther",
    "configuration IS NOT NULL AND tool IS NOT NULL AND (decision <> 'tool_denied' OR reason IS DISTINCT FROM 'trustZone')",
    "configuration",
    "tool",
);
pub const BY_CONTEXT_ZONE: Dimension =
    by("contextZone", "decision = 'context_blocked' AND reason = 'trustZone'", "configuration", "source");

pub static EVENT_SUMS: Rollup = Rollup {
    log: LogTable::Events,
    facts: &[
        "occurred_at",
        "decision",
        "reason",
        "configuration",
        "tool",
        "provider",
        "model",
        "guardrail",
        "source",
        "rule",
        "observed_only",
        "data_class",
        "zone",
        "ceiling",
    ],
    derived_facts: &[],
    dimensions: &[BY_DECISION, BY_DENIAL, BY_RULE, BY_TOOL_ZONE, BY_TOOL_OTHER, BY_CONTEXT_ZONE],
    sums: &[("count", "1"), ("observed", "observed_only::int")],
    extra: Extra::LastSeen(&[BY_TOOL_ZONE, BY_CONTEXT_ZONE]),
    names: &["configuration", "tool", "provider", "model", "guardrail", "source", "rule"],
    flags: &["decision", "reason", "data_class", "zone", "ceiling", "observed_only"],
    also_folded: "",
};

impl Written for GovernanceEvent {
    const SUMS: &Rollup = &EVENT_SUMS;

    fn insertion<'a>(rows: &[&'a Self], resends: Resends) -> Statement<'a> {
        let batch = Self::unnest(rows.iter().copied());
        let sql = format!("WITH {} {}", resends.storing(&EVENT_SUMS, &batch), resends.duplicates(&batch));
        batch.statement(sql)
    }
}

impl Log for GovernanceEvent {
    const SUMS: &Rollup = &EVENT_SUMS;
    type Filter = EventFilter;

    async fn newest(
        connection: &mut Connection,
        filter: &EventFilter,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Vec<Self>> {
        let query = seek!(filter.query(period), page, newest_first(events::occurred_at, events::id));
        Ok(query.select(Self::as_select()).load(connection).await?)
    }
}
