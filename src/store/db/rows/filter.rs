//! Turns the filter of a list into a query on its table.

/// A column's name, and the text of the value that the column must have.
pub type Term = (&'static str, String);

pub trait Filter {
    fn terms(&self) -> Vec<Term>;
}

/// Implements [`Filter`] for a struct from `list_filter!`, and gives it a method `query`, which selects the matching
/// rows of a period. It does not compile unless every field is listed. `set = set_name` names a field's column.
macro_rules! filter {
    ($name:ident for $table:ident { $($field:ident $(= $column:ident)?),+ $(,)? }) => {
        impl $crate::store::db::rows::Filter for $name {
            fn terms(&self) -> Vec<$crate::store::db::rows::Term> {
                let Self { $($field),+ } = self;
                let mut terms = Vec::new();
                $(if let Some(value) = $field {
                    terms.push(($crate::store::db::rows::filter!(@name $($column)? $field), value.to_string()));
                })+
                terms
            }
        }

        impl $name {
            fn query(&self, period: $crate::domain::paging::Period) -> $table::BoxedQuery<'static, diesel::pg::Pg> {
                let mut query = $table::table.into_boxed();
                if let Some(since) = period.since {
                    query = query.filter($table::occurred_at.ge(since));
                }
                if let Some(until) = period.until {
                    query = query.filter($table::occurred_at.lt(until));
                }
                $(if let Some(value) = Clone::clone(&self.$field) {
                    query = query.filter($crate::store::db::rows::filter!(@column $table, $($column)? $field).eq(value));
                })+
                query
            }
        }
    };
    (@name $column:ident $($field:ident)?) => { stringify!($column) };
    (@column $table:ident, $column:ident $($field:ident)?) => { $table::$column };
}
pub(crate) use filter;
