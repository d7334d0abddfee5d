//! The id and the time that every reported record has. Together they make reporting idempotent: a record with the same
//! id and time as a stored one is a duplicate.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use derive_more::Deref;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::base::values::{Name, Timestamp};

const MAX_AGE: TimeDelta = TimeDelta::days(1_000);
const MAX_TIME_AHEAD: TimeDelta = TimeDelta::hours(1);

/// Returns the current time, cut to the microseconds that Postgres keeps.
pub fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(6)
}

/// The id of a reported record, which is generated unless the client gave one.
#[derive(Debug, Clone, Deref, Deserialize)]
#[serde(from = "Option<Name>")]
pub struct RecordId {
    #[deref]
    name: Name,
    is_given: bool,
}

impl Default for RecordId {
    fn default() -> Self {
        Self { name: Uuid::now_v7().into(), is_given: false }
    }
}

impl RecordId {
    pub fn is_given(&self) -> bool {
        self.is_given
    }
}

impl From<Name> for RecordId {
    fn from(name: Name) -> Self {
        Self { name, is_given: true }
    }
}

impl From<Option<Name>> for RecordId {
    fn from(name: Option<Name>) -> Self {
        name.map(Into::into).unwrap_or_default()
    }
}

impl Serialize for RecordId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}

/// The time of a reported record, which is the time of its arrival unless the client gave one.
#[derive(Debug, Clone, Copy, Deref, Deserialize)]
#[serde(try_from = "Option<Timestamp>")]
pub struct OccurredAt {
    #[deref]
    time: DateTime<Utc>,
    is_given: bool,
}

impl Default for OccurredAt {
    fn default() -> Self {
        Self { time: now(), is_given: false }
    }
}

impl OccurredAt {
    pub fn is_given(&self) -> bool {
        self.is_given
    }
}

impl From<DateTime<Utc>> for OccurredAt {
    fn from(time: DateTime<Utc>) -> Self {
        Self { time, is_given: true }
    }
}

impl TryFrom<Option<Timestamp>> for OccurredAt {
    type Error = &'static str;

    fn try_from(time: Option<Timestamp>) -> Result<Self, Self::Error> {
        let Some(Timestamp(time)) = time else { return Ok(Self::default()) };
        let is_plausible = (-MAX_TIME_AHEAD..=MAX_AGE).contains(&(Utc::now() - time));
        is_plausible.then(|| time.into()).ok_or("must lie at most 1,000 days back and one hour ahead")
    }
}

impl Serialize for OccurredAt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.time.serialize(serializer)
    }
}

/// Gives a type the OpenAPI schema of the type that it is serialised as, with a description of its own.
macro_rules! schema_like {
    ($type:ident = $written:ty, $description:literal) => {
        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let mut schema = <$written>::schema();
                if let utoipa::openapi::RefOr::T(utoipa::openapi::Schema::Object(object)) = &mut schema {
                    object.description = Some($description.into());
                }
                schema
            }
        }
        impl ToSchema for $type {}
    };
}

schema_like!(
    RecordId = Name,
    "The record's id, which is generated if it is left out. If it is given, `occurredAt` must be given too. \
     A record with the same `id` and `occurredAt` as a stored one is a duplicate."
);
schema_like!(
    OccurredAt = Timestamp,
    "When it happened; the default is now. It may be up to 1,000 days in the past and one hour in the future."
);

/// A record that a client reports in batches.
pub trait Reported {
    fn identity(&self) -> (&RecordId, &OccurredAt);

    /// Returns whether the client gave an id but no time. A retry would then get a new time, and be stored again.
    fn has_id_without_time(&self) -> bool {
        let (id, time) = self.identity();
        id.is_given && !time.is_given
    }
}

/// Implements [`Reported`] for structs that have the fields `id` and `occurred_at`.
macro_rules! reported {
    ($($record:ty),+) => {$(
        impl $crate::domain::record::Reported for $record {
            fn identity(&self) -> (&$crate::domain::record::RecordId, &$crate::domain::record::OccurredAt) {
                (&self.id, &self.occurred_at)
            }
        }
    )+};
}
pub(crate) use reported;

/// Any JSON, as it was stored.
#[derive(Debug, Deref, Serialize, Deserialize, ToSchema)]
#[schema(value_type = Value)]
pub struct StoredJson(pub Box<RawValue>);

impl StoredJson {
    pub fn size_bytes(json: &Option<Self>) -> usize {
        json.as_ref().map_or(0, |json| json.get().len())
    }
}
