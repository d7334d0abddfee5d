//! How the domain's types are stored. The store's own types say so where they are declared.

use chrono::{DateTime, Utc};
use diesel::{
    pg::Pg,
    serialize::{self, Output, ToSql},
    sql_types::{Array, BigInt, Binary, Bool, Double, Integer, Nullable, Numeric, SqlType, Text, Timestamptz},
};
use rust_decimal::Decimal;

use crate::{
    base::{
        values::{ContextSource, Count, Label, Money, Name},
        vocabulary::{DataClass, Operation, PrivacyLevel, TrustLevel, TrustZone},
    },
    policy::{
        approvals::{ApprovalStatus, ApproverSets},
        callers::Permission,
        catalogue::{Action, Kind},
        complexity::Complexity,
        gates::{EventKind, Reason, Verdict},
        jobs::JobName,
        retention::{Category, WindowSource},
        routing::RoutingSummary,
        spending::Spender,
    },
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

pub fn put<Sql>(value: impl ToSql<Sql, Pg>, out: &mut Output<'_, '_, Pg>) -> serialize::Result {
    value.to_sql(&mut out.reborrow())
}

/// Stores types as a plain one that diesel knows: `stored_as!(Sql as Plain, |value| …, |plain| …; Type, …)`.
macro_rules! stored_as {
    ($sql:ty as $plain:ty, |$value:ident| $write:expr, |$read_value:ident| $read:expr; $($rust:ty),+) => {$(const _: () = {
        use diesel::{
            deserialize::{self, FromSql, Queryable},
            expression::AsExpression,
            pg::{Pg, PgValue},
            serialize::{self, Output, ToSql},
            sql_types::Nullable,
        };

        $crate::store::db::columns::stored_as!(@bound $plain, |$value| $write; $rust: $sql, Nullable<$sql>);

        impl $crate::store::db::columns::Column for $rust {
            type Sql = $sql;
        }

        impl Queryable<$sql, Pg> for $rust {
            type Row = Self;

            fn build(row: Self) -> deserialize::Result<Self> {
                Ok(row)
            }
        }

        impl FromSql<$sql, Pg> for $rust {
            fn from_sql(raw: PgValue<'_>) -> deserialize::Result<Self> {
                let $read_value = <$plain as FromSql<$sql, Pg>>::from_sql(raw)?;
                Ok($read)
            }
        }
    };)+};
    (@bound $plain:ty, |$value:ident| $write:expr; $rust:ty: $sql:ty $(, $also:ty)?) => {
        $crate::store::db::columns::stored_as!(@one $plain, |$value| $write; $rust: $sql, $sql);
        $($crate::store::db::columns::stored_as!(@one $plain, |$value| $write; $rust: $sql, $also);)?
    };
    (@one $plain:ty, |$value:ident| $write:expr; $rust:ty: $sql:ty, $bound:ty) => {
        impl AsExpression<$bound> for &$rust {
            type Expression = <$plain as AsExpression<$bound>>::Expression;

            fn as_expression(self) -> Self::Expression {
                let $value = self;
                <$plain as AsExpression<$bound>>::as_expression($write.into())
            }
        }

        impl AsExpression<$bound> for $rust {
            type Expression = <$plain as AsExpression<$bound>>::Expression;

            fn as_expression(self) -> Self::Expression {
                AsExpression::<$bound>::as_expression(&self)
            }
        }

        impl ToSql<$bound, Pg> for $rust {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
                let $value = self;
                $crate::store::db::columns::put::<$sql>($write, out)
            }
        }
    };
}
pub(crate) use stored_as;

/// Stores the words of vocabularies as text.
macro_rules! stored_as_word {
    ($($rust:ty),+) => {
        $crate::store::db::columns::stored_as!(
            diesel::sql_types::Text as String, |word| <&str>::from(word), |text| text.parse()?; $($rust),+
        );
    };
}
pub(crate) use stored_as_word;

macro_rules! stored_as_json {
    ($($rust:ty),+) => {
        $crate::store::db::columns::stored_as!(
            diesel::sql_types::Jsonb as serde_json::Value,
            |value| serde_json::json!(value),
            |json| $crate::store::db::stored_json::from_value(json)?;
            $($rust),+
        );
    };
}
pub(crate) use stored_as_json;

stored_as!(Text as String, |text| &**text, |text| text.parse()?; Name, Label, ContextSource);
stored_as!(Integer as i32, |count| i32::from(*count), |count| Count::saturating(count); Count);
stored_as!(Numeric as Decimal, |money| money.0, |amount| Money(amount); Money);
stored_as_json!(ApproverSets, RoutingSummary, Complexity);
stored_as_word!(
    Action,
    ApprovalStatus,
    Reason,
    Verdict,
    Category,
    DataClass,
    EventKind,
    JobName,
    Kind,
    Operation,
    Permission,
    PrivacyLevel,
    Spender,
    TrustLevel,
    TrustZone,
    WindowSource
);
