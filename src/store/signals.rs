//! The measurements that routing weighs.

use chrono::{DateTime, SubsecRound, Utc};
use diesel::sql_types::{BigInt, Double, Text};
use diesel_async::RunQueryDsl;
use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Connection, Result,
    statement::{statement, unnest},
};
use crate::policy::{
    routing::{HEALTH_WINDOW, HealthInputs},
    values::Name,
};

/// Changes to the inputs of provider health, by second.
pub(super) struct Pulses {
    since: DateTime<Utc>,
    changes: HashMap<(DateTime<Utc>, Name), HealthInputs>,
}

impl Pulses {
    pub fn new() -> Self {
        Self { since: window_start(), changes: HashMap::default() }
    }

    /// `None` for a call too old to count.
    pub fn at(&mut self, time: DateTime<Utc>, provider: &Name) -> Option<&mut HealthInputs> {
        (time >= self.since).then(|| self.changes.entry((time.trunc_subsecs(0), provider.clone())).or_default())
    }

    pub async fn save(self, connection: &mut Connection) -> Result<()> {
        let changes = self.changes.iter().filter(|(_, inputs)| **inputs != HealthInputs::default()).collect_vec();
        let add = unnest!(
            changes,
            |((second, provider), inputs)| {
                second: *second,
                provider: provider,
                calls: inputs.calls,
                own_successes: inputs.own_successes,
                timed_calls: inputs.timed_calls,
                latency_ms: inputs.latency_ms,
            },
            "INSERT INTO provider_pulses AS p SELECT * FROM batch ON CONFLICT (second, provider) DO UPDATE SET
                 calls = p.calls + excluded.calls, own_successes = p.own_successes + excluded.own_successes,
                 timed_calls = p.timed_calls + excluded.timed_calls, latency_ms = p.latency_ms + excluded.latency_ms"
        );
        add.execute(connection).await?;
        Ok(())
    }
}

fn window_start() -> DateTime<Utc> {
    (Utc::now() - HEALTH_WINDOW).trunc_subsecs(0)
}

pub async fn trim_pulses(connection: &mut Connection) -> Result<()> {
    statement("DELETE FROM provider_pulses WHERE second < $1").bind(window_start()).execute(connection).await?;
    Ok(())
}

pub async fn health(connection: &mut Connection) -> Result<HashMap<Name, HealthInputs>> {
    let sums = statement(
        "SELECT provider, sum(calls)::bigint, sum(own_successes)::bigint, sum(timed_calls)::bigint, sum(latency_ms)::bigint
         FROM provider_pulses WHERE second >= $1 GROUP BY provider HAVING sum(calls) > 0",
    );
    let rows: Vec<(Name, i64, i64, i64, i64)> =
        sums.bind(window_start()).rows::<(Text, BigInt, BigInt, BigInt, BigInt)>().load(connection).await?;
    let inputs = |(provider, calls, own_successes, timed_calls, latency_ms)| {
        (provider, HealthInputs { calls, own_successes, timed_calls, latency_ms })
    };
    Ok(rows.into_iter().map(inputs).collect())
}

/// The mean over evaluation sets of each set's latest deterministic score, by `modelId`.
pub async fn quality(connection: &mut Connection) -> Result<HashMap<Name, f64>> {
    // Hops through the index from one model and set to the next, so older scores are never read.
    let scores = "SELECT model_id, set_name, mean_score FROM evaluations WHERE grader = 'deterministic'";
    let first = "ORDER BY model_id, set_name, occurred_at DESC, seq DESC LIMIT 1";
    let means = statement(format!(
        "WITH RECURSIVE latest AS (
             ({scores} {first})
             UNION ALL
             SELECT next.* FROM latest, LATERAL ({scores} AND (model_id, set_name) > (latest.model_id, latest.set_name) {first}) next
         )
         SELECT model_id, avg(mean_score::numeric)::float8 FROM latest GROUP BY model_id"
    ));
    Ok(means.rows::<(Text, Double)>().load::<(Name, f64)>(connection).await?.into_iter().collect())
}
