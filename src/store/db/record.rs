//! What all reported records share: an id and a time, which together make a resend a duplicate.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use derive_more::Deref;
use diesel::sql_types::{Text, Timestamptz};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use super::columns::stored_as;
use crate::base::values::{Name, Timestamp};

const OLDEST: TimeDelta = TimeDelta::days(1_000);
const FURTHEST_AHEAD: TimeDelta = TimeDelta::hours(1);

/// The time as precisely as Postgres keeps it.
pub fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(6)
}

/// Made up unless given. A record with the same `id` and `occurredAt` as a stored one is a duplicate.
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

/// Now unless given. It may lie up to 1,000 days back and one hour ahead.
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
        let is_plausible = (-FURTHEST_AHEAD..=OLDEST).contains(&(Utc::now() - time));
        is_plausible.then(|| time.into()).ok_or("must lie at most 1,000 days back and one hour ahead")
    }
}

impl Serialize for OccurredAt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.time.serialize(serializer)
    }
}

/// Describes a type in the specification as the type that it is written as.
macro_rules! written_as {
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

written_as!(
    RecordId = Name,
    "Made up unless given; if given, so must `occurredAt` be. The two make a resend a duplicate."
);
written_as!(OccurredAt = Timestamp, "Now unless given. It may lie up to 1,000 days back and one hour ahead.");

/// A record that a client reports in batches.
pub trait Reported {
    fn identity(&self) -> (&RecordId, &OccurredAt);

    /// Without its time, an id could not make a retry safe.
    fn has_id_without_time(&self) -> bool {
        let (id, time) = self.identity();
        id.is_given && !time.is_given
    }
}

macro_rules! reported {
    ($($record:ty),+) => {$(
        impl $crate::store::db::record::Reported for $record {
            fn identity(&self) -> (&$crate::store::db::record::RecordId, &$crate::store::db::record::OccurredAt) {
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

pub fn weight_of(json: &Option<StoredJson>) -> usize {
    json.as_ref().map_or(0, |json| json.get().len())
}

stored_as!(Text as String, |id| &***id, |text| text.parse::<Name>()?.into(); RecordId);
stored_as!(Timestamptz as DateTime<Utc>, |time| **time, |time| time.into(); OccurredAt);
stored_as!(Text as String, |json| json.get(), |text| StoredJson(RawValue::from_string(text)?); StoredJson);
