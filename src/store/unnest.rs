//! Many rows in one statement: each column is bound as an array, and together they are the table `batch`.

use itertools::Itertools;

use super::statement::{Parameter, Statement, statement};

pub struct Unnest<'a> {
    columns: Vec<&'static str>,
    arrays: Statement<'a>,
}

impl Default for Unnest<'_> {
    fn default() -> Self {
        Self { columns: Vec::new(), arrays: statement("") }
    }
}

impl<'a> Unnest<'a> {
    pub fn column<T>(mut self, name: &'static str, values: impl Iterator<Item = T>) -> Self
    where
        Vec<T>: Parameter + 'a,
    {
        self.columns.push(name);
        Self { columns: self.columns, arrays: self.arrays.bind(Vec::from_iter(values)) }
    }

    /// The SQL that inserts the columns so far into those of `table` that have their names.
    pub fn insertion(&self, table: &str) -> String {
        let columns = self.columns.join(", ");
        format!("INSERT INTO {table} ({columns}) SELECT {columns} FROM batch")
    }

    pub fn insert_into(self, table: &str, then: &str) -> Statement<'a> {
        let insertion = self.insertion(table);
        self.then(&format!("{insertion} {then}"))
    }

    /// `sql` may begin with further common tables. `batch` also has each row's `place`, from 1.
    pub fn then(self, sql: &str) -> Statement<'a> {
        let (columns, arrays) =
            (self.columns.join(", "), (1..=self.columns.len()).map(|n| format!("unnest(${n})")).join(", "));
        self.arrays.with_sql(format!(
            "WITH batch ({columns}, place) AS MATERIALIZED (SELECT {arrays}, generate_series(1, (SELECT cardinality($1)))) {sql}"
        ))
    }
}

/// `unnest!(rows, |row| { column: value, … })`
macro_rules! unnest {
    ($rows:expr, |$row:pat_param| { $($column:ident: $value:expr),+ $(,)? }) => {{
        #[allow(unused_variables)]
        let columns = $crate::store::unnest::Unnest::default()
            $(.column(stringify!($column), $rows.iter().map(|$row| $value)))+;
        columns
    }};
}
pub(super) use unnest;

/// Declares a struct whose fields are a table's columns, so that a new field is written and read
/// without being named again.
macro_rules! row {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty),+ $(,)? }) => {
        #[derive(diesel::Queryable, diesel::Selectable)]
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type),+ }

        impl $name {
            fn unnest<'a>(rows: impl Iterator<Item = &'a Self> + Clone) -> $crate::store::unnest::Unnest<'a> {
                $crate::store::unnest::Unnest::default()
                    $(.column(stringify!($field), rows.clone().map(|row| &row.$field)))+
            }
        }
    };
}
pub(super) use row;
