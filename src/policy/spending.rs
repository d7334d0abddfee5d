//! Types for what is spent, by whom, and in which day and month.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime, TimeDelta, Utc};
use chrono_tz::Tz;
use derive_more::{Add, AddAssign, Sub};

use crate::base::{
    values::{Money, Name},
    vocabulary::vocabulary,
};

vocabulary! {
    /// The kind of account that a budget belongs to.
    Spender { Actor, Group, Configuration }
}

vocabulary! {
    /// The period after which a limit resets, in the time zone of `budget.timeZone`.
    BudgetPeriod { Day, Month }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Add, AddAssign, Sub)]
pub struct Usage {
    pub requests: i64,
    pub tokens: i64,
    pub cost: Money,
    pub unpriced_calls: i64,
}

pub type Account = (Spender, Name);

/// What an account has used and reserved.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Balance {
    /// The usage of the current day and month, indexed by [`BudgetPeriod`].
    pub used: [Usage; 2],
    /// The amount reserved by sends whose calls have not been reported yet. It counts against both periods.
    pub reserved: Usage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Span {
    pub start: DateTime<Utc>,
    pub end: DateTime<Utc>,
}

/// A day and its month in one time zone.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Calendar {
    pub day: Span,
    pub month: Span,
}

impl Calendar {
    pub fn at(now: DateTime<Utc>, zone: Tz) -> Self {
        Self::on(now.with_timezone(&zone).date_naive(), zone)
    }

    pub fn on(today: NaiveDate, zone: Tz) -> Self {
        let first = today - Days::new(today.day0().into());
        let span = |start, end| Span { start: first_instant(start, zone), end: first_instant(end, zone) };
        Self { day: span(today, today + Days::new(1)), month: span(first, first + Months::new(1)) }
    }

    pub fn span(&self, period: BudgetPeriod) -> Span {
        match period {
            BudgetPeriod::Day => self.day,
            BudgetPeriod::Month => self.month,
        }
    }

    /// Returns the start of last month. Ledger entries before it may be deleted.
    pub fn ledger_start(now: DateTime<Utc>, zone: Tz) -> DateTime<Utc> {
        Self::at(Self::at(now, zone).month.start - TimeDelta::days(1), zone).month.start
    }
}

/// Returns the start of a day. Some zones skip midnight when daylight saving begins, so this is the first time that
/// exists.
fn first_instant(date: NaiveDate, zone: Tz) -> DateTime<Utc> {
    let midnight = date.and_time(NaiveTime::MIN);
    (0..=96)
        .find_map(|quarters| (midnight + TimeDelta::minutes(15 * quarters)).and_local_timezone(zone).earliest())
        .map_or(midnight.and_utc(), |instant| instant.to_utc())
}
