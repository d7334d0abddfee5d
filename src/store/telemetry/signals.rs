//! The measurements that routing weighs.

use chrono::{DateTime, SubsecRound, Utc};
use diesel::sql_types::{BigInt, Double, Text};
use diesel_async::RunQueryDsl;
use foldhash::HashMap;

use crate::{
    base::values::Name,
    policy::routing::{HEALTH_WINDOW, HealthInputs},
    store::{
        Connection, Result,
        db::{
            paging::Seek,
            statement::{Statement, statement},
        },
    },
};

/// The inputs of provider health by second, from the weighted calls in a table. A call that needed a
/// fallback is no success of its provider, and its latency is partly another's.
macro_rules! pulses_of {
    ($calls:literal) => {
        concat!(
            "SELECT provider, date_trunc('second', occurred_at) AS second, sum(weight) AS calls,
                    sum(weight * (success AND fallback_attempts = 0)::int) AS own_successes,
                    sum(weight * (fallback_attempts = 0)::int) AS timed_calls,
                    sum(weight * (fallback_attempts = 0)::int * latency_ms) AS latency_ms FROM ",
            $calls,
            " WHERE NOT cache_hit AND occurred_at > now() - interval '20 minutes' GROUP BY 1, 2"
        )
    };
}

pub(crate) const FOLDING_PULSES: &str = concat!(
    ", pulses AS (INSERT INTO provider_pulses AS p (provider, second, calls, own_successes, timed_calls, latency_ms) ",
    pulses_of!("taken"),
    " ON CONFLICT (provider, second) DO UPDATE SET
         calls = p.calls + excluded.calls, own_successes = p.own_successes + excluded.own_successes,
         timed_calls = p.timed_calls + excluded.timed_calls, latency_ms = p.latency_ms + excluded.latency_ms)"
);

fn window_start() -> DateTime<Utc> {
    (Utc::now() - HEALTH_WINDOW).trunc_subsecs(0)
}

pub async fn trim_pulses(connection: &mut Connection) -> Result<()> {
    let old = "SELECT ctid FROM provider_pulses WHERE second < $1 FOR UPDATE SKIP LOCKED";
    statement(format!("DELETE FROM provider_pulses WHERE ctid = ANY (ARRAY({old}))"))
        .bind(window_start())
        .execute(connection)
        .await?;
    Ok(())
}

/// `$1` is the start of the window; `which` says the rest.
fn health_query<'a>(which: &str, order: &str) -> Statement<'a> {
    let sums = statement(format!(
        "SELECT provider, sum(calls)::bigint, sum(own_successes)::bigint, sum(timed_calls)::bigint, sum(latency_ms)::bigint
         FROM (SELECT provider, second, calls, own_successes, timed_calls, latency_ms FROM provider_pulses UNION ALL {}) pulses
         WHERE second >= $1 AND {which} GROUP BY provider HAVING sum(calls) > 0 {order}",
        pulses_of!("calls_backlog")
    ));
    sums.bind(window_start())
}

async fn load_health(connection: &mut Connection, query: Statement<'_>) -> Result<Vec<(Name, HealthInputs)>> {
    let rows: Vec<(Name, i64, i64, i64, i64)> =
        query.rows::<(Text, BigInt, BigInt, BigInt, BigInt)>().load(connection).await?;
    let inputs = |(provider, calls, own_successes, timed_calls, latency_ms)| {
        (provider, HealthInputs { calls, own_successes, timed_calls, latency_ms })
    };
    Ok(rows.into_iter().map(inputs).collect())
}

/// Of these providers only, since callers can name any number of others.
pub async fn health(connection: &mut Connection, providers: Vec<&Name>) -> Result<HashMap<Name, HealthInputs>> {
    Ok(load_health(connection, health_query("provider = ANY ($2)", "").bind(providers)).await?.into_iter().collect())
}

/// The providers with calls that follow the cursor, one more than the limit.
pub async fn health_page(connection: &mut Connection, page: &Seek<Name>) -> Result<Vec<(Name, HealthInputs)>> {
    let query = health_query("provider > coalesce($2, '')", "ORDER BY provider LIMIT $3");
    load_health(connection, query.bind(page.after.as_ref()).bind(page.rows_to_fetch())).await
}

/// The mean over evaluation sets of each set's latest deterministic score, for each of these `modelId`s.
pub async fn quality(connection: &mut Connection, model_ids: Vec<&Name>) -> Result<HashMap<Name, f64>> {
    // Hops through the index from one set to the next, so older scores are never read.
    let scores = "SELECT model_id, set_name, mean_score FROM evaluations WHERE grader = 'deterministic' AND model_id = known.model_id";
    let first = "ORDER BY set_name, occurred_at DESC, seq DESC LIMIT 1";
    let means = statement(format!(
        "WITH RECURSIVE latest AS (
             SELECT next.* FROM (SELECT DISTINCT unnest($1)) known (model_id), LATERAL ({scores} {first}) next
             UNION ALL SELECT next.* FROM latest known, LATERAL ({scores} AND set_name > known.set_name {first}) next
         )
         SELECT model_id, avg(mean_score::numeric)::float8 FROM latest GROUP BY model_id"
    ));
    Ok(means.bind(model_ids).rows::<(Text, Double)>().load::<(Name, f64)>(connection).await?.into_iter().collect())
}
