//! SQL text that cannot hold a user's input. Such input reaches the database only as a bound parameter.

use std::{borrow::Cow, fmt};

/// It can be made only from literals, numbers and other [`Fragment`]s.
#[derive(Debug, Clone, Default, PartialEq, derive_more::Display)]
pub struct Sql(Cow<'static, str>);

/// A value whose text is safe to put into SQL as it is.
pub trait Fragment: fmt::Display {}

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

// TEMPORARY: this goes once all statements are built with `sql!`.
impl From<String> for Sql {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

// TEMPORARY: so does this.
impl From<&String> for Sql {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl Sql {
    pub const fn literal(text: &'static str) -> Self {
        Self(Cow::Borrowed(text))
    }

    pub fn join(fragments: impl IntoIterator<Item: Fragment>, separator: &'static str) -> Self {
        Self(itertools::join(fragments, separator).into())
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
    ($text:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        // `concat!` keeps the placeholders from capturing variables, which would bypass the check.
        $crate::store::db::sql::Sql::from_checked_format(format_args!(
            concat!($text)
            $(, $name = $crate::store::db::sql::checked(&$crate::store::db::sql::sql!(@value $name $(= $value)?)))*
        ))
    };
    (@value $name:ident) => { $name };
    (@value $name:ident = $value:expr) => { $value };
}
pub(crate) use sql;
