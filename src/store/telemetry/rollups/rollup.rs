//! What is summed for a log. Folds, reports and rebuilds all get their SQL from this one description.

use itertools::Itertools;

use super::Span;
use crate::store::telemetry::partitions::LogTable;

pub struct Rollup {
    pub log: LogTable,
    /// The log's columns that the backlog has too.
    pub facts: &'static [&'static str],
    /// The backlog's other columns, each with its value in a row of the log.
    pub derived_facts: &'static [(&'static str, &'static str)],
    /// The first of them counts every row once.
    pub dimensions: &'static [Dimension],
    /// The summed columns, each with its value in a row of facts. The first is `count`.
    pub sums: &'static [(&'static str, &'static str)],
    pub extra: Extra,
    /// The facts that lists filter on and that have few values: those with an index of their own, and the others.
    pub names: &'static [&'static str],
    pub flags: &'static [&'static str],
    /// More common tables for the fold, which may read the facts in `taken`.
    pub also_folded: &'static str,
}

/// What sums are kept by. One at a time, since all combinations would be nearly as many as the rows.
#[derive(Clone, Copy, PartialEq)]
pub struct Dimension {
    pub name: &'static str,
    /// The rows of facts that count, and what they count under.
    pub condition: &'static str,
    pub key: &'static str,
    pub subkey: &'static str,
}

/// What is kept beside the sums.
#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    /// `buckets` and `bucket_counts`, from the fact `bucket`.
    Latencies,
    /// `last_at`, which is kept right through an erasure in these dimensions. Their key is the configuration.
    LastSeen(&'static [Dimension]),
}

impl Rollup {
    pub(crate) fn backlog(&self) -> String {
        format!("{}_backlog", self.log)
    }

    pub(crate) fn table(&self) -> String {
        format!("{}_rollups", self.log)
    }

    /// Rows of the log as weighted facts. `rows` may go on with a `WHERE`.
    pub(crate) fn facts_of(&self, weight: i32, rows: &str) -> String {
        let derived = self.derived_facts.iter().map(|(name, value)| format!(", {value} AS {name}")).join("");
        format!("SELECT {weight} AS weight, {}{derived} FROM {rows}", self.facts.join(", "))
    }

    pub(super) fn fact_columns(&self) -> String {
        format!("weight, {}", self.facts.iter().chain(self.derived_facts.iter().map(|(name, _)| name)).join(", "))
    }

    /// Notes rows of the log in the backlog: with a weight of 1 if they came, and -1 if they went.
    pub(crate) fn noting(&self, weight: i32, rows: &str) -> String {
        format!("INSERT INTO {} ({}) {}", self.backlog(), self.fact_columns(), self.facts_of(weight, rows))
    }

    pub(crate) fn each_sum(&self, separator: &str, sql: impl Fn(&str) -> String) -> String {
        self.sums.iter().map(|(name, _)| sql(name)).join(separator)
    }

    /// Adds up each sum of a group of cells.
    pub(crate) fn sums_of_cells(&self) -> String {
        // Postgres sums a bigint as a numeric, which is several times as slow to add up again.
        let cast = |name: &str| if name == "cost" { "" } else { "::bigint" };
        self.each_sum(", ", |name| format!("coalesce(sum({name}), 0){} AS {name}", cast(name)))
    }

    /// The columns of a cell: one row of the rollups.
    pub(super) fn cell_columns(&self) -> String {
        let extra = if self.extra == Extra::Latencies { "buckets, bucket_counts" } else { "last_at" };
        format!("dimension, span, start, key, subkey, {}, {extra}", self.each_sum(", ", str::to_owned))
    }

    /// Sums up the table `facts` into cells.
    pub(super) fn cells_of(&self, facts: &str, dimensions: &[Dimension], spans: &[Span]) -> String {
        let (hour, cell) = (Span::Hour.floor_sql("occurred_at"), "dimension, span, start, key, subkey");
        let spans = spans.iter().map(|span| format!("('{span}', {})", span.floor_sql("hour"))).join(", ");
        // Each hour's `values`, once for each span that it lies in.
        let hours = |values: &str, also_by: &str| {
            let mut hours = dimensions.iter().map(|Dimension { name, condition, key, subkey }| {
                format!(
                    "SELECT '{name}'::text AS dimension, {hour} AS hour, coalesce({key}, '') COLLATE \"C\" AS key,
                            coalesce({subkey}, '') COLLATE \"C\" AS subkey, {values}
                     FROM {facts} WHERE {condition} GROUP BY 2, 3, 4, {also_by}"
                )
            });
            format!("({}) hours, LATERAL (VALUES {spans}) spans (span, start)", hours.join(" UNION ALL "))
        };
        let weighted = self.sums.iter().map(|(name, value)| format!("weight * sum({value}) AS {name}")).join(", ");
        let sums = self.sums_of_cells();
        if self.extra != Extra::Latencies {
            let hours = hours(&format!("{weighted}, max(occurred_at) FILTER (WHERE weight > 0) AS last_at"), "weight");
            return format!("SELECT {cell}, {sums}, max(last_at) AS last_at FROM {hours} GROUP BY {cell}");
        }
        // A full join is never planned as a nested loop, however few rows the planner expects.
        format!(
            "SELECT * FROM (SELECT {cell}, {sums} FROM {} GROUP BY {cell}) sums FULL JOIN (
                 SELECT {cell}, array_agg(bucket) AS buckets, array_agg(calls) AS bucket_counts FROM (
                     SELECT {cell}, bucket, sum(calls) AS calls FROM {} GROUP BY {cell}, bucket HAVING sum(calls) <> 0
                 ) by_bucket GROUP BY {cell}
             ) histograms USING ({cell})",
            hours(&weighted, "weight"),
            hours("bucket, sum(weight)::int AS calls", "bucket"),
        )
    }

    /// When the first week that a purge has not cut into can start. Earlier weeks have no sums, so
    /// that dropping a day takes nothing but deleting.
    pub(super) fn weeks_from_sql(&self) -> String {
        let category = self.log.category();
        format!("coalesce((SELECT purged_through FROM retention_windows WHERE category = '{category}'), 'epoch')")
    }
}
