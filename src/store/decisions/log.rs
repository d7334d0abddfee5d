//! Stores and lists the log of decisions, and declares what its rollups count.

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, SelectableHelper, pg::Pg, sql_types::Binary};
use diesel_async::RunQueryDsl;
use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    base::values::Name,
    domain::{
        content::StoredContent,
        decisions::{DecisionFilter, DecisionQuery, LoggedDecision},
        paging::{Keyed, Period, Seek, Slice, TimeAndId},
        telemetry::events::GovernanceEvent,
    },
    policy::backtest::Basis,
    store::{
        Connection, Result,
        db::{
            columns::stored_as,
            paging::{rows_that_fit, seek, with_keys},
            rows::{BatchRow, Filter, Term, filter, row},
            schema::decisions,
            sql::{Sql, sql},
            unnest::unnest,
        },
        feeds::Feed,
        privacy::encryption::{Keyring, RECORDED_ARGUMENTS, Sealer},
        telemetry::{
            events::EVENT_ROLLUP,
            log::{self, Log, OnDuplicate},
            partitions::{LogTable, MAX_DAYS_PER_STATEMENT, end_of, start_of},
            rollups::{Dimension, ExtraColumns, Rollup},
        },
    },
};

row!(LoggedDecision in decisions {
    id, occurred_at, app, configuration, task, tool, actor, run, tool_call_id, correlation_id, verdict, reason, rule,
    approval, catalogue_revision, argument_bytes, basis,
} without arguments);

filter!(DecisionFilter for decisions { app, configuration, tool, actor, run, verdict, rule });

stored_as!(Binary as Vec<u8>, |basis| basis.to_bytes(), |bytes| Basis::from_bytes(&bytes).ok_or("a damaged basis")?; Basis);

const fn by(column: &'static str) -> Dimension {
    Dimension { name: column, condition: "true", key: column, subkey: "''" }
}

pub const BY_APP: Dimension = by("app");
pub const BY_CONFIGURATION: Dimension = by("configuration");
pub const BY_TOOL: Dimension = by("tool");
pub const BY_RULE: Dimension = by("rule");

/// Actors and runs are left out. There are nearly as many of them as there are rows, and they name people.
pub static DECISION_ROLLUP: Rollup = Rollup {
    log: LogTable::Decisions,
    facts: &["occurred_at", "verdict", "app", "configuration", "tool", "rule"],
    derived_facts: &[],
    dimensions: &[BY_APP, BY_CONFIGURATION, BY_TOOL, BY_RULE],
    sums: &[("count", "1"), ("allowed", "(verdict = 'allowed')::int"), ("blocked", "(verdict = 'blocked')::int")],
    // No report reads the time of the latest decision, so no dimension keeps it correct.
    extra: ExtraColumns::LastSeen(&[]),
    indexed_filters: &["app", "configuration", "tool", "rule"],
    unindexed_filters: &["verdict"],
    extra_ctes: |_| Sql::default(),
};

/// Inserts decisions and their events in one statement. Without a sealer, no arguments are stored.
pub async fn insert(
    mut connection: &Connection,
    sealer: Option<&Sealer>,
    rows: &[&LoggedDecision],
    events: &[&GovernanceEvent],
) -> Result<()> {
    if rows.is_empty() {
        return log::insert(connection, events, OnDuplicate::Fail).await.map(drop);
    }
    let mut batch = unnest!(rows, |row| {
        id: &row.id,
        occurred_at: &row.occurred_at,
        app: &row.app,
        configuration: &row.configuration,
        task: &row.task,
        tool: &row.tool,
        actor: &row.actor,
        run: &row.run,
        tool_call_id: &row.tool_call_id,
        correlation_id: &row.correlation_id,
        verdict: row.verdict,
        reason: row.reason,
        rule: &row.rule,
        approval: &row.approval,
        catalogue_revision: row.catalogue_revision,
        basis: &row.basis,
        argument_bytes: row.argument_bytes,
        arguments: sealer.and_then(|sealer| {
            sealer.seal(RECORDED_ARGUMENTS.at(*row.occurred_at, &row.id), row.arguments.as_ref().map(StoredContent::text))
        }),
    });
    let (insert, mut of_events) = (batch.insertion("decisions"), Sql::default());
    let insert_deltas = batch.read_by(|rows| DECISION_ROLLUP.insert_deltas_sql(1, rows));
    if !events.is_empty() {
        batch = GovernanceEvent::unnest(events.iter().copied()).after(batch);
        of_events = sql!(", {ctes}", ctes = OnDuplicate::Fail.insert_ctes(&EVENT_ROLLUP, &batch));
    }
    let all = sql!(
        "WITH logged AS ({insert}), fed AS ({append}) {of_events} {insert_deltas}",
        insert,
        append = Feed::Decisions.append_sql(),
        of_events,
        insert_deltas
    );
    batch.statement(all).prepared().execute(&mut connection).await?;
    Ok(())
}

impl Filter for DecisionQuery {
    fn terms(&self) -> Vec<Term> {
        let own =
            [("app", self.only_app.as_ref()), ("actor", self.only_actor.as_ref().filter(|_| !self.includes_anonymous))];
        let own = own.into_iter().filter_map(|(column, value)| Some((column, value?.to_string())));
        self.filter.terms().into_iter().chain(own).unique().collect()
    }
}

fn matching(query: &DecisionQuery, period: Period) -> decisions::BoxedQuery<'_, Pg> {
    let mut matching = query.filter.query(period);
    if let Some(app) = &query.only_app {
        matching = matching.filter(decisions::app.eq(app));
    }
    if let Some(actor) = &query.only_actor {
        matching = match query.includes_anonymous {
            true => matching.filter(decisions::actor.eq(actor).or(decisions::actor.is_null())),
            false => matching.filter(decisions::actor.eq(actor)),
        };
    }
    if let Some(configurations) = &query.only_configurations {
        matching = matching.filter(decisions::configuration.eq_any(configurations));
    }
    matching
}

async fn load(connection: &mut Connection, query: decisions::BoxedQuery<'_, Pg>) -> Result<Vec<LoggedDecision>> {
    Ok(query.select(LoggedDecision::as_select()).load(connection).await?)
}

/// The decisions come without their arguments, which only [`add_arguments`] reads.
impl Log for LoggedDecision {
    const ROLLUP: &Rollup = &DECISION_ROLLUP;
    type Filter = DecisionQuery;

    async fn newest(
        connection: &mut Connection,
        query: &DecisionQuery,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Vec<Self>> {
        load(connection, seek!(matching(query, period), page, newest_first(decisions::occurred_at, decisions::id)))
            .await
    }
}

pub async fn oldest_first(
    connection: &mut Connection,
    query: &DecisionQuery,
    mut period: Period,
    page: &Seek<TimeAndId>,
) -> Result<Slice<LoggedDecision>> {
    period.since = period.since.max(page.after.as_ref().map(|(time, _)| time.0));
    let mut rows = Vec::new();
    for days in LogTable::Decisions.days(connection, period).await?.chunks(MAX_DAYS_PER_STATEMENT) {
        let on_days =
            decisions::occurred_at.ge(start_of(days[0])).and(decisions::occurred_at.lt(end_of(days[days.len() - 1])));
        let mut next = matching(query, period).filter(on_days).order((decisions::occurred_at, decisions::id));
        if let Some((time, id)) = &page.after {
            next = next.filter(decisions::occurred_at.gt(time.0).or(decisions::id.gt(id)));
        }
        rows.extend(load(connection, next.limit(page.rows_to_fetch() - rows.len() as i64)).await?);
        if rows.len() > page.limit {
            break;
        }
    }
    Ok(Slice::of(rows, page.limit))
}

/// Returns the decisions with these keys, in any order.
pub async fn find(connection: &mut Connection, keys: &[TimeAndId]) -> Result<Vec<LoggedDecision>> {
    load(connection, with_keys!(decisions::table.into_boxed(), decisions, keys)).await
}

/// Reads the arguments of the page's decisions, and ends the page early if they are too large for one. Returns their
/// size.
pub async fn add_arguments(
    connection: &mut Connection,
    keys: &Keyring,
    page: &mut Slice<LoggedDecision>,
) -> Result<usize> {
    let (count, bytes) = rows_that_fit(&page.rows.iter().map(|row| row.argument_bytes).collect_vec(), usize::MAX);
    if count < page.rows.len() {
        page.rows.truncate(count);
        page.next = page.rows.last().map(Keyed::key);
    }
    let recorded = page.rows.iter().filter(|row| row.argument_bytes.is_some()).map(Keyed::key).collect_vec();
    if recorded.is_empty() {
        return Ok(0);
    }
    let query =
        with_keys!(decisions::table.into_boxed(), decisions, recorded).select((decisions::id, decisions::arguments));
    let mut found = HashMap::<Name, Option<StoredContent>>::from_iter(query.load(connection).await?);
    for row in &mut page.rows {
        row.arguments = found.remove(&*row.id).flatten();
        keys.open(RECORDED_ARGUMENTS.at(*row.occurred_at, &row.id), &mut row.arguments)?;
    }
    Ok(bytes)
}

/// Returns the time from which on the period has only about `count` decisions, or `None` if it has no more than that.
pub async fn start_of_newest(
    connection: &mut Connection,
    query: &DecisionQuery,
    period: Period,
    mut count: i64,
) -> Result<Option<DateTime<Utc>>> {
    for day in LogTable::Decisions.days(connection, period).await?.into_iter().rev() {
        let of_day = || {
            matching(query, period)
                .filter(decisions::occurred_at.ge(start_of(day)).and(decisions::occurred_at.lt(end_of(day))))
        };
        let beyond =
            of_day().select(decisions::occurred_at).order(decisions::occurred_at.desc()).offset(count).limit(1);
        if let Some(time) = beyond.load::<DateTime<Utc>>(connection).await?.pop() {
            return Ok(Some(time + chrono::TimeDelta::microseconds(1)));
        }
        count = (count - of_day().count().get_result::<i64>(connection).await?).max(0);
    }
    Ok(None)
}
