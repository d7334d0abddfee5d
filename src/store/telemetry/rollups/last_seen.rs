//! A latest time cannot be subtracted, so it is found anew before rows are deleted.

use chrono::{DateTime, NaiveDate, Utc};
use diesel::sql_types::{Text, Timestamptz};
use diesel_async::RunQueryDsl;
use foldhash::HashSet;
use itertools::Itertools;

use super::{Extra, Rollup, Span};
use crate::store::{
    Database, Result,
    db::{
        statement::{Parameter, statement},
        unnest::unnest,
    },
    telemetry::partitions::start_of,
};

impl Rollup {
    /// Sets the `last_at` of `cells`. Unlike a join, an upsert finds each by its key whatever the planner expects.
    fn restating(&self, cells: &str) -> String {
        format!(
            "INSERT INTO {} AS r ({}) SELECT dimension, span, start, key, subkey, {}, last_at FROM ({cells}) cells
             ON CONFLICT (dimension, span, start, key, subkey) DO UPDATE SET last_at = excluded.last_at
             WHERE r.last_at IS DISTINCT FROM excluded.last_at RETURNING dimension, key, subkey",
            self.table(),
            self.cell_columns(),
            self.each_sum(", ", |_| "0".into()),
        )
    }

    /// Gives the day's cells the time of their latest row that does not meet `doomed`, in which `$1` is `value`.
    pub(crate) async fn restate_last_seen(
        &self,
        database: &Database,
        day: NaiveDate,
        doomed: &str,
        value: impl Parameter + Copy,
    ) -> Result<()> {
        let Extra::LastSeen(dimensions) = self.extra else { return Ok(()) };
        let (table, counts) = (self.table(), dimensions.iter().map(|it| it.condition).join(" OR "));
        let rows = |start: DateTime<Utc>, span: Span, which: &str| {
            let end = start + span.length();
            format!("{} WHERE occurred_at >= '{start}' AND occurred_at < '{end}' AND ({counts}) AND {which}", self.log)
        };
        let hours = format!(
            "SELECT DISTINCT {} FROM {}",
            Span::Hour.floor_sql("occurred_at"),
            rows(start_of(day), Span::Day, doomed)
        );
        let hours = statement(hours).bind(value).rows::<Timestamptz>();
        let hours: Vec<DateTime<Utc>> = hours.load(&mut *database.connection().await?).await?;
        if hours.is_empty() {
            return Ok(());
        }
        self.fold(&mut *database.connection().await?).await?;
        let (mut transaction, mut changed) = (database.transaction_under(self.lock()).await?, HashSet::default());
        for hour in hours {
            let going = self.facts_of(-1, &rows(hour, Span::Hour, doomed));
            let staying = self.facts_of(1, &rows(hour, Span::Hour, &format!("({doomed}) IS NOT TRUE")));
            let cells = self.cells_of(&format!("({going} UNION ALL {staying}) facts"), dimensions, &[Span::Hour]);
            let restate = statement(self.restating(&cells));
            let restate = restate.bind(value).rows::<(Text, Text, Text)>();
            changed.extend(restate.load::<(String, String, String)>(&mut *transaction).await?);
        }
        for (span, part) in [(Span::Day, Span::Hour), (Span::Week, Span::Day)] {
            let (start, parts) = (span.floor(start_of(day)), span.length().num_hours() / part.length().num_hours());
            let starts = (0..parts as i32).map(|number| start + part.length() * number).collect_vec();
            let cells = unnest!(changed, |(dimension, key, subkey)| { dimension: dimension, key: key, subkey: subkey });
            let restate = cells.then(&self.restating(&format!(
                "SELECT dimension, '{span}' AS span, timestamptz '{start}' AS start, key, subkey, (
                     SELECT max((SELECT last_at FROM {table} p WHERE (p.dimension, p.span, p.start, p.key, p.subkey) = (b.dimension, '{part}', at, b.key, b.subkey)))
                     FROM unnest($4) at
                 ) AS last_at FROM batch b"
            )));
            restate.bind(starts).execute(&mut *transaction).await?;
        }
        transaction.commit().await
    }
}
