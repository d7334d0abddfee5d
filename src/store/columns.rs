//! How the domain's types are stored.

use std::io::Write;

use chrono::{DateTime, Utc};
use diesel::{
    deserialize::{self, FromSql, Queryable},
    expression::AsExpression,
    internal::derives::as_expression::Bound,
    pg::{Pg, PgValue},
    serialize::{self, IsNull, Output, ToSql},
    sql_types::{Array, BigInt, Binary, Bool, Double, Integer, Jsonb, Nullable, Numeric, SqlType, Text, Timestamptz},
};
use rust_decimal::Decimal;

use super::{
    content::{RunEventKind, RunStatus},
    jobs::{CategoryResults, RunOutcome, Trigger},
    record::{OccurredAt, RecordId, StoredJson},
    revisions::Subject,
    rollups::{Dimension, Span},
    tokens::Permission,
};
use crate::policy::{
    catalogue::{Action, Kind},
    complexity::{Complexity, Shape},
    gates::EventKind,
    jobs::JobName,
    retention::{Category, WindowSource},
    routing::RoutingSummary,
    spending::Spender,
    values::{ContextSource, Count, Label, Money, Name},
    vocabulary::{DataClass, Operation, PrivacyLevel, TrustLevel, TrustZone},
};

/// The SQL type that a value is bound as.
pub trait Column {
    type Sql: SqlType + 'static;
}

impl<T: Column + ?Sized> Column for &T {
    type Sql = T::Sql;
}

impl<T: Column> Column for Option<T> {
    type Sql = Nullable<T::Sql>;
}

impl<T: Column> Column for Vec<T> {
    type Sql = Array<T::Sql>;
}

macro_rules! built_in {
    ($($rust:ty => $sql:ty),+) => {
        $(impl Column for $rust { type Sql = $sql; })+
    };
}

built_in!(str => Text, String => Text, bool => Bool, i32 => Integer, i64 => BigInt, f64 => Double, [u8] => Binary);
built_in!(DateTime<Utc> => Timestamptz);

/// What diesel's derive would write, which the pure types cannot carry.
macro_rules! bound_as {
    ($rust:ty: $($sql:ty),+) => {$(
        impl AsExpression<$sql> for $rust {
            type Expression = Bound<$sql, Self>;

            fn as_expression(self) -> Self::Expression {
                Bound::new(self)
            }
        }
    )+};
}

/// Declares how values of some types are written to and read from columns of one SQL type.
macro_rules! stored_as {
    ($sql:ident, |$value:ident, $out:ident| $write:expr, |$raw:ident| $read:expr; $($rust:ty),+) => {$(
        bound_as!($rust: $sql, Nullable<$sql>);
        bound_as!(&$rust: $sql, Nullable<$sql>);

        impl Queryable<$sql, Pg> for $rust {
            type Row = Self;

            fn build(row: Self) -> deserialize::Result<Self> {
                Ok(row)
            }
        }

        impl ToSql<Nullable<$sql>, Pg> for $rust {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
                ToSql::<$sql, Pg>::to_sql(self, out)
            }
        }

        impl Column for $rust {
            type Sql = $sql;
        }

        impl ToSql<$sql, Pg> for $rust {
            fn to_sql<'b>(&'b self, $out: &mut Output<'b, '_, Pg>) -> serialize::Result {
                let $value = self;
                $write
            }
        }

        impl FromSql<$sql, Pg> for $rust {
            fn from_sql($raw: PgValue<'_>) -> deserialize::Result<Self> {
                Ok($read)
            }
        }
    )+};
}

fn put_text(text: &str, out: &mut Output<'_, '_, Pg>) -> serialize::Result {
    out.write_all(text.as_bytes())?;
    Ok(IsNull::No)
}

fn put<Sql>(value: impl ToSql<Sql, Pg>, out: &mut Output<'_, '_, Pg>) -> serialize::Result {
    value.to_sql(&mut out.reborrow())
}

stored_as! {
    Text, |value, out| put_text(value, out), |raw| str::from_utf8(raw.as_bytes())?.parse()?;
    Name, Label, ContextSource
}

stored_as! {
    Text, |word, out| put_text(word.into(), out), |raw| str::from_utf8(raw.as_bytes())?.parse()?;
    Action, Category, DataClass, Dimension, EventKind, JobName, Kind, Operation, Permission, PrivacyLevel, RunEventKind,
    RunOutcome, RunStatus, Shape, Span, Spender, Subject, Trigger, TrustLevel, TrustZone, WindowSource
}

stored_as! {
    Text, |id, out| put_text(id, out), |raw| Name::from_sql(raw)?.into();
    RecordId
}

stored_as! {
    Text, |json, out| put_text(json.get(), out), |raw| serde_json::from_slice(raw.as_bytes())?;
    StoredJson
}

stored_as! {
    Timestamptz, |time, out| put::<Timestamptz>(**time, out),
    |raw| <DateTime<Utc> as FromSql<Timestamptz, Pg>>::from_sql(raw)?.into();
    OccurredAt
}

stored_as! {
    Integer, |count, out| put::<Integer>(i32::from(*count), out),
    |raw| Count::saturating(<i32 as FromSql<Integer, Pg>>::from_sql(raw)?);
    Count
}

stored_as! {
    Numeric, |money, out| put::<Numeric>(money.0, out), |raw| Money(<Decimal as FromSql<Numeric, Pg>>::from_sql(raw)?);
    Money
}

// On the wire, jsonb is a version byte and then the text.
stored_as! {
    Jsonb,
    |value, out| {
        out.write_all(&[1])?;
        serde_json::to_writer(out, value)?;
        Ok(IsNull::No)
    },
    |raw| serde_json::from_slice(raw.as_bytes().get(1..).unwrap_or_default())?;
    RoutingSummary, Complexity, CategoryResults
}
