//! The reports, as read from the rollups.

use chrono::{DateTime, NaiveDate, Utc};
use itertools::{Either, Itertools};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    base::values::{Money, Name},
    policy::{
        gates::EventKind,
        remedies::{Adviser, Remedy},
        retention::Category,
        routing::HealthInputs,
    },
    service::{Result, Service, offload},
    store::{
        db::paging::{Keyed, Period, Seek, Slice},
        retention::windows,
        telemetry::{
            event_counts::{self, EventTotals, Frequency},
            events::{BY_CONTEXT_ZONE, BY_DENIAL, BY_RULE, BY_TOOL_ZONE},
            signals,
            summaries::{self, CallSums, GroupBy, Summary},
        },
    },
};

/// One page of a report, and the totals over all its pages.
pub struct Report<Row, Key, Totals> {
    pub rows: Vec<Row>,
    pub next: Option<Key>,
    pub totals: Totals,
}

impl<Row: Keyed> From<Slice<Row>> for Report<Row, Row::Key, ()> {
    fn from(Slice { rows, next }: Slice<Row>) -> Self {
        Self { rows, next, totals: () }
    }
}

pub type Rank = <Frequency as Keyed>::Key;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SummaryRow {
    /// Null for the calls that have no configuration, or no measured shape.
    key: Option<String>,
    #[serde(flatten)]
    sums: CallTotals,
    latency_ms: Latency,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallTotals {
    calls: i64,
    failures: i64,
    input_tokens: i64,
    output_tokens: i64,
    /// The sum of the known costs; null if none is known.
    cost: Option<Money>,
    unpriced_calls: i64,
    cache_read_tokens: i64,
    cache_write_tokens: i64,
    reasoning_tokens: i64,
}

impl From<CallSums> for CallTotals {
    fn from(sums: CallSums) -> Self {
        Self {
            calls: sums.count,
            failures: sums.failures,
            input_tokens: sums.input_tokens,
            output_tokens: sums.output_tokens,
            cost: (sums.priced > 0).then_some(sums.cost),
            unpriced_calls: sums.count - sums.priced,
            cache_read_tokens: sums.cache_read_tokens,
            cache_write_tokens: sums.cache_write_tokens,
            reasoning_tokens: sums.reasoning_tokens,
        }
    }
}

/// The mean is exact, and the percentiles are within 5%.
#[derive(Serialize, ToSchema)]
pub struct Latency {
    mean: f64,
    p50: f64,
    p95: f64,
    p99: f64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderHealth {
    provider: Name,
    /// Null without calls in the last 15 minutes.
    health: Option<f64>,
    /// Cache hits are left out.
    calls: i64,
    /// Successes that needed no fallback.
    own_successes: i64,
    /// Of the calls that needed no fallback.
    mean_latency_ms: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct DenialRow {
    reason: Option<String>,
    enforced: i64,
    observed: i64,
}

#[derive(Serialize, ToSchema)]
pub struct BlockRow {
    day: NaiveDate,
    decision: EventKind,
    enforced: i64,
    observed: i64,
}

#[derive(Serialize, ToSchema)]
pub struct RuleRow {
    rule: String,
    /// `tool_denied` for a block, or `approval_required`.
    decision: String,
    enforced: i64,
    observed: i64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    configuration: Option<String>,
    /// Set in `items`.
    tool: Option<String>,
    /// Set in `contexts`.
    source: Option<String>,
    /// What `enforce` would have removed.
    observed: i64,
    /// What it did remove.
    enforced: i64,
    last_seen_at: Option<DateTime<Utc>>,
    /// Whether the catalogue in force would give the same finding.
    still_exceeds: bool,
    remedies: Vec<Remedy>,
    /// It is about input context, not about a tool.
    #[serde(skip)]
    pub is_context: bool,
}

fn present(key: String) -> Option<String> {
    Some(key).filter(|key| !key.is_empty())
}

impl Keyed for ProviderHealth {
    type Key = Name;

    fn key(&self) -> Name {
        self.provider.clone()
    }
}

impl Service {
    pub async fn summary(
        &self,
        group_by: GroupBy,
        period: Period,
        page: &Seek<String>,
    ) -> Result<Report<SummaryRow, String, CallTotals>> {
        let (Slice { rows, next }, totals) = summaries::page(&self.reports, group_by, period, page).await?;
        let row = |Summary { key, sums, latencies }| {
            let [p50, p95, p99] = [50, 95, 99].map(|percent| latencies.percentile(percent).unwrap_or_default());
            let latency_ms = Latency { mean: sums.latency_ms as f64 / sums.count as f64, p50, p95, p99 };
            SummaryRow { key: present(key), sums: sums.into(), latency_ms }
        };
        Ok(Report { rows: rows.into_iter().map(row).collect(), next, totals: totals.into() })
    }

    /// The figures that routing uses, for the catalogue's providers and any others with calls.
    pub async fn provider_health(&self, page: &Seek<Name>) -> Result<Slice<ProviderHealth>> {
        // So that routing has whatever this shows.
        self.take_readings().await?;
        let measured = signals::health_page(&mut *self.reports.connection().await?, page).await?;
        let policy = self.policy();
        let listed = policy.catalogue.providers.keys().filter(|&id| Some(id) > page.after.as_ref());
        let rows =
            measured.into_iter().merge_join_by(listed, |(measured, _), listed| measured.cmp(listed)).map(|pair| {
                let (provider, inputs) =
                    pair.map_right(|id| (id.clone(), HealthInputs::default())).reduce(|measured, _| measured);
                ProviderHealth {
                    provider,
                    health: inputs.health(),
                    calls: inputs.calls,
                    own_successes: inputs.own_successes,
                    mean_latency_ms: inputs.mean_latency_ms(),
                }
            });
        Ok(Slice::of(rows, page.limit))
    }

    pub async fn denials(&self, period: Period, page: &Seek<Rank>) -> Result<Report<DenialRow, Rank, EventTotals>> {
        let (Slice { rows, next }, totals) = event_counts::ranked(&self.reports, &[BY_DENIAL], period, page).await?;
        let row = |Frequency { key, enforced, observed, .. }| DenialRow { reason: present(key), enforced, observed };
        Ok(Report { rows: rows.into_iter().map(row).collect(), next, totals })
    }

    pub async fn rule_hits(&self, period: Period, page: &Seek<Rank>) -> Result<Report<RuleRow, Rank, EventTotals>> {
        let (Slice { rows, next }, totals) = event_counts::ranked(&self.reports, &[BY_RULE], period, page).await?;
        let row = |Frequency { key, subkey, enforced, observed, .. }| RuleRow {
            rule: key,
            decision: subkey,
            enforced,
            observed,
        };
        Ok(Report { rows: rows.into_iter().map(row).collect(), next, totals })
    }

    pub async fn blocks(&self, period: Period) -> Result<Vec<BlockRow>> {
        let row = |Frequency { key, subkey, enforced, observed, .. }| {
            Some(BlockRow { day: key.parse().ok()?, decision: subkey.parse().ok()?, enforced, observed })
        };
        Ok(event_counts::by_day(&self.reports, period).await?.into_iter().filter_map(row).collect())
    }

    /// Tools and input context above the ceiling, in one ranking. A page has the tools first.
    pub async fn enforcement_impact(
        &self,
        period: Period,
        page: &Seek<Rank>,
    ) -> Result<Report<Impact, Rank, EventTotals>> {
        let (Slice { rows, next }, totals) =
            event_counts::ranked(&self.reports, &[BY_TOOL_ZONE, BY_CONTEXT_ZONE], period, page).await?;
        let policy = self.policy();
        let advise = move || {
            let adviser = Adviser::new(&policy);
            let impact = |Frequency { dimension, key, subkey, enforced, observed, last_at }| {
                let is_context = dimension == BY_CONTEXT_ZONE.name;
                let (remedies, subject) = match is_context {
                    false => (adviser.for_tool(&key, &subkey), Either::Left(subkey)),
                    true => (
                        subkey.parse().ok().and_then(|source| adviser.for_context(&key, &source)),
                        Either::Right(subkey),
                    ),
                };
                Impact {
                    configuration: present(key),
                    tool: subject.clone().left().and_then(present),
                    source: subject.right().and_then(present),
                    observed,
                    enforced,
                    last_seen_at: last_at,
                    still_exceeds: remedies.is_some(),
                    remedies: remedies.unwrap_or_default(),
                    is_context,
                }
            };
            rows.into_iter().map(impact).sorted_by_key(|impact| impact.is_context).collect()
        };
        Ok(Report { rows: offload(advise).await, next, totals })
    }

    /// False if a purge has cut into the period.
    pub async fn has_all_events_of(&self, period: Period) -> Result<bool> {
        let memories = windows::load(&mut *self.database.connection().await?).await?;
        Ok(memories.of(Category::Governance).and_then(|memory| memory.purged_through) <= period.since)
    }
}
