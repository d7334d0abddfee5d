//! A latest time cannot be subtracted, so it is found anew before rows are deleted.

use chrono::{DateTime, NaiveDate, Utc};
use diesel::sql_types::{Text, Timestamptz};
use diesel_async::RunQueryDsl;
use foldhash::HashSet;
use itertools::Itertools;

use super::{Extra, Rollup, Span};
use crate::store::{
    Database, Result,
    partitions::start_of,
    statement::{Parameter, statement},
    unnest::unnest,
};

impl Rollup {
    /// Gives the day's cells the time of their latest row that does not meet `doomed`, in which `$1` is `value`.
    pub(in crate::store) async fn restate_last_seen(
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
            let restate = statement(format!(
                "UPDATE {table} r SET last_at = c.last_at FROM ({}) c
                 WHERE r.dimension IN ('{}') AND r.span = 'hour' AND r.start = '{hour}'
                   AND (r.dimension, r.key, r.subkey) = (c.dimension, c.key, c.subkey) AND r.last_at IS DISTINCT FROM c.last_at
                 RETURNING r.dimension, r.key, r.subkey",
                self.cells_of(&format!("({going} UNION ALL {staying}) facts"), dimensions, &[Span::Hour]),
                dimensions.iter().map(|it| it.name).join("', '"),
            ));
            let restate = restate.bind(value).rows::<(Text, Text, Text)>();
            changed.extend(restate.load::<(String, String, String)>(&mut *transaction).await?);
        }
        for (span, part) in [(Span::Day, Span::Hour), (Span::Week, Span::Day)] {
            let (start, parts) = (span.floor(start_of(day)), span.length().num_hours() / part.length().num_hours());
            let starts = (0..parts as i32).map(|number| start + part.length() * number).collect_vec();
            let cells = unnest!(changed, |(dimension, key, subkey)| { dimension: dimension, key: key, subkey: subkey });
            let restate = cells.then(&format!(
                "UPDATE {table} r SET last_at = (
                     SELECT max((SELECT last_at FROM {table} p WHERE (p.dimension, p.span, p.start, p.key, p.subkey) = (r.dimension, '{part}', at, r.key, r.subkey)))
                     FROM unnest($4) at
                 ) FROM batch b WHERE (r.dimension, r.span, r.start, r.key, r.subkey) = (b.dimension, '{span}', '{start}', b.key, b.subkey)"
            ));
            restate.bind(starts).execute(&mut *transaction).await?;
        }
        transaction.commit().await
    }
}
