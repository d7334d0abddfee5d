//! Cron schedules, in UTC, that mean what they mean in a crontab.

use std::{fmt, str::FromStr, sync::LazyLock};

use chrono::{DateTime, SubsecRound, Utc};
use croner::{
    Cron,
    parser::{CronParser, Seconds},
};
use itertools::Itertools;
use regex::Regex;

#[derive(Debug, Clone)]
pub struct Schedule {
    text: String,
    /// The schedule with a leading seconds field, which is the form that the scheduler takes.
    six_fields: String,
    cron: Cron,
}

/// Matches one field of plain crontab syntax. `L`, `W`, `#` and `?` are refused, as libraries disagree about them.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let value = "([0-9]{1,2}|[A-Za-z]{3})";
    let part = format!(r"({value}|(\*|{value}-{value})(/[0-9]{{1,2}})?)");
    Regex::new(&format!("^{part}(,{part})*$")).expect("the pattern is valid")
});

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut fields = text.split_whitespace().collect_vec();
        let text = fields.join(" ");
        if fields.len() == 5 {
            fields.insert(0, "0");
        }
        let [_, _, _, day, _, weekday] = fields[..] else {
            return Err("it must be five cron fields, six with leading seconds, or `off`".into());
        };
        if let Some(field) = fields.iter().find(|field| !FIELD.is_match(field)) {
            return Err(format!("`{field}` is not crontab syntax: use numbers, names, `*`, `a-b`, `*/n` and commas"));
        }
        if !day.starts_with('*') && !weekday.starts_with('*') {
            return Err("it names both a day of the month and a weekday; cron would fire on either and the \
                        scheduler only on both, so set one of them to `*`"
                .into());
        }
        let six_fields = fields.join(" ");
        let parser = CronParser::builder().seconds(Seconds::Required).dom_and_dow(true).build();
        let cron = parser.parse(&six_fields).map_err(|error| format!("it is not a valid cron schedule ({error})"))?;
        let schedule = Self { text, six_fields, cron };
        schedule.next_after(DateTime::UNIX_EPOCH).ok_or("it never fires, as no such date exists")?;
        Ok(schedule)
    }
}

impl Schedule {
    pub fn six_fields(&self) -> &str {
        &self.six_fields
    }

    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.cron.find_next_occurrence(&time.trunc_subsecs(0), false).ok()
    }

    /// Returns the latest tick at or before `time`.
    pub fn latest_tick(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.cron.find_previous_occurrence(&time.trunc_subsecs(0), true).ok()
    }

    /// A job is overdue when a tick has brought no success within an hour, or by the tick after it.
    pub fn is_overdue(&self, last_success: DateTime<Utc>, now: DateTime<Utc>) -> bool {
        let Some(due) = self.next_after(last_success) else { return false };
        let an_hour_late = due + chrono::TimeDelta::hours(1);
        let next_missed = self.next_after(due).map(|tick| tick + chrono::TimeDelta::seconds(2));
        now > next_missed.map_or(an_hour_late, |missed| missed.min(an_hour_late))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
