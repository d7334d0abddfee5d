//! Governance events: what was refused, observed or sent for approval.

use std::borrow::Cow;

use chrono::{DateTime, NaiveDate, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, Queryable};
use diesel_async::{AsyncConnection, RunQueryDsl};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::{
    Connection, Result,
    log::Log,
    paging::{Period, Seek, TimeAndId, filter, seek},
    partitions::{LogTable, end_of, start_of},
    record::{OccurredAt, RecordId, reported},
    rollups::{self, Dimension, Fact, Tallies, Tally, for_each_fact},
    schema::{event_backlog, events},
    statement::{Statement, statement, unnest},
};
use crate::policy::{
    gates::{EventKind, Reason},
    input::or_default,
    values::{ContextSource, Label, Name},
    vocabulary::{DataClass, TrustZone},
};

/// It has no free-text field, so it can hold no content.
#[derive(Debug, Queryable, Serialize, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(examples(json!({"decision": "response_blocked", "configuration": "support-chat", "guardrail": "pii-scan"})))]
pub struct GovernanceEvent {
    #[serde(default)]
    pub id: RecordId,
    #[serde(default)]
    pub occurred_at: OccurredAt,
    pub decision: EventKind,
    pub reason: Option<Label>,
    pub configuration: Option<Name>,
    pub tool: Option<Name>,
    pub actor: Option<Name>,
    pub provider: Option<Name>,
    pub model: Option<Name>,
    pub run: Option<Name>,
    pub correlation_id: Option<Name>,
    pub data_class: Option<DataClass>,
    pub zone: Option<TrustZone>,
    pub ceiling: Option<DataClass>,
    pub source: Option<ContextSource>,
    pub guardrail: Option<Label>,
    /// True if the call went ahead.
    #[serde(default, deserialize_with = "or_default")]
    pub observed_only: bool,
}

reported!(GovernanceEvent);

filter!(EventFilter for events {
    decision: EventKind, reason: Label, configuration: Name, tool: Name, actor: Name, provider: Name, model: Name,
    run: Name, correlation_id: Name, data_class: DataClass, zone: TrustZone, ceiling: DataClass, source: ContextSource,
    guardrail: Label, observed_only: bool,
});

impl Log for GovernanceEvent {
    type Fact = EventFact;
    type Filter = EventFilter;

    fn insertion<'a>(rows: &[&'a Self]) -> Statement<'a> {
        let then = format!(
            ", stored AS (INSERT INTO events SELECT * FROM batch ON CONFLICT DO NOTHING RETURNING *),
               noted AS (INSERT INTO event_backlog SELECT 1, {} FROM stored)
             SELECT occurred_at, id FROM stored",
            EventFact::FROM_ROW
        );
        // In the order of the table's columns.
        unnest!(rows, |event| {
            id: &event.id,
            occurred_at: event.occurred_at,
            decision: event.decision,
            reason: event.reason.as_ref(),
            configuration: event.configuration.as_ref(),
            tool: event.tool.as_ref(),
            actor: event.actor.as_ref(),
            provider: event.provider.as_ref(),
            model: event.model.as_ref(),
            run: event.run.as_ref(),
            correlation_id: event.correlation_id.as_ref(),
            data_class: event.data_class,
            zone: event.zone,
            ceiling: event.ceiling,
            source: event.source.as_ref(),
            guardrail: event.guardrail.as_ref(),
            observed_only: event.observed_only,
        }, then)
    }

    async fn newest(
        connection: &mut Connection,
        filter: &EventFilter,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Vec<Self>> {
        let stretches = match filter.only_profile() {
            Some(wanted) => {
                rollups::hours_with::<EventFact>(connection, Dimension::Profile, period, |it| wanted.matches(it))
                    .await?
            }
            None => vec![period],
        };
        let mut rows = Vec::new();
        for stretch in stretches {
            let rest = Seek { after: page.after.clone(), limit: page.limit - rows.len() };
            rows.extend(
                seek!(filter.query(stretch), rest, newest_first(events::occurred_at, events::id))
                    .load::<Self>(connection)
                    .await?,
            );
            if rows.len() > page.limit {
                break;
            }
        }
        Ok(rows)
    }
}

/// An event's fields that have few values. An index on each would double the cost of recording a
/// decision, so the rollups note which profiles each hour has.
struct Profile<'a>([Option<&'a str>; 6]);

impl<'a> Profile<'a> {
    fn of(
        decision: Option<EventKind>,
        reason: &'a Option<Label>,
        (data_class, zone, ceiling): (Option<DataClass>, Option<TrustZone>, Option<DataClass>),
        observed_only: Option<bool>,
    ) -> Self {
        let mode = observed_only.map(|observed| if observed { "observed" } else { "enforced" });
        Self([
            decision.map(Into::into),
            reason.as_deref(),
            data_class.map(Into::into),
            zone.map(Into::into),
            ceiling.map(Into::into),
            mode,
        ])
    }

    /// None of the fields can hold a blank.
    fn key(&self) -> String {
        self.0.map(Option::unwrap_or_default).join(" ")
    }

    fn matches(&self, key: &str) -> bool {
        self.0.iter().zip(key.split(' ')).all(|(wanted, found)| wanted.is_none_or(|wanted| wanted == found))
    }
}

impl EventFilter {
    /// `None` if it filters on nothing, or on a name, whose index is the better guide.
    fn only_profile(&self) -> Option<Profile<'_>> {
        let Self { decision, ref reason, data_class, zone, ceiling, observed_only, .. } = *self;
        let profile_part =
            Self { decision, reason: reason.clone(), data_class, zone, ceiling, observed_only, ..Self::default() };
        (*self == profile_part && *self != Self::default())
            .then(|| Profile::of(decision, reason, (data_class, zone, ceiling), observed_only))
    }
}

#[derive(Queryable)]
pub struct EventFact {
    weight: i32,
    occurred_at: DateTime<Utc>,
    decision: EventKind,
    reason: Option<Label>,
    configuration: Option<Name>,
    tool: Option<Name>,
    source: Option<ContextSource>,
    observed_only: bool,
    data_class: Option<DataClass>,
    zone: Option<TrustZone>,
    ceiling: Option<DataClass>,
}

impl Fact for EventFact {
    const TABLE: LogTable = LogTable::Events;
    const BACKLOG: &str = "event_backlog";
    const FROM_ROW: &str =
        "occurred_at, decision, reason, configuration, tool, source, observed_only, data_class, zone, ceiling";
    const DIMENSIONS: &[Dimension] = &[
        Dimension::Decision,
        Dimension::Denial,
        Dimension::ToolZone,
        Dimension::ToolOther,
        Dimension::ContextZone,
        Dimension::Profile,
    ];

    type Sql = event_backlog::SqlType;

    fn occurred_at(&self) -> DateTime<Utc> {
        self.occurred_at
    }

    fn keys(&self, dimension: Dimension) -> Option<(&str, Cow<'_, str>)> {
        let [reason, configuration] =
            [self.reason.as_deref(), self.configuration.as_deref()].map(Option::unwrap_or_default);
        let is_over_ceiling = |kind| self.decision == kind && reason == <&str>::from(Reason::TrustZone);
        let (key, subkey) = match dimension {
            Dimension::Decision => (self.decision.into(), None),
            Dimension::Denial if self.decision == EventKind::ToolDenied => (reason, None),
            Dimension::ToolZone if is_over_ceiling(EventKind::ToolDenied) => (configuration, self.tool.as_deref()),
            Dimension::ToolOther if !is_over_ceiling(EventKind::ToolDenied) => {
                (self.configuration.as_deref()?, Some(self.tool.as_deref()?))
            }
            Dimension::ContextZone if is_over_ceiling(EventKind::ContextBlocked) => {
                (configuration, self.source.as_deref())
            }
            Dimension::Profile => {
                let limits = (self.data_class, self.zone, self.ceiling);
                return Some((
                    "",
                    Profile::of(Some(self.decision), &self.reason, limits, Some(self.observed_only)).key().into(),
                ));
            }
            _ => return None,
        };
        Some((key, subkey.unwrap_or_default().into()))
    }

    fn add_to(&self, tally: &mut Tally) {
        tally.count += i64::from(self.weight);
        tally.flagged += i64::from(self.weight) * i64::from(self.observed_only);
        tally.last_at = tally.last_at.max((self.weight > 0).then_some(self.occurred_at));
    }

    async fn drain_backlog(connection: &mut Connection, tallies: &mut Tallies) -> Result<usize> {
        let taken =
            statement("WITH taken AS (DELETE FROM event_backlog RETURNING *) SELECT * FROM taken WHERE weight <> 0");
        for_each_fact(connection, taken, |fact: Self| tallies.count(&fact)).await
    }
}

/// Where an actor's events are about to go, the time last seen becomes that of the others' events.
pub async fn forget_last_seen(connection: &mut Connection, day: NaiveDate, actor: &Name) -> Result<()> {
    let findings = "FROM events WHERE occurred_at >= $1 AND occurred_at < $2 AND reason = 'trustZone'";
    let pair = "decision, coalesce(configuration, ''), coalesce(CASE decision WHEN 'tool_denied' THEN tool ELSE source END, '')";
    let others = statement(format!(
        "SELECT 1, {} {findings} AND actor IS DISTINCT FROM $3 AND ({pair}) IN (SELECT {pair} {findings} AND actor = $3)
         AND EXISTS (SELECT {findings} AND actor = $3)",
        EventFact::FROM_ROW
    ));
    let (shown, others) =
        ([Dimension::ToolZone, Dimension::ContextZone], others.bind(start_of(day)).bind(end_of(day)).bind(actor));
    connection
        .transaction(async |connection| rollups::restate_last_seen::<EventFact>(connection, &shown, others).await)
        .await
}
