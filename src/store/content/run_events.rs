//! The steps of a run.

use chrono::{DateTime, Utc};
use diesel::{
    ExpressionMethods, QueryDsl, Queryable, Selectable, SelectableHelper,
    sql_types::{BigInt, Text},
};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::cleared::{Cleared, in_statements, insert_children};
use crate::{
    base::{
        values::{Count, Name, Timestamp},
        vocabulary::{PrivacyLevel, vocabulary},
    },
    policy::privacy::Content,
    store::{
        Connection, Result, Transaction,
        db::{
            columns::stored_as_word,
            connection::{BY_HASH, BY_INDEX},
            paging::{Keyed, Seek, Slice, TimeAndSequence, content_page, octet_length, seek},
            record::{OccurredAt, RecordId, reported},
            schema::run_events,
            statement::statement,
            unnest::unnest,
        },
        privacy::encryption::{Keyring, RUN_EVENTS, Sealer, StoredContent},
    },
};

vocabulary! {
    RunEventKind { Request, Response, Tool, Approval, Input }
}

stored_as_word!(RunEventKind);

#[derive(Debug, Clone, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(examples(json!({"kind": "request", "provider": "on-prem", "round": 1, "content": {"prompt": "Summarise page 12"}})))]
pub struct RunEventReport {
    #[serde(default)]
    pub id: RecordId,
    #[serde(default)]
    pub occurred_at: OccurredAt,
    pub kind: RunEventKind,
    /// Needed for a request or a response, where the configuration can reach more than one provider.
    pub provider: Option<Name>,
    pub model: Option<Name>,
    pub tool: Option<Name>,
    pub tool_call_id: Option<Name>,
    pub actor: Option<Name>,
    pub approved: Option<bool>,
    pub round: Option<Count>,
    pub duration_ms: Option<Count>,
    pub input_tokens: Option<Count>,
    pub output_tokens: Option<Count>,
    pub content: Option<Content>,
}

reported!(RunEventReport);

#[derive(Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = run_events)]
#[serde(rename_all = "camelCase")]
pub struct RunEvent {
    #[serde(skip)]
    seq: i64,
    id: Name,
    occurred_at: DateTime<Utc>,
    kind: RunEventKind,
    provider: Option<Name>,
    model: Option<Name>,
    tool: Option<Name>,
    tool_call_id: Option<Name>,
    pub actor: Option<Name>,
    approved: Option<bool>,
    round: Option<Count>,
    duration_ms: Option<Count>,
    input_tokens: Option<Count>,
    output_tokens: Option<Count>,
    /// The level that its content is stored at.
    privacy_level: PrivacyLevel,
    /// The size of the content as it arrived, stored or not.
    content_bytes: Option<i32>,
    content: Option<StoredContent>,
}

impl Keyed for RunEvent {
    type Key = TimeAndSequence;

    fn key(&self) -> TimeAndSequence {
        (Timestamp(self.occurred_at), self.seq)
    }
}

/// Each event comes with the id of its run. Says of each whether it was new.
pub async fn insert(
    connection: &mut Connection,
    sealer: &Sealer,
    events: &[Cleared<(Name, RunEventReport)>],
) -> Result<Vec<bool>> {
    let inserting = insert_children(connection, ("run_events", "run_id"), events, |events| {
        unnest!(events, |Cleared { record: (run, record), content, level }| {
            run_id: run,
            id: &record.id,
            occurred_at: record.occurred_at,
            kind: record.kind,
            provider: record.provider.as_ref(),
            model: record.model.as_ref(),
            tool: record.tool.as_ref(),
            tool_call_id: record.tool_call_id.as_ref(),
            actor: record.actor.as_ref(),
            approved: record.approved,
            round: record.round,
            duration_ms: record.duration_ms,
            input_tokens: record.input_tokens,
            output_tokens: record.output_tokens,
            privacy_level: level,
            content_bytes: content.original_bytes(),
            content: sealer.seal(RUN_EVENTS.within(run, *record.occurred_at, &record.id), content.json()),
        })
    });
    inserting.await
}

/// Counts, by run and tool, the approvals that apps have given themselves and noted as events.
pub async fn count_approvals(connection: &mut Connection, runs: Vec<&Name>) -> Result<Vec<(Name, Name, i64)>> {
    // The partial index applies only if its condition is spelled out, and not bound as parameters.
    let counts = statement(
        "SELECT run_id, tool, count(*) FROM run_events
         WHERE run_id = ANY ($1) AND kind = 'approval' AND approved AND tool IS NOT NULL GROUP BY run_id, tool",
    );
    Ok(counts.bind(runs).prepared().rows::<(Text, Text, BigInt)>().load(connection).await?)
}

fn page_of<'a>(run: &'a Name, page: &Seek<TimeAndSequence>) -> run_events::BoxedQuery<'a, diesel::pg::Pg> {
    let of_run = run_events::table.filter(run_events::run_id.eq(run)).into_boxed();
    seek!(of_run, page, oldest_first(run_events::occurred_at, run_events::seq))
}

pub async fn list(
    snapshot: &mut Transaction,
    keys: &Keyring,
    run: &Name,
    page: &Seek<TimeAndSequence>,
) -> Result<Slice<RunEvent>> {
    let page = content_page!(snapshot, page_of(run, page), octet_length(run_events::content), RunEvent, page);
    keys.open_page(page, Some(run), |row| (RUN_EVENTS.at(row.occurred_at, &row.id), &mut row.content))
}

/// An event that is stored at a looser level than its run now has.
#[derive(Queryable, Selectable)]
#[diesel(table_name = run_events)]
pub struct LooseEvent {
    occurred_at: DateTime<Utc>,
    seq: i64,
    id: Name,
    pub content: Option<StoredContent>,
}

impl Keyed for LooseEvent {
    type Key = TimeAndSequence;

    fn key(&self) -> TimeAndSequence {
        (Timestamp(self.occurred_at), self.seq)
    }
}

/// One page of the events that are stored at a looser level than `level`.
pub async fn looser_than(
    transaction: &mut Transaction,
    keys: &Keyring,
    run: &Name,
    level: PrivacyLevel,
    after: Option<TimeAndSequence>,
) -> Result<Slice<LooseEvent>> {
    let looser =
        Vec::from_iter(<PrivacyLevel as strum::VariantArray>::VARIANTS.iter().copied().filter(|&other| other > level));
    let page = Seek { after, limit: 1_000 };
    transaction.run(&format!("{BY_INDEX}; {BY_HASH}")).await?;
    let query = || page_of(run, &page).filter(run_events::privacy_level.eq_any(&looser));
    let page = content_page!(transaction, query(), octet_length(run_events::content), LooseEvent, page);
    keys.open_page(page, Some(run), |row| (RUN_EVENTS.at(row.occurred_at, &row.id), &mut row.content))
}

/// For a page of [`looser_than`]. What the content window has emptied meanwhile stays so.
pub async fn replace_content(
    connection: &mut Connection,
    sealer: &Sealer,
    run: &Name,
    events: &[Cleared<LooseEvent>],
) -> Result<()> {
    for events in in_statements(events) {
        let batch = unnest!(events, |event| {
            seq: event.record.seq,
            content: sealer.seal(RUN_EVENTS.within(run, event.record.occurred_at, &event.record.id), event.content.json()),
            privacy_level: event.level,
        });
        let replace = batch.then(
            "UPDATE run_events e SET content = CASE WHEN e.content IS NOT NULL THEN b.content END, privacy_level = b.privacy_level
             FROM batch b WHERE e.seq = b.seq AND run_id = $4 AND (occurred_at, e.seq) >= ($5, $6) AND (occurred_at, e.seq) <= ($7, $8)",
        );
        let bounds = [&events[0].record, &events[events.len() - 1].record].into_iter();
        bounds
            .fold(replace.bind(run), |it, event| it.bind(event.occurred_at).bind(event.seq))
            .execute(connection)
            .await?;
    }
    Ok(())
}
