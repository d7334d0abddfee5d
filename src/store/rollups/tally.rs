//! The sums that are kept for each key.

use chrono::{DateTime, Utc};
use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::histogram::Histogram;
use crate::{
    policy::values::Money,
    store::{Result, StoreError},
};

/// Stored in the postcard format, field by field: changing the fields needs a migration.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub count: i64,
    /// Calls that failed, or events that were only observed.
    pub flagged: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
    #[serde(with = "exactly")]
    pub cost: Money,
    /// The calls whose cost is known.
    pub priced: i64,
    pub latency_ms: i64,
    pub latencies: Histogram,
    #[serde(with = "chrono::serde::ts_microseconds_option")]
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

/// The tallies of one key, by subkey.
#[derive(Default)]
pub struct Subtallies(pub HashMap<CompactString, Tally>);

impl Subtallies {
    pub fn of(&mut self, subkey: &str) -> &mut Tally {
        self.0.entry(subkey.into()).or_default()
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(subkey, tally)| self.of(subkey).merge(tally));
    }

    pub fn merge_packed(&mut self, packed: &[u8]) -> Result<()> {
        unpack(packed, |subkey, tally| self.of(subkey).merge(tally))
    }

    /// Empty once nothing is counted any more.
    pub fn packed(&self) -> Result<Vec<u8>> {
        let mut counted = self.0.iter().filter(|(_, tally)| tally.count != 0);
        counted.try_fold(Vec::new(), |packed, entry| postcard::to_extend(&entry, packed)).map_err(unreadable)
    }
}

pub fn unpack(mut packed: &[u8], mut visit: impl FnMut(&str, &Tally)) -> Result<()> {
    while !packed.is_empty() {
        let ((subkey, tally), rest) = postcard::take_from_bytes(packed).map_err(unreadable)?;
        visit(subkey, &tally);
        packed = rest;
    }
    Ok(())
}

fn unreadable(error: postcard::Error) -> StoreError {
    StoreError::Unreadable(format!("a rollup: {error}"))
}

/// As digits and a scale; its JSON form is a float.
mod exactly {
    use rust_decimal::Decimal;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    use crate::policy::values::Money;

    pub fn serialize<S: Serializer>(money: &Money, serializer: S) -> Result<S::Ok, S::Error> {
        (money.0.mantissa(), money.0.scale()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Money, D::Error> {
        let (digits, scale) = Deserialize::deserialize(deserializer)?;
        Decimal::try_from_i128_with_scale(digits, scale).map(Money).map_err(D::Error::custom)
    }
}
