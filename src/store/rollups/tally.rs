//! The sums that are kept for each key.

use chrono::{DateTime, Utc};
use diesel::{
    Queryable,
    pg::Pg,
    sql_types::{BigInt, Binary, Nullable, Numeric, Timestamptz},
};

use super::histogram::Histogram;
use crate::policy::values::Money;

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub count: i64,
    /// Calls that failed, or events that were only observed.
    pub flagged: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub cost: Money,
    /// The calls whose cost is known.
    pub priced: i64,
    pub latency_ms: i64,
    pub latencies: Histogram,
    pub last_at: Option<DateTime<Utc>>,
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.flagged += other.flagged;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.cost += other.cost;
        self.priced += other.priced;
        self.latency_ms += other.latency_ms;
        self.latencies.merge(&other.latencies);
        self.last_at = self.last_at.max(other.last_at);
    }

    pub fn unflagged(&self) -> i64 {
        self.count - self.flagged
    }
}

pub(super) type TallySql = (BigInt, BigInt, BigInt, BigInt, Numeric, BigInt, BigInt, Binary, Nullable<Timestamptz>);

impl Queryable<TallySql, Pg> for Tally {
    type Row = (i64, i64, i64, i64, Money, i64, i64, Vec<u8>, Option<DateTime<Utc>>);

    fn build(row: Self::Row) -> diesel::deserialize::Result<Self> {
        let (count, flagged, input_tokens, output_tokens, cost, priced, latency_ms, latencies, last_at) = row;
        let latencies = Histogram::from_bytes(&latencies);
        Ok(Self { count, flagged, input_tokens, output_tokens, cost, priced, latency_ms, latencies, last_at })
    }
}
