//! Telemetry: one row for each model call.

use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, SelectableHelper};
use diesel_async::RunQueryDsl;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    log::{Log, Resends, Written},
    partitions::LogTable,
    rollups::{BUCKET_OF_LATENCY, Dimension, Extra, Rollup},
    signals,
};
use crate::{
    base::{
        values::{Count, Label, Money, Name},
        vocabulary::Operation,
    },
    policy::{complexity::Complexity, routing::RoutingSummary},
    store::{
        Connection, Result,
        budgets::{self, Accounts},
        db::{
            paging::{Filter, Period, Seek, Term, TimeAndId, filter, seek},
            record::{OccurredAt, RecordId, Reported, reported},
            schema::calls,
            statement::Statement,
            unnest::{Unnest, row},
        },
    },
};

row! {
    #[derive(Debug, Serialize, ToSchema)]
    #[diesel(table_name = calls)]
    #[serde(rename_all = "camelCase")]
    pub struct Call {
        pub id: RecordId,
        pub occurred_at: OccurredAt,
        pub correlation_id: Option<Name>,
        pub operation: Operation,
        pub configuration: Option<Name>,
        pub provider: Name,
        pub model: Name,
        pub actor: Option<Name>,
        pub success: bool,
        pub error_class: Option<Label>,
        pub latency_ms: Count,
        pub fallback_attempts: Count,
        pub served_provider: Option<Name>,
        pub served_model: Option<Name>,
        pub cache_hit: bool,
        pub input_tokens: Option<Count>,
        pub output_tokens: Option<Count>,
        /// Null if it was neither reported nor known from the catalogue.
        pub cost: Option<Money>,
        /// Null for a call whose model was not chosen by criteria.
        pub routing: Option<RoutingSummary>,
        /// Null if it was not measured.
        pub complexity: Option<Complexity>,
        /// Part of `inputTokens`.
        pub cache_read_tokens: Option<Count>,
        /// Part of `inputTokens`.
        pub cache_write_tokens: Option<Count>,
        /// Part of `outputTokens`.
        pub reasoning_tokens: Option<Count>,
    }
}

reported!(Call);

filter!(CallFilter for calls {
    configuration: Name, provider: Name, model: Name, actor: Name, success: bool, correlation_id: Name,
});

#[derive(Clone, Default)]
pub struct CallQuery {
    pub filter: CallFilter,
    pub routed_only: bool,
}

impl Filter for CallQuery {
    fn terms(&self) -> Vec<Term> {
        self.filter.terms().into_iter().chain(self.routed_only.then(|| ("routed", true.to_string()))).collect()
    }
}

const fn by(name: &'static str, key: &'static str) -> Dimension {
    Dimension { name, condition: "true", key, subkey: "''" }
}

pub const BY_SHAPE: Dimension = by("shape", "shape");
pub const BY_PROVIDER: Dimension = by("provider", "provider");
pub const BY_MODEL: Dimension = by("model", "model");
pub const BY_ROUTE: Dimension = Dimension { subkey: "operation", ..by("route", "configuration") };

pub static CALL_SUMS: Rollup = Rollup {
    log: LogTable::Calls,
    facts: &[
        "occurred_at",
        "operation",
        "configuration",
        "provider",
        "model",
        "success",
        "latency_ms",
        "fallback_attempts",
        "cache_hit",
        "input_tokens",
        "output_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "reasoning_tokens",
        "cost",
    ],
    derived_facts: &[
        ("shape", "complexity->>'shape'"),
        ("bucket", BUCKET_OF_LATENCY),
        ("routed", "routing IS NOT NULL"),
    ],
    dimensions: &[BY_SHAPE, BY_PROVIDER, BY_MODEL, BY_ROUTE],
    sums: &[
        ("count", "1"),
        ("failures", "(NOT success)::int"),
        ("input_tokens", "input_tokens"),
        ("output_tokens", "output_tokens"),
        ("cache_read_tokens", "cache_read_tokens"),
        ("cache_write_tokens", "cache_write_tokens"),
        ("reasoning_tokens", "reasoning_tokens"),
        ("priced", "(cost IS NOT NULL)::int"),
        ("latency_ms", "latency_ms"),
        ("cost", "cost"),
    ],
    extra: Extra::Latencies,
    names: &["configuration", "provider", "model"],
    flags: &["success", "routed"],
    also_folded: signals::FOLDING_PULSES,
};

impl Log for Call {
    const SUMS: &Rollup = &CALL_SUMS;
    type Filter = CallQuery;

    async fn newest(
        connection: &mut Connection,
        wanted: &CallQuery,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Vec<Self>> {
        let mut query = wanted.filter.query(period);
        if wanted.routed_only {
            query = query.filter(calls::routing.is_not_null());
        }
        let query = seek!(query, page, newest_first(calls::occurred_at, calls::id));
        Ok(query.select(Self::as_select()).load(connection).await?)
    }
}

/// A call on its way in, with what the ledger needs to charge it.
pub struct ChargedCall {
    pub call: Call,
    /// `None` if nobody is charged.
    pub accounts: Option<Accounts>,
    /// If a send may have reserved for the call, the time after which an open reservation was made.
    pub settles_since: Option<chrono::DateTime<chrono::Utc>>,
}

impl Reported for ChargedCall {
    fn identity(&self) -> (&RecordId, &OccurredAt) {
        self.call.identity()
    }
}

fn with_charges<'a>(
    calls: Unnest<'a>,
    rows: &[&'a ChargedCall],
    is_new: Option<&'static str>,
) -> (Unnest<'a>, crate::store::db::sql::Sql) {
    let batch = calls
        .column("accounts", rows.iter().map(|row| row.accounts.as_ref()))
        .column("has_given_id", rows.iter().map(|row| row.call.id.is_given()))
        .column("settles_since", rows.iter().map(|row| row.settles_since));
    let charging = budgets::charging(&batch, is_new, rows.iter().any(|row| row.settles_since.is_some()));
    (batch, charging)
}

impl Written for ChargedCall {
    const SUMS: &Rollup = &CALL_SUMS;

    fn insertion<'a>(rows: &[&'a Self], resends: Resends) -> Statement<'a> {
        let calls = Call::unnest(rows.iter().map(|row| &row.call));
        let storing = resends.storing(&CALL_SUMS, &calls);
        let (batch, charging) = with_charges(calls, rows, resends.is_new());
        let sql = format!("WITH {storing}, {charging} {}", resends.duplicates(&batch));
        batch.statement(sql)
    }
}

/// With telemetry off, budgets still count the calls; nothing else does. The rows' keys must differ.
pub async fn charge_only(connection: &mut Connection, rows: &[&ChargedCall]) -> Result<()> {
    let (batch, charging) = with_charges(Call::unnest(rows.iter().map(|row| &row.call)), rows, Some("true"));
    batch.statement(format!("WITH {charging} SELECT 1")).execute(connection).await?;
    Ok(())
}
