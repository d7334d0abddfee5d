//! A latency histogram that can be added and subtracted. Its buckets grow by 6%, so a percentile
//! is within 3% of the true one.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Part of the stored format: changing it needs a migration.
const GROWTH: f64 = 1.06;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Histogram {
    /// Counts by bucket, in the order of the buckets.
    buckets: Vec<(u16, i64)>,
}

impl Histogram {
    pub fn add(&mut self, milliseconds: i32, count: i64) {
        let bucket = if milliseconds > 0 { 1.0 + f64::from(milliseconds).log(GROWTH).round() } else { 0.0 };
        match self.buckets.binary_search_by_key(&(bucket as u16), |(bucket, _)| *bucket) {
            Ok(index) => self.buckets[index].1 += count,
            Err(index) => self.buckets.insert(index, (bucket as u16, count)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if !other.buckets.is_empty() {
            let pairs = self.buckets.iter().merge_join_by(&other.buckets, |a, b| a.0.cmp(&b.0));
            let sums = pairs.map(|pair| pair.map_any(|a| *a, |b| *b).reduce(|a, b| (a.0, a.1 + b.1)));
            let mut merged = Vec::with_capacity(self.buckets.len() + other.buckets.len());
            merged.extend(sums.filter(|(_, count)| *count != 0));
            self.buckets = merged;
        }
    }

    /// The latency that `percent` of the calls stay at or below.
    pub fn percentile(&self, percent: i64) -> Option<f64> {
        let total: i64 = self.buckets.iter().map(|(_, count)| count).sum();
        let mut remaining = ((total * percent + 99) / 100).max(1);
        let (bucket, _) = self.buckets.iter().find(|(_, count)| {
            remaining -= count;
            remaining <= 0
        })?;
        let middle = if *bucket == 0 { 0.0 } else { GROWTH.powi(i32::from(*bucket) - 1) };
        // A small bucket holds a single whole number; in the others, rounding must not cost precision.
        Some(if (16.0..100.0).contains(&middle) { (middle * 10.0).round() / 10.0 } else { middle.round() })
    }
}
