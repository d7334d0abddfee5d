//! Parses the `since` and `until` parameters, which select a period of time.

use std::future::{Ready, ready};

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use chrono::{DateTime, Datelike, NaiveDate, TimeDelta, Utc};
use compact_str::CompactString;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use validator::Validate;

use super::{Problem, Query, Result};
use crate::{
    base::{
        input::{Fault, Scalar},
        values::Timestamp,
    },
    store::{
        db::{paging::Period, record::now},
        telemetry::partitions::start_of,
    },
};

/// An RFC 3339 time, a date (midnight UTC), Unix seconds, or an age such as `90m`, `24h` or `7d`.
#[derive(Debug, Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "Scalar")]
#[schema(value_type = String, examples("7d", "2027-01-31", "2027-01-31T09:30:00Z"))]
pub struct Moment(DateTime<Utc>);

impl TryFrom<Scalar> for Moment {
    type Error = &'static str;

    fn try_from(Scalar(text): Scalar) -> std::result::Result<Self, Self::Error> {
        let time = parse(text.trim()).filter(|time| (1..=9999).contains(&time.year()));
        time.map(Self).ok_or("must be an RFC 3339 time, a date, Unix seconds, or an age such as 90m, 24h or 7d")
    }
}

fn parse(text: &str) -> Option<DateTime<Utc>> {
    let timestamp = |text: &str| Timestamp::try_from(CompactString::from(text)).ok().map(|time| time.0);
    // In a query string, an unescaped plus sign arrives as a space.
    let with_plus = || text.rsplit_once(' ').and_then(|(time, offset)| timestamp(&format!("{time}+{offset}")));
    let date = || NaiveDate::parse_from_str(text, "%Y-%m-%d").ok().map(start_of);
    let unix = || Timestamp::from_unix_seconds(text);
    let age = || {
        let units = [('s', 1), ('m', 60), ('h', 3_600), ('d', 86_400), ('w', 604_800)];
        let (count, seconds) =
            units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)))?;
        now().checked_sub_signed(TimeDelta::try_seconds(i64::from(count.parse::<u32>().ok()?) * seconds)?)
    };
    timestamp(text).or_else(with_plus).or_else(date).or_else(unix).or_else(age)
}

#[derive(Default, Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
pub struct PeriodQuery {
    /// The start of the period, inclusive.
    pub since: Option<Moment>,
    /// The end of the period, exclusive.
    pub until: Option<Moment>,
}

/// Extracts the period that `since` and `until` select.
pub struct Within(pub Period);

impl Within {
    /// Returns the period. If `since` was not given, it starts this many days before its end.
    pub fn or_last_days(self, days: i64) -> Period {
        let default = self.0.until.unwrap_or_else(now).min(now()) - TimeDelta::days(days);
        Period { since: self.0.since.or(Some(default)), ..self.0 }
    }
}

impl TryFrom<PeriodQuery> for Within {
    type Error = Problem;

    fn try_from(PeriodQuery { since, until }: PeriodQuery) -> Result<Self> {
        let (since, until) = (since.map(|moment| moment.0), until.map(|moment| moment.0));
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Fault::at_field("since", "must not be later than `until`").into());
        }
        Ok(Self(Period { since, until }))
    }
}

impl FromRequest for Within {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Query::<PeriodQuery>::of(request).and_then(Self::try_from))
    }
}
