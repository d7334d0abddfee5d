//! The stretches of time that sums are kept for.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};

use crate::{base::vocabulary::vocabulary, store::db::paging::Period};

vocabulary! {
    /// Each is counted off from the Unix epoch, in UTC.
    Span { Hour, Day, Week }
}

/// From the first on, and before the second.
pub type Range = (DateTime<Utc>, DateTime<Utc>);

impl Span {
    pub fn length(self) -> TimeDelta {
        TimeDelta::hours([1, 24, 168][self as usize])
    }

    pub fn floor(self, time: DateTime<Utc>) -> DateTime<Utc> {
        time.duration_trunc(self.length()).unwrap_or(time)
    }

    pub fn ceil(self, time: DateTime<Utc>) -> DateTime<Utc> {
        time.duration_round_up(self.length()).unwrap_or(time)
    }

    /// [`Self::floor`] in SQL.
    pub(super) fn floor_sql(self, time: &str) -> String {
        format!("date_bin('{} hours', {time}, 'epoch')", self.length().num_hours())
    }

    /// The whole spans within a range, and what is left before and after them.
    pub fn split(self, (since, until): Range) -> (Range, [Range; 2]) {
        let start = self.ceil(since).min(until);
        let end = self.floor(until).max(start);
        ((start, end), [(since, start), (end, until)])
    }
}

pub fn bounds(period: Period) -> Range {
    // No row lies outside these bounds, and both are at midnight.
    let (earliest, latest) = (DateTime::UNIX_EPOCH, Span::Day.ceil(Utc::now()) + Span::Day.length());
    let until = period.until.map_or(latest, |until| until.clamp(earliest, latest));
    (period.since.map_or(earliest, |since| since.clamp(earliest, until)), until)
}
