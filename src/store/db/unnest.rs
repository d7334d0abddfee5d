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
        self.read_by(|rows| format!("INSERT INTO {table} ({columns}) SELECT {columns} FROM {rows}"))
    }

    pub fn insert_into(self, table: &str, then: &str) -> Statement<'a> {
        let insertion = self.insertion(table);
        self.statement(format!("{insertion} {then}"))
    }

    /// The SQL that `read` makes of the rows, which get only the columns that it names. For a statement that reads them
    /// several times: Citus would copy a common table to every worker, and parse all of it for each reader.
    pub fn read_by(&self, read: impl Fn(&str) -> String) -> String {
        let sql = read("");
        let named = self.values().filter(|(name, _)| sql.contains(name));
        read(&format!("(SELECT {}) batch", named.map(|(name, values)| format!("{values} AS {name}")).join(", ")))
    }

    /// `sql` is made of parts from [`Self::read_by`].
    pub fn statement(self, sql: String) -> Statement<'a> {
        self.arrays.with_sql(sql)
    }

    fn values(&self) -> impl Iterator<Item = (&'static str, String)> {
        // In a subquery, the count does not make Postgres plan each execution anew.
        let place = ("place", "generate_series(1, (SELECT cardinality($1)))".to_owned());
        self.columns.iter().zip(1..).map(|(&name, number)| (name, format!("unnest(${number})"))).chain([place])
    }

    /// `sql` may begin with further common tables. `batch` also has each row's `place`, from 1.
    pub fn then(self, sql: &str) -> Statement<'a> {
        let columns = self.values().map(|(name, values)| format!("{values} AS {name}")).join(", ");
        self.statement(format!("WITH batch AS MATERIALIZED (SELECT {columns}) {sql}"))
    }
}

/// `unnest!(rows, |row| { column: value, … })`
macro_rules! unnest {
    ($rows:expr, |$row:pat_param| { $($column:ident: $value:expr),+ $(,)? }) => {{
        #[allow(unused_variables)]
        let columns = $crate::store::db::unnest::Unnest::default()
            $(.column(stringify!($column), $rows.iter().map(|$row| $value)))+;
        columns
    }};
}
pub(crate) use unnest;

/// Declares a struct whose fields are a table's columns, so that a new field is written and read
/// without being named again.
macro_rules! row {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty),+ $(,)? }) => {
        #[derive(diesel::Queryable, diesel::Selectable)]
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type),+ }

        impl $name {
            fn unnest<'a>(rows: impl Iterator<Item = &'a Self> + Clone) -> $crate::store::db::unnest::Unnest<'a> {
                $crate::store::db::unnest::Unnest::default()
                    $(.column(stringify!($field), rows.clone().map(|row| &row.$field)))+
            }
        }
    };
}
pub(crate) use row;
