//! SQL text that cannot contain a user's input. Such input reaches the database only as a bound parameter.

use std::{borrow::Cow, fmt};

use chrono::{DateTime, Utc};
use diesel::{
    QueryResult, Selectable,
    pg::{Pg, PgQueryBuilder},
    query_builder::{QueryBuilder, QueryFragment},
};

/// A piece of SQL, which can be made only from literals, numbers and other [`Fragment`]s.
#[derive(Debug, Clone, Default, PartialEq, derive_more::Display)]
pub struct Sql(Cow<'static, str>);

/// A value whose text is safe to put into SQL as it is.
pub trait Fragment: fmt::Display {}

/// A time as a quoted SQL literal. Unlike a parameter, it can be part of a message with several statements.
#[derive(Clone, Copy, derive_more::Display)]
#[display("'{_0}'")]
pub struct TimeLiteral(pub DateTime<Utc>);

impl Fragment for TimeLiteral {}
impl Fragment for Sql {}
impl Fragment for &'static str {}
impl Fragment for i32 {}
impl Fragment for i64 {}
impl Fragment for u32 {}
impl Fragment for usize {}
impl<T: Fragment> Fragment for &T {}

impl From<&'static str> for Sql {
    fn from(literal: &'static str) -> Self {
        Self(literal.into())
    }
}

impl From<&Sql> for Sql {
    fn from(sql: &Sql) -> Self {
        sql.clone()
    }
}

impl Sql {
    pub const fn literal(text: &'static str) -> Self {
        Self(Cow::Borrowed(text))
    }

    pub fn join(fragments: impl IntoIterator<Item: Fragment>, separator: &'static str) -> Self {
        Self(itertools::join(fragments, separator).into())
    }

    /// Lists the columns that a type is read from.
    pub fn of_columns<T: Selectable<Pg, SelectExpression: QueryFragment<Pg>>>() -> QueryResult<Self> {
        let mut builder = PgQueryBuilder::new();
        T::construct_selection().to_sql(&mut builder, &Pg)?;
        Ok(Self(builder.finish().into()))
    }

    /// Only [`sql!`] calls this, after it has checked the arguments.
    #[doc(hidden)]
    pub fn from_checked_format(text: fmt::Arguments) -> Self {
        Self(fmt::format(text).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[doc(hidden)]
pub fn checked(fragment: &impl Fragment) -> &dyn fmt::Display {
    fragment
}

/// Works like `format!`, but each placeholder must be listed and be a [`Fragment`]:
/// `sql!("DELETE FROM {table} LIMIT {count}", table, count = 2 * BATCH)`.
macro_rules! sql {
    ($text:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        // `concat!` keeps the placeholders from capturing variables, which would bypass the check.
        let sql = $crate::store::db::sql::Sql::from_checked_format(format_args!(
            concat!($text)
            $(, $name = $crate::store::db::sql::checked(&$crate::store::db::sql::sql!(@value $name $(= $value)?)))*
        ));
        // The `let` drops the format arguments, which are not `Send`, before the caller awaits anything.
        sql
    }};
    (@value $name:ident) => { $name };
    (@value $name:ident = $value:expr) => { $value };
}
pub(crate) use sql;
