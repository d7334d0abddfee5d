//! The reports, as read from the rollups.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, SecondsFormat, Utc};
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Result, Service, offload};
use crate::{
    policy::{
        gates::EventKind,
        remedies::{Adviser, Remedy},
        retention::Category,
        values::{Money, Name},
        vocabulary::vocabulary,
    },
    store::{
        calls::CallFact,
        events::EventFact,
        paging::Period,
        rollups::{Dimension, Fact, Grouping, Span, Tally, Totals, report},
        windows,
    },
};

vocabulary! {
    /// Days and hours are in UTC. Provider and model are the requested ones.
    GroupBy { Day, Hour, Provider, Model, Configuration, Shape }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SummaryRow {
    /// Null for the calls that have no configuration, or no measured shape.
    key: Option<String>,
    calls: i64,
    failures: i64,
    input_tokens: i64,
    output_tokens: i64,
    /// The sum of the known costs; null if none is known.
    cost: Option<Money>,
    unpriced_calls: i64,
    latency_ms: Latency,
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
#[serde(rename_all = "camelCase")]
pub struct EnforcementImpact {
    /// Tools above the ceiling, the most frequent first.
    pub items: Vec<Impact>,
    /// Input context above the ceiling, the most frequent first.
    pub contexts: Vec<Impact>,
    /// False if a purge has cut into the period.
    evidence_complete: bool,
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
}

fn present(key: String) -> Option<String> {
    Some(key).filter(|key| !key.is_empty())
}

impl Service {
    async fn totals<F: Fact>(&self, dimension: Dimension, per: Option<Span>, period: Period) -> Result<Totals> {
        Ok(report::<F>(&mut *self.database.connection().await?, Grouping { dimension, per }, period).await?)
    }

    pub async fn summary(&self, group_by: GroupBy, period: Period) -> Result<Vec<SummaryRow>> {
        let (dimension, per) = match group_by {
            GroupBy::Day => (Dimension::AllCalls, Some(Span::Day)),
            GroupBy::Hour => (Dimension::AllCalls, Some(Span::Hour)),
            GroupBy::Provider => (Dimension::Provider, None),
            GroupBy::Model => (Dimension::Model, None),
            GroupBy::Configuration => (Dimension::Route, None),
            GroupBy::Shape => (Dimension::Shape, None),
        };
        let mut groups = BTreeMap::<_, Tally>::new();
        for ((start, key, _), tally) in self.totals::<CallFact>(dimension, per, period).await? {
            let key = match (start, group_by) {
                (Some(day), GroupBy::Day) => day.date_naive().to_string(),
                (Some(hour), _) => hour.to_rfc3339_opts(SecondsFormat::Secs, true),
                (None, _) => key,
            };
            groups.entry(key).or_default().merge(&tally);
        }
        let row = |(key, tally): (String, Tally)| {
            let [p50, p95, p99] = [50, 95, 99].map(|percent| tally.latencies.percentile(percent).unwrap_or_default());
            SummaryRow {
                key: present(key),
                calls: tally.count,
                failures: tally.flagged,
                input_tokens: tally.input_tokens,
                output_tokens: tally.output_tokens,
                cost: (tally.priced > 0).then_some(tally.cost),
                unpriced_calls: tally.count - tally.priced,
                latency_ms: Latency { mean: tally.latency_ms as f64 / tally.count as f64, p50, p95, p99 },
            }
        };
        Ok(groups.into_iter().map(row).collect())
    }

    /// The very figures that routing uses, for the catalogue's providers and any others with calls.
    pub async fn provider_health(&self) -> Result<Vec<ProviderHealth>> {
        self.catch_up_readings().await?;
        let policy = self.policy();
        let providers = policy.catalogue.providers.keys().chain(policy.signals.health.keys()).sorted().dedup();
        let row = |provider: &Name| {
            let inputs = policy.signals.health.get(provider).copied().unwrap_or_default();
            ProviderHealth {
                provider: provider.clone(),
                health: inputs.health(),
                calls: inputs.calls,
                own_successes: inputs.own_successes,
                mean_latency_ms: inputs.mean_latency_ms(),
            }
        };
        Ok(providers.map(row).collect())
    }

    pub async fn denials(&self, period: Period) -> Result<Vec<DenialRow>> {
        let totals = self.totals::<EventFact>(Dimension::Denial, None, period).await?;
        let row = |((_, reason, _), tally): (_, Tally)| DenialRow {
            reason: present(reason),
            enforced: tally.unflagged(),
            observed: tally.flagged,
        };
        Ok(most_frequent_first(totals).map(row).collect())
    }

    pub async fn blocks(&self, period: Period) -> Result<Vec<BlockRow>> {
        let totals = self.totals::<EventFact>(Dimension::Decision, Some(Span::Day), period).await?;
        let rows = totals.into_iter().filter_map(|((day, decision, _), tally)| {
            Some(BlockRow {
                day: day?.date_naive(),
                decision: decision.parse().ok()?,
                enforced: tally.unflagged(),
                observed: tally.flagged,
            })
        });
        Ok(rows.collect())
    }

    pub async fn enforcement_impact(&self, period: Period) -> Result<EnforcementImpact> {
        let tools = self.totals::<EventFact>(Dimension::ToolZone, None, period).await?;
        let contexts = self.totals::<EventFact>(Dimension::ContextZone, None, period).await?;
        let memories = windows::load(&mut *self.database.connection().await?).await?;
        let purged_through = memories.0.get(&Category::Governance).and_then(|memory| memory.purged_through);
        let policy = self.policy();
        Ok(offload(move || {
            let adviser = Adviser::new(&policy);
            let impact = |configuration, tally: Tally, remedies: Option<Vec<Remedy>>| Impact {
                configuration: present(configuration),
                tool: None,
                source: None,
                observed: tally.flagged,
                enforced: tally.unflagged(),
                last_seen_at: tally.last_at,
                still_exceeds: remedies.is_some(),
                remedies: remedies.unwrap_or_default(),
            };
            let items = most_frequent_first(tools).map(|((_, configuration, tool), tally)| {
                let remedies = adviser.for_tool(&configuration, &tool);
                Impact { tool: present(tool), ..impact(configuration, tally, remedies) }
            });
            let contexts = most_frequent_first(contexts).map(|((_, configuration, source), tally)| {
                let remedies = source.parse().ok().and_then(|source| adviser.for_context(&configuration, &source));
                Impact { source: present(source), ..impact(configuration, tally, remedies) }
            });
            EnforcementImpact {
                items: items.collect(),
                contexts: contexts.collect(),
                evidence_complete: purged_through <= period.since,
            }
        })
        .await)
    }
}

fn most_frequent_first(totals: Totals) -> impl Iterator<Item = <Totals as IntoIterator>::Item> {
    totals.into_iter().sorted_by_key(|(_, tally)| std::cmp::Reverse(tally.count))
}
