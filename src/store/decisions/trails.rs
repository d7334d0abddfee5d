//! The trail of a run: the live tool-call decisions that named it. It holds no content.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use diesel::{
    ExpressionMethods, QueryDsl, Queryable, SelectableHelper,
    sql_types::{Bool, Jsonb, Nullable, Text},
};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    base::values::Name,
    policy::gates::{Reason, Trail, TrailEntry, Verdict},
    store::{
        Connection, Result,
        db::{
            columns::stored_as_json,
            paging::{Keyed, Seek, Slice},
            schema::trail_entries,
            statement::statement,
            unnest::{row, unnest},
        },
    },
};

row! {
    #[derive(Serialize, ToSchema)]
    #[diesel(table_name = trail_entries)]
    #[serde(rename_all = "camelCase")]
    pub struct RunDecision {
        pub run: Name,
        pub occurred_at: DateTime<Utc>,
        pub configuration: Name,
        pub tool: Name,
        pub actor: Option<Name>,
        pub verdict: Verdict,
        /// That of the first gate that refused.
        pub reason: Option<Reason>,
        /// The rule that blocked the call, or that required or waived its approval.
        pub rule: Option<Name>,
        /// The approval that it used or waited for.
        pub approval: Option<Name>,
        pub catalogue_revision: i64,
    }
}

/// How often each tool was allowed. Only the catalogue's tools get in, as all others are blocked.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Allowed(BTreeMap<Name, u64>);

stored_as_json!(Allowed);

/// What is known under a run's id, from its record or from its trail.
#[derive(Debug, Clone, Queryable)]
pub struct RunState {
    pub run: Name,
    pub app: Name,
    pub actor: Option<Name>,
    pub has_ended: bool,
    allowed: Allowed,
}

impl RunState {
    pub fn new(run: Name, app: Name, actor: Option<Name>) -> Self {
        Self { run, app, actor, has_ended: false, allowed: Allowed::default() }
    }

    pub fn note(&mut self, decision: &RunDecision) {
        if decision.verdict != Verdict::Blocked {
            *self.allowed.0.entry(decision.tool.clone()).or_default() +=
                u64::from(decision.verdict == Verdict::Allowed);
        }
    }

    pub fn trail(&self) -> Trail {
        let tools =
            self.allowed.0.iter().map(|(tool, &allowed)| (tool.clone(), TrailEntry { allowed, any_not_blocked: true }));
        Trail { run_has_ended: self.has_ended, tools: tools.collect() }
    }
}

/// Those of the runs that have a record or a trail.
pub async fn states(connection: &mut Connection, runs: Vec<&Name>) -> Result<Vec<RunState>> {
    let states = statement(
        "SELECT coalesce(r.id, t.run), coalesce(r.app, t.app), CASE WHEN r.app IS NULL THEN t.actor ELSE r.actor END,
                r.ended_at IS NOT NULL, coalesce(t.tools, '{}')
         FROM (SELECT id, app, actor, ended_at FROM runs WHERE id = ANY ($1)) r
         FULL JOIN (SELECT run, app, actor, tools FROM trails WHERE run = ANY ($1)) t ON t.run = r.id",
    );
    Ok(states.bind(runs).prepared().rows::<(Text, Text, Nullable<Text>, Bool, Jsonb)>().load(connection).await?)
}

/// The caller's transaction holds the locks of the runs, whose `states` have noted the decisions.
pub async fn append(connection: &Connection, decisions: &[&RunDecision], states: &[&RunState]) -> Result<()> {
    if decisions.is_empty() {
        return Ok(());
    }
    let entries = RunDecision::unnest(decisions.iter().copied()).insert_into("trail_entries", "");
    let now = crate::store::db::record::now();
    let heads = unnest!(states, |it| { run: &it.run, app: &it.app, actor: it.actor.as_ref(), last_at: now, tools: &it.allowed });
    let heads = heads
        .insert_into("trails", "ON CONFLICT (run) DO UPDATE SET last_at = excluded.last_at, tools = excluded.tools");
    futures_util::try_join!(
        entries.prepared().execute(&mut &*connection),
        heads.prepared().execute(&mut &*connection)
    )?;
    Ok(())
}

/// A decision with its place in the trail.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Numbered(#[serde(skip)] i64, pub RunDecision);

impl Keyed for Numbered {
    type Key = i64;

    fn key(&self) -> i64 {
        self.0
    }
}

/// Oldest first.
pub async fn list(connection: &mut Connection, run: &Name, page: &Seek<i64>) -> Result<Slice<Numbered>> {
    let behind =
        trail_entries::table.filter(trail_entries::run.eq(run)).filter(trail_entries::seq.gt(page.after.unwrap_or(0)));
    let query = behind
        .order(trail_entries::seq)
        .limit(page.rows_to_fetch())
        .select((trail_entries::seq, RunDecision::as_select()));
    Ok(Slice::of(query.load(connection).await?.into_iter().map(|(seq, decision)| Numbered(seq, decision)), page.limit))
}
