//! The id and the time that every reported record has. Together they make reporting idempotent: a record with the same
//! id and time as a stored one is a duplicate.

use crate::base::input::{self, Fault};
use chrono::{DateTime, TimeDelta, Utc};
use derive_more::Deref;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;
use validator::Validate;

use crate::base::values::{Name, Timestamp};

const MAX_AGE: TimeDelta = TimeDelta::days(1_000);
const MAX_TIME_AHEAD: TimeDelta = TimeDelta::hours(1);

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

/// When a reported record happened. Whoever reads one from a request must [resolve](Self::resolve) it before using it.
#[derive(Debug, Clone, Copy, Default, Deref, Deserialize)]
#[serde(from = "Option<Timestamp>")]
pub struct OccurredAt {
    #[deref]
    time: DateTime<Utc>,
    is_given: bool,
}

impl OccurredAt {
    /// Fills in `now` if the client gave no time, and refuses a time that is too far from it.
    pub fn resolve(&mut self, now: DateTime<Utc>) -> Result<(), Fault> {
        if self.is_given {
            Self::checked("occurredAt", self.time, now)?;
        } else {
            self.time = now;
        }
        Ok(())
    }

    /// Takes the time that another system gives in `field`.
    pub fn checked(field: &str, time: DateTime<Utc>, now: DateTime<Utc>) -> Result<Self, Fault> {
        let is_plausible = (-MAX_TIME_AHEAD..=MAX_AGE).contains(&(now - time));
        is_plausible
            .then(|| time.into())
            .ok_or_else(|| Fault::at_field(field, "must lie at most 1,000 days back and one hour ahead"))
    }

    pub fn is_given(&self) -> bool {
        self.is_given
    }
}

impl From<DateTime<Utc>> for OccurredAt {
    fn from(time: DateTime<Utc>) -> Self {
        Self { time, is_given: true }
    }
}

impl From<Option<Timestamp>> for OccurredAt {
    fn from(time: Option<Timestamp>) -> Self {
        time.map(|Timestamp(time)| time.into()).unwrap_or_default()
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

    fn occurred_at_mut(&mut self) -> &mut OccurredAt;

    /// Returns whether the client gave an id but no time. A retry would then get a new time, and be stored again.
    fn has_id_without_time(&self) -> bool {
        let (id, time) = self.identity();
        id.is_given && !time.is_given
    }
}

/// Reads and validates one record, and resolves its time.
pub fn read_record<T: DeserializeOwned + Validate + Reported>(json: &str, now: DateTime<Utc>) -> Result<T, Fault> {
    let mut record: T = input::read_until_fault(json)?;
    record.occurred_at_mut().resolve(now).map(|()| record)
}

/// Implements [`Reported`] for structs that have the fields `id` and `occurred_at`.
macro_rules! reported {
    ($($record:ty),+) => {$(
        impl $crate::domain::record::Reported for $record {
            fn identity(&self) -> (&$crate::domain::record::RecordId, &$crate::domain::record::OccurredAt) {
                (&self.id, &self.occurred_at)
            }

            fn occurred_at_mut(&mut self) -> &mut $crate::domain::record::OccurredAt {
                &mut self.occurred_at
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
