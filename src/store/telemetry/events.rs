//! Stores governance events, and declares what their rollups count.

use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, SelectableHelper};
use diesel_async::RunQueryDsl;

use super::{
    log::{Log, LogInsert, OnDuplicate},
    partitions::LogTable,
    rollups::{Dimension, ExtraColumns, Rollup},
};
use crate::{
    domain::{
        paging::{Period, Seek, TimeAndId},
        telemetry::events::{EventFilter, GovernanceEvent},
    },
    policy::budgets::Limit,
    store::{
        Connection, Result,
        db::{
            columns::stored_as_json,
            paging::seek,
            rows::{BatchRow, filter, row},
            schema::events,
            sql::{Sql, sql},
            statement::Statement,
        },
    },
};

row!(batch GovernanceEvent in events {
    id, occurred_at, decision, reason, configuration, tool, actor, provider, model, run, correlation_id, data_class,
    zone, ceiling, source, guardrail, observed_only, catalogue_revision, app, rule, budget_limit,
});

filter!(EventFilter for events {
    decision, reason, configuration, tool, actor, provider, model, run, correlation_id, data_class, zone, ceiling,
    source, guardrail, observed_only, rule,
});

stored_as_json!(Limit);

const fn by(name: &'static str, condition: &'static str, key: &'static str, subkey: &'static str) -> Dimension {
    Dimension { name, condition, key, subkey }
}

pub const BY_DECISION: Dimension = by("decision", "true", "''", "decision");
pub const BY_DENIAL: Dimension = by("denial", "decision = 'tool_denied'", "reason", "''");
pub const BY_RULE: Dimension = by("rule", "rule IS NOT NULL", "rule", "decision");
/// Counts the tools that were denied because their data class is above the trust zone's ceiling.
pub const BY_TOOL_ZONE: Dimension =
    by("toolZone", "decision = 'tool_denied' AND reason = 'trustZone'", "configuration", "tool");
/// Counts the events about a tool that [`BY_TOOL_ZONE`] does not.
pub const BY_TOOL_OTHER: Dimension = by(
    "toolOther",
    "configuration IS NOT NULL AND tool IS NOT NULL AND (decision <> 'tool_denied' OR reason IS DISTINCT FROM 'trustZone')",
    "configuration",
    "tool",
);
pub const BY_CONTEXT_ZONE: Dimension =
    by("contextZone", "decision = 'context_blocked' AND reason = 'trustZone'", "configuration", "source");

pub static EVENT_ROLLUP: Rollup = Rollup {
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
    extra: ExtraColumns::LastSeen(&[BY_TOOL_ZONE, BY_CONTEXT_ZONE]),
    indexed_filters: &["configuration", "tool", "provider", "model", "guardrail", "source", "rule"],
    unindexed_filters: &["decision", "reason", "data_class", "zone", "ceiling", "observed_only"],
    extra_ctes: |_| Sql::default(),
};

impl LogInsert for GovernanceEvent {
    const ROLLUP: &Rollup = &EVENT_ROLLUP;

    fn insertion<'a>(rows: &[&'a Self], on_duplicate: OnDuplicate) -> Statement<'a> {
        let batch = Self::unnest(rows.iter().copied());
        let sql = sql!(
            "WITH {insert} {duplicates}",
            insert = on_duplicate.insert_ctes(&EVENT_ROLLUP, &batch),
            duplicates = on_duplicate.select_duplicates(&batch)
        );
        batch.statement(sql)
    }
}

impl Log for GovernanceEvent {
    const ROLLUP: &Rollup = &EVENT_ROLLUP;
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
