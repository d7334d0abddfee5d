//! Reads the routing signals into the snapshot.

use std::{sync::Arc, time::Instant};

use crate::{
    base::values::Name,
    policy::{Policy, catalogue::Catalogue, routing::Signals},
    service::{Result, Service},
    store::{Connection, db::revisions::Subject, telemetry::signals},
};

#[derive(Default)]
pub(crate) struct Readings {
    /// The revisions of the evaluations and the catalogue that quality was read at.
    quality_at: Option<(i64, i64)>,
    /// Very many evaluation sets are slow to read, and must not keep the database busy.
    quality_rests_until: Option<Instant>,
}

fn model_ids(catalogue: &Catalogue) -> Vec<&Name> {
    catalogue.models.values().map(|model| &model.model_id).collect()
}

/// The signals of the providers and models of any catalogue, such as a proposed one.
pub(crate) async fn signals_of(connection: &mut Connection, catalogue: &Catalogue) -> Result<Signals> {
    let health =
        signals::health(connection, catalogue.providers.keys().collect(), crate::store::db::record::now()).await?;
    Ok(Signals { health, quality: signals::quality(connection, model_ids(catalogue)).await? })
}

fn has_same_models(one: &Catalogue, other: &Catalogue) -> bool {
    one.providers.ptr_eq(&other.providers) && one.models.ptr_eq(&other.models)
}

/// A catalogue on its way into the snapshot. A new model must not be routed without its signals, even for a moment.
pub(crate) struct Successor {
    pub catalogue: Arc<Catalogue>,
    signals: Option<Arc<Signals>>,
}

impl Successor {
    pub async fn of(connection: &mut Connection, known: &Catalogue, catalogue: Arc<Catalogue>) -> Result<Self> {
        let signals = match has_same_models(known, &catalogue) {
            true => None,
            false => Some(Arc::new(signals_of(connection, &catalogue).await?)),
        };
        Ok(Self { catalogue, signals })
    }

    pub fn enter(&self, policy: &mut Policy) {
        policy.catalogue = self.catalogue.clone();
        if let Some(signals) = &self.signals {
            policy.signals = signals.clone();
        }
    }
}

impl Service {
    /// Brings the snapshot up to every call that has been acknowledged.
    pub(crate) async fn take_readings(&self) -> Result<()> {
        let mut last = self.readings.lock().await;
        let (policy, connection) = (self.policy(), &mut self.background.connection().await?);
        let revisions = Some((Subject::Evaluations.revision(connection).await?, policy.catalogue.revision));
        let started = Instant::now();
        let signals = if revisions != last.quality_at && last.quality_rests_until < Some(started) {
            let signals = signals_of(connection, &policy.catalogue).await?;
            *last = Readings { quality_at: revisions, quality_rests_until: Some(started + started.elapsed() * 5) };
            signals
        } else {
            let health = signals::health(
                connection,
                policy.catalogue.providers.keys().collect(),
                crate::store::db::record::now(),
            )
            .await?;
            Signals { health, quality: policy.signals.quality.clone() }
        };
        let signals = Arc::new(signals);
        self.update_policy(|current| {
            if has_same_models(&current.catalogue, &policy.catalogue) {
                current.signals = signals.clone();
            }
        });
        Ok(())
    }
}
