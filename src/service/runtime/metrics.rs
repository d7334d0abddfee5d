//! Prometheus metrics. Every label comes from a closed set or the catalogue, never from a request.

use std::{sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    encoding::{EncodeLabelSet, text::encode},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    policy::gates::Verdict,
    service::{Result, Service, decisions::Mode},
    store::{approvals, notifications},
};

type Labels<const N: usize> = [(&'static str, &'static str); N];
type Seconds = Gauge<f64, AtomicU64>;

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    operation: &'static str,
    status: u16,
}

pub struct Metrics {
    registry: Registry,
    requests: Family<RequestLabels, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    verdicts: Family<Labels<3>, Counter>,
    skipped_spans: Family<Labels<1>, Counter>,
    queued_rows: Family<Labels<1>, Gauge>,
    snapshot_age: Seconds,
    catalogue_revision: Gauge,
    settings_warnings: Gauge,
    last_success: Family<Labels<1>, Gauge>,
    overdue: Family<Labels<1>, Gauge>,
    pending_approvals: Gauge,
    undelivered: Gauge,
    provider_health: Family<[(&'static str, String); 1], Gauge<f64, AtomicU64>>,
    provider_down: Family<[(&'static str, String); 1], Gauge>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("llmgov");
        let to = &mut registry;
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.000_25, 4.0, 9));
        Self {
            requests: add(to, "requests", "Requests by operation and status", Family::default()),
            durations: add(
                to,
                "request_duration_seconds",
                "Time until the answer starts",
                Family::new_with_constructor(histogram),
            ),
            verdicts: add(to, "verdicts", "Simulations and live decisions by verdict", Family::default()),
            skipped_spans: add(to, "spans_skipped", "Spans that became no call, by reason", Family::default()),
            queued_rows: add(to, "queue_depth", "Rows that wait for their commit", Family::default()),
            snapshot_age: add(
                to,
                "snapshot_age_seconds",
                "Time since the database was last heard from",
                Gauge::default(),
            ),
            catalogue_revision: add(to, "catalogue_revision", "The revision in force", Gauge::default()),
            settings_warnings: add(to, "settings_warnings", "Warnings about the settings", Gauge::default()),
            last_success: add(
                to,
                "job_last_success_timestamp_seconds",
                "When a job last succeeded; 0 if never",
                Family::default(),
            ),
            overdue: add(to, "job_overdue", "1 while a job is overdue", Family::default()),
            pending_approvals: add(to, "approvals_pending", "Approvals that wait for a person", Gauge::default()),
            undelivered: add(to, "notifications_undelivered", "Notifications still to be delivered", Gauge::default()),
            provider_health: add(
                to,
                "provider_health",
                "From 0 to 1, for providers with recent calls",
                Family::default(),
            ),
            provider_down: add(to, "provider_down", "1 while a provider is marked as down", Family::default()),
            registry,
        }
    }

    pub fn count_request(&self, operation: &'static str, status: u16, took: Duration) {
        self.requests.get_or_create(&RequestLabels { operation, status }).inc();
        self.durations.get_or_create(&[("operation", operation)]).observe(took.as_secs_f64());
    }

    pub fn count_skipped_spans(&self, reason: &'static str, spans: usize) {
        self.skipped_spans.get_or_create(&[("reason", reason)]).inc_by(spans as u64);
    }

    pub(crate) fn count_verdict(&self, question: &'static str, mode: Mode, verdict: Verdict) {
        self.verdicts
            .get_or_create(&[("question", question), ("mode", mode.into()), ("verdict", verdict.into())])
            .inc();
    }
}

impl Service {
    async fn read_stored_metrics(&self) -> Result<()> {
        let metrics = &self.metrics;
        for job in self.jobs().await? {
            // Not `job`, which Prometheus sets itself.
            let label = [("name", job.name.into())];
            metrics.last_success.get_or_create(&label).set(job.last_success_at.map_or(0, |time| time.timestamp()));
            metrics.overdue.get_or_create(&label).set(job.overdue.into());
        }
        let connection = &mut self.database.connection().await?;
        metrics.pending_approvals.set(approvals::count_pending(connection, crate::store::db::record::now()).await?);
        metrics.undelivered.set(notifications::count_undelivered(connection).await?);
        Ok(())
    }

    /// Works without the database too; the figures that come from it then stay as last read.
    pub async fn render_metrics(&self) -> String {
        let (metrics, policy) = (&self.metrics, self.policy());
        tokio::time::timeout(Duration::from_secs(1), self.read_stored_metrics()).await.ok();
        metrics.provider_health.clear();
        metrics.provider_down.clear();
        for provider in policy.catalogue.providers.values() {
            // The encoder writes a label's value as it is.
            let label = [("provider", provider.id.replace('\\', r"\\").replace('"', r#"\""#))];
            metrics.provider_down.get_or_create(&label).set(provider.down.into());
            if let Some(health) = policy.signals.health.get(&provider.id).and_then(|inputs| inputs.health()) {
                metrics.provider_health.get_or_create(&label).set(health);
            }
        }
        metrics.queued_rows.get_or_create(&[("log", "calls")]).set(self.calls.queued_rows() as i64);
        metrics.queued_rows.get_or_create(&[("log", "events")]).set(self.events.queued_rows() as i64);
        metrics.snapshot_age.set(self.snapshot_age().as_secs_f64());
        metrics.catalogue_revision.set(policy.catalogue.revision);
        metrics.settings_warnings.set(policy.settings.warnings.len() as i64);
        let mut text = String::new();
        encode(&mut text, &metrics.registry).expect("writing to a string cannot fail");
        text
    }
}
