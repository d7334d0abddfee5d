//! The steps of a run.

use chrono::{DateTime, Utc};
use diesel::{
    BoolExpressionMethods, ExpressionMethods, QueryDsl, Queryable, Selectable, SelectableHelper, sql_types::Timestamptz,
};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::{Cleared, in_statements};
use crate::{
    policy::{
        privacy::Content,
        values::{Count, Name, Timestamp},
        vocabulary::{PrivacyLevel, vocabulary},
    },
    store::{
        Connection, Result,
        paging::{Keyed, Seek, Slice, TimeAndSequence, seek},
        record::{OccurredAt, RecordId, StoredJson, reported, weight_of},
        schema::run_events,
        statement::{statement, unnest},
    },
};

vocabulary! {
    RunEventKind { Request, Response, Tool, Approval, Input }
}

#[derive(Debug, Deserialize, ToSchema, Validate)]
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
    actor: Option<Name>,
    approved: Option<bool>,
    round: Option<Count>,
    duration_ms: Option<Count>,
    input_tokens: Option<Count>,
    output_tokens: Option<Count>,
    /// The level that its content is stored at.
    privacy_level: PrivacyLevel,
    /// The size of the content as it arrived, stored or not.
    content_bytes: Option<i32>,
    content: Option<StoredJson>,
}

impl Keyed for RunEvent {
    type Key = TimeAndSequence;

    fn key(&self) -> TimeAndSequence {
        (Timestamp(self.occurred_at), self.seq)
    }

    fn weight(&self) -> usize {
        weight_of(&self.content)
    }
}

/// The times of the events that were new.
pub async fn insert(
    connection: &mut Connection,
    run: &Name,
    events: &[Cleared<RunEventReport>],
) -> Result<Vec<DateTime<Utc>>> {
    let mut times = Vec::new();
    for events in in_statements(events) {
        let insert = unnest!(events, |Cleared { record, content, level }| {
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
            content: content.json(),
        }, "INSERT INTO run_events OVERRIDING USER VALUE SELECT 0, * FROM batch ON CONFLICT DO NOTHING RETURNING occurred_at");
        times.extend(insert.rows::<Timestamptz>().load::<DateTime<Utc>>(connection).await?);
    }
    Ok(times)
}

pub async fn list(connection: &mut Connection, run: &Name, page: &Seek<TimeAndSequence>) -> Result<Slice<RunEvent>> {
    let of_run = run_events::table.filter(run_events::run_id.eq(run)).select(RunEvent::as_select()).into_boxed();
    let query = seek!(of_run, page, oldest_first(run_events::occurred_at, run_events::seq));
    Slice::read(query.load_stream(connection).await?, page.limit).await
}

/// Drops the content of a run's events that are stored at a looser level than `level`.
pub async fn drop_content(connection: &mut Connection, run: &Name, level: PrivacyLevel) -> Result<()> {
    let looser = <PrivacyLevel as strum::VariantArray>::VARIANTS.iter().filter(|&&other| other > level);
    let clear = statement(
        "UPDATE run_events SET content = NULL, privacy_level = $2 WHERE run_id = $1 AND privacy_level = ANY ($3)",
    );
    clear.bind(run).bind(level).bind(Vec::from_iter(looser)).execute(connection).await?;
    Ok(())
}

/// An event's content as it is stored verbatim.
#[derive(Queryable)]
pub struct VerbatimContent {
    pub seq: i64,
    pub content: Option<StoredJson>,
}

impl Keyed for VerbatimContent {
    type Key = i64;

    fn key(&self) -> i64 {
        self.seq
    }

    fn weight(&self) -> usize {
        weight_of(&self.content)
    }
}

/// Some of a run's events that are still at `full`.
pub async fn verbatim(connection: &mut Connection, run: &Name) -> Result<Vec<VerbatimContent>> {
    use run_events::{content, privacy_level, run_id, seq, table};
    let query =
        table.filter(run_id.eq(run).and(privacy_level.eq(PrivacyLevel::Full))).select((seq, content)).limit(1_000);
    Ok(Slice::read(query.load_stream(connection).await?, usize::MAX).await?.rows)
}

pub async fn replace_content(connection: &mut Connection, events: &[Cleared<i64>]) -> Result<()> {
    let replace = unnest!(
        events,
        |event| { seq: event.record, content: event.content.json(), privacy_level: event.level },
        "UPDATE run_events SET content = batch.content, privacy_level = batch.privacy_level FROM batch WHERE run_events.seq = batch.seq"
    );
    replace.execute(connection).await?;
    Ok(())
}
