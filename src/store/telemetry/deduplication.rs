//! The calls that spans and gateways have lately reported, so that any replica knows one when it comes again.

use chrono::{DateTime, TimeDelta, Utc};
use diesel::sql_types::{BigInt, Bool, Integer, Nullable, Text, Timestamptz};
use diesel_async::RunQueryDsl;
use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    base::values::Name,
    policy::deduplication::{Origin, Sighting, Yielded},
    store::{
        Connection, Database, Result, Transaction,
        db::{connection::BY_INDEX, locks::Keys, statement::statement, unnest::unnest},
    },
};

const KEPT: TimeDelta = TimeDelta::hours(1);
/// A parent and its child may have been timed by different clocks.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(1);
const MOST_FOR_A_KEY: usize = 10_000;
const COLUMNS: &str = "id, started, ended, trace, span, parent, response, source, model, success, input, output, merit,
    successor_started, successor_id, is_wrapper";

type Key = Nullable<BigInt>;
type YieldedSql = Nullable<(Timestamptz, Text, Bool)>;
type Row = (Text, Timestamptz, Timestamptz, (Key, Key, Key, Key, Key), BigInt, Bool, Key, Key, Integer, YieldedSql);
type Time = DateTime<Utc>;
type Number = Option<i64>;
type Numbers = (Number, Number, Number, Number, Number);
type Read = (Name, Time, Time, Numbers, i64, bool, Number, Number, i32, Option<(Time, Name, bool)>);

/// Where the rivals of one request's sightings are: in the same traces or under the same response ids, at about the same time.
pub struct Vicinity {
    request: i64,
    /// By whether the key is a trace, and the key.
    periods: HashMap<(bool, i64), (Time, Time)>,
}

impl Vicinity {
    pub fn of(own: &[Sighting]) -> Self {
        let mut periods = HashMap::default();
        for it in own {
            let keys = [it.origin.trace.map(|key| (true, key)), it.origin.response.map(|key| (false, key))];
            for key in keys.into_iter().flatten() {
                let (since, until) = periods.entry(key).or_insert((it.started, it.ended));
                (*since, *until) = (it.started.min(*since), it.ended.max(*until));
            }
        }
        Self { request: rand::random(), periods }
    }

    /// The rivals, which no other request adds to or changes until this one has [announced](Self::announce) its own.
    pub async fn lock(&self, database: &Database) -> Result<(Transaction, Vec<Sighting>)> {
        let keys = self.periods.keys().map(|(_, key)| key.to_be_bytes());
        let mut transaction = database.keyed_transaction(Keys::Sightings, keys).await?;
        let rivals = self.read(&mut transaction, "true").await?;
        // One that has yielded since it came is there twice.
        let rivals = rivals.into_iter().sorted_by_key(|it| it.yielded.is_none());
        Ok((transaction, rivals.unique_by(|it| (it.started, it.id.clone())).collect()))
    }

    pub async fn announce(&self, mut transaction: Transaction, sightings: &[&Sighting]) -> Result<()> {
        let batch = unnest!(sightings, |it| {
            request: self.request,
            id: &it.id,
            started: it.started,
            ended: it.ended,
            trace: it.origin.trace,
            span: it.origin.span,
            parent: it.origin.parent,
            response: it.origin.response,
            source: it.origin.source,
            model: it.model,
            success: it.success,
            input: it.tokens.map(|(input, _)| input),
            output: it.tokens.map(|(_, output)| output),
            merit: it.merit,
            successor_started: it.successor().map(|(started, _)| started),
            successor_id: it.successor().map(|(_, id)| id),
            is_wrapper: it.yielded.as_ref().map(|yielded| yielded.is_wrapper),
        });
        batch.insert_into("call_sightings", "").prepared().execute(&mut *transaction).await?;
        transaction.commit().await
    }

    /// The sightings that other requests have had yield.
    pub async fn yielded(&self, database: &Database) -> Result<Vec<Sighting>> {
        let mut transaction = database.transaction_with(BY_INDEX).await?;
        let yielded = self.read(&mut transaction, "successor_id IS NOT NULL").await?;
        transaction.commit().await.map(|()| yielded)
    }

    async fn read(&self, connection: &mut Connection, condition: &str) -> Result<Vec<Sighting>> {
        let wanted = unnest!(self.periods, |(&(is_trace, key), &(since, until))| {
            is_trace: is_trace, key: key, since: since - CLOCK_SKEW, until: until + CLOCK_SKEW,
        });
        let by = |column: &str, is_wanted: &str| {
            format!(
                "SELECT rival.* FROM batch, LATERAL (
                     SELECT {COLUMNS} FROM call_sightings
                     WHERE {column} = key AND ended >= since AND started <= until AND request <> $5 AND {condition}
                     ORDER BY ended LIMIT {MOST_FOR_A_KEY}
                 ) rival WHERE {is_wanted}"
            )
        };
        let query = wanted.then(&format!("{} UNION ALL {}", by("trace", "is_trace"), by("response", "NOT is_trace")));
        let rows: Vec<Read> = query.bind(self.request).prepared().rows::<Row>().load(connection).await?;
        Ok(rows.into_iter().map(sighting).collect())
    }
}

fn sighting((id, started, ended, keys, model, success, input, output, merit, yielded): Read) -> Sighting {
    let (trace, span, parent, response, source) = keys;
    let origin = Origin { trace, span, parent, response, source };
    let yielded = yielded.map(|(started, id, is_wrapper)| Yielded { to: (started, id), is_wrapper });
    Sighting { id, started, ended, origin, model, success, tokens: input.zip(output), merit, yielded }
}

pub async fn trim(connection: &mut Connection) -> Result<()> {
    let old = "SELECT ctid FROM call_sightings WHERE seen_at < $1 LIMIT 10000 FOR UPDATE SKIP LOCKED";
    let trim =
        || statement(format!("DELETE FROM call_sightings WHERE ctid = ANY (ARRAY({old}))")).bind(Utc::now() - KEPT);
    while trim().execute(connection).await? > 0 {}
    Ok(())
}
