//! Telemetry: one row for each model call.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, Queryable};
use diesel_async::RunQueryDsl;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Connection, Result, ledger,
    log::Log,
    paging::{Period, Seek, TimeAndId, filter, seek},
    partitions::LogTable,
    record::{OccurredAt, RecordId, reported},
    rollups::{Dimension, Fact, Tallies, Tally, for_each_fact},
    schema::{call_backlog, calls},
    signals::Pulses,
    statement::{Statement, unnest},
};
use crate::policy::{
    complexity::{Complexity, Shape},
    routing::RoutingSummary,
    values::{Count, Label, Money, Name},
    vocabulary::Operation,
};

#[derive(Debug, Queryable, Serialize, ToSchema)]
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

/// In the order of the table's columns.
fn batch<'a>(rows: &[&'a Call], then: String) -> Statement<'a> {
    unnest!(rows, |call| {
        id: &call.id,
        occurred_at: call.occurred_at,
        correlation_id: call.correlation_id.as_ref(),
        operation: call.operation,
        configuration: call.configuration.as_ref(),
        provider: &call.provider,
        model: &call.model,
        actor: call.actor.as_ref(),
        success: call.success,
        error_class: call.error_class.as_ref(),
        latency_ms: call.latency_ms,
        fallback_attempts: call.fallback_attempts,
        served_provider: call.served_provider.as_ref(),
        served_model: call.served_model.as_ref(),
        cache_hit: call.cache_hit,
        input_tokens: call.input_tokens,
        output_tokens: call.output_tokens,
        cost: call.cost,
        routing: call.routing.as_ref(),
        complexity: call.complexity.as_ref(),
    }, then)
}

fn to_backlog(weight: i32, source: &str) -> String {
    format!(
        "INSERT INTO call_backlog SELECT {weight}, {}, actor, hashtextextended(id, 0) FROM {source}",
        CallFact::FROM_ROW
    )
}

/// With telemetry off, budgets still count the calls; nothing else does.
pub async fn charge_only(connection: &mut Connection, rows: &[&Call]) -> Result<()> {
    batch(rows, to_backlog(0, "batch")).execute(connection).await?;
    Ok(())
}

impl Log for Call {
    type Fact = CallFact;
    type Filter = CallQuery;

    fn insertion<'a>(rows: &[&'a Self]) -> Statement<'a> {
        let then = format!(
            ", stored AS (INSERT INTO calls SELECT * FROM batch ON CONFLICT DO NOTHING RETURNING *), noted AS ({})
             SELECT occurred_at, id FROM stored",
            to_backlog(1, "stored")
        );
        batch(rows, then)
    }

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
        Ok(seek!(query, page, newest_first(calls::occurred_at, calls::id)).load(connection).await?)
    }
}

#[derive(Queryable)]
pub struct CallFact {
    weight: i32,
    occurred_at: DateTime<Utc>,
    operation: Operation,
    configuration: Option<Name>,
    provider: Name,
    model: Name,
    shape: Option<Shape>,
    success: bool,
    latency_ms: i32,
    fell_back: bool,
    cache_hit: bool,
    input_tokens: Option<i32>,
    output_tokens: Option<i32>,
    cost: Option<Money>,
}

impl Fact for CallFact {
    const TABLE: LogTable = LogTable::Calls;
    const BACKLOG: &str = "call_backlog";
    const FROM_ROW: &str = "occurred_at, operation, configuration, provider, model, complexity->>'shape', success, \
        latency_ms, fallback_attempts > 0, cache_hit, input_tokens, output_tokens, cost";
    const DIMENSIONS: &[Dimension] =
        &[Dimension::AllCalls, Dimension::Provider, Dimension::Model, Dimension::Shape, Dimension::Route];

    type Sql = diesel::dsl::SqlTypeOf<(
        call_backlog::weight,
        call_backlog::occurred_at,
        call_backlog::operation,
        call_backlog::configuration,
        call_backlog::provider,
        call_backlog::model,
        call_backlog::shape,
        call_backlog::success,
        call_backlog::latency_ms,
        call_backlog::fell_back,
        call_backlog::cache_hit,
        call_backlog::input_tokens,
        call_backlog::output_tokens,
        call_backlog::cost,
    )>;

    fn occurred_at(&self) -> DateTime<Utc> {
        self.occurred_at
    }

    fn keys(&self, dimension: Dimension) -> Option<(&str, Cow<'_, str>)> {
        let (key, subkey): (&str, &str) = match dimension {
            Dimension::AllCalls => ("", ""),
            Dimension::Provider => (&self.provider, ""),
            Dimension::Model => (&self.model, ""),
            Dimension::Shape => (self.shape.map_or("", Into::into), ""),
            Dimension::Route => (self.configuration.as_deref().unwrap_or_default(), self.operation.into()),
            _ => return None,
        };
        Some((key, subkey.into()))
    }

    fn add_to(&self, tally: &mut Tally) {
        let weight = i64::from(self.weight);
        tally.count += weight;
        tally.flagged += weight * i64::from(!self.success);
        tally.input_tokens += weight * i64::from(self.input_tokens.unwrap_or(0));
        tally.output_tokens += weight * i64::from(self.output_tokens.unwrap_or(0));
        if let Some(Money(cost)) = self.cost {
            tally.cost += Money(if weight < 0 { -cost } else { cost });
            tally.priced += weight;
        }
        tally.latency_ms += weight * i64::from(self.latency_ms);
        tally.latencies.add(self.latency_ms, weight);
    }

    async fn drain_backlog(connection: &mut Connection, tallies: &mut Tallies) -> Result<usize> {
        let mut pulses = Pulses::new();
        let facts = "SELECT weight, occurred_at, operation, configuration, provider, model, shape, success, latency_ms,
                            fell_back, cache_hit, input_tokens, output_tokens, cost FROM taken WHERE weight <> 0";
        let taken = ledger::charging_backlog(connection, facts).await?;
        let count = for_each_fact(connection, taken, |fact: Self| {
            tallies.count(&fact);
            if let Some(inputs) = pulses.at(fact.occurred_at, &fact.provider).filter(|_| !fact.cache_hit) {
                inputs.count(fact.weight.into(), fact.success, fact.fell_back, fact.latency_ms.into());
            }
        })
        .await?;
        pulses.save(connection).await?;
        Ok(count)
    }
}
