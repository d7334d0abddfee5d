//! A latency histogram that can be added and subtracted. Its buckets grow by 6%, so a percentile
//! is within 3% of the true one.

/// The ratio between neighbouring buckets, which [`BUCKET_OF_LATENCY`] repeats. It is part of the stored format, so the
/// rollups must be rebuilt if it changes.
const GROWTH: f64 = 1.06;
pub const BUCKET_OF_LATENCY: &str =
    "(CASE WHEN latency_ms > 0 THEN 1 + round(ln(latency_ms::float8) / ln(1.06::float8)) ELSE 0 END)::smallint";

/// The number of calls in each bucket.
#[derive(Debug, Clone, Default)]
pub struct Histogram(Vec<i64>);

impl Histogram {
    pub fn add(&mut self, counts: impl IntoIterator<Item = (i16, i64)>) {
        for (bucket, count) in counts {
            let bucket = usize::from(bucket.unsigned_abs());
            if bucket >= self.0.len() {
                self.0.resize(bucket + 1, 0);
            }
            self.0[bucket] += count;
        }
    }

    /// Returns the latency that `percent` percent of the calls do not exceed.
    pub fn percentile(&self, percent: i64) -> Option<f64> {
        let mut remaining = ((self.0.iter().sum::<i64>() * percent + 99) / 100).max(1);
        let bucket = self.0.iter().position(|count| {
            remaining -= *count;
            remaining <= 0
        })?;
        let middle = if bucket == 0 { 0.0 } else { GROWTH.powi(bucket as i32 - 1) };
        // A bucket below 16 ms contains a single whole number. From there to 100 ms, rounding to one would cost too
        // much precision.
        Some(if (16.0..100.0).contains(&middle) { (middle * 10.0).round() / 10.0 } else { middle.round() })
    }
}
