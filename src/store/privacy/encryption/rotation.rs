//! Rewrites all content under the first key, a page a commit, so that it can be killed and run beside any other work.

use chrono::{DateTime, Utc};
use diesel::sql_types::{BigInt, Integer, Nullable, Text, Timestamptz};
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use super::{CONTENT_COLUMNS, ContentColumn, Keyring, Sealer, StoredContent, keyring::Key, registry};
use crate::{
    base::values::Name,
    store::{
        Blame, Database, Result, StoreError,
        db::{
            connection::{BY_HASH, BY_INDEX},
            paging::fitting,
            statement::{Statement, statement},
            unnest::unnest,
        },
    },
};

const ROWS_A_PAGE: usize = 1_000;
const MOST_CONFLICTS: usize = 20;

/// A row's parent, time and id.
type Identity = (String, DateTime<Utc>, String);
type IdentitySql = (Text, Timestamptz, Text);

#[derive(Default)]
pub struct Progress {
    pub rows: usize,
    pub rewritten: usize,
    /// The ids of rows that do not decrypt. They are left as they are.
    pub damaged: Vec<String>,
}

pub struct Rotation<'a> {
    pub database: &'a Database,
    pub keys: &'a Keyring,
}

impl Rotation<'_> {
    /// Tells `report` of each page, and whether it was its column's last. Unless some content is damaged, the database
    /// then no longer needs the keys that nobody has written with meanwhile. Says whether all content was read.
    pub async fn run(&self, report: impl Fn(&ContentColumn, &Progress, bool)) -> Result<bool> {
        let Some(key) = self.keys.writing() else { return Ok(false) };
        let (id, mut is_whole) = (Name::from(uuid::Uuid::now_v7()), true);
        self.keys.begin_retiring(self.database, &id).await?;
        for column in CONTENT_COLUMNS {
            let (mut after, mut progress, mut conflicts) = (Some(Identity::default()), Progress::default(), 0);
            while let Some(start) = &after {
                match self.rewrite_page(key, column, start, &mut progress).await {
                    Err(error) if error.blame() == Blame::Conflict && conflicts < MOST_CONFLICTS => conflicts += 1,
                    outcome => (after, conflicts) = (outcome?, 0),
                }
                report(column, &progress, after.is_none());
            }
            is_whole &= progress.damaged.is_empty();
        }
        if is_whole {
            registry::retire(&mut *self.database.connection().await?, &id).await?;
        }
        Ok(is_whole)
    }

    /// Gives the page's last row. It reads the sizes first, so that a page of large content is short.
    async fn rewrite_page(
        &self,
        key: &Key,
        column: &ContentColumn,
        after: &Identity,
        progress: &mut Progress,
    ) -> Result<Option<Identity>> {
        let mut transaction = self.database.transaction_with(&format!("{BY_INDEX}; {BY_HASH}")).await?;
        let sealer = self.keys.sealer(&transaction).await?;
        let (ContentColumn { table, name, .. }, identity, order) = (column, column.identity(), column.key(None));
        let (is_stale, is_behind) =
            (format!("NOT starts_with({name}, '{}')", key.label()), format!("({order}) > ({})", column.key(Some(1))));

        let sizes = statement(format!(
            "SELECT {identity}, CASE WHEN {is_stale} THEN octet_length({name}) END FROM {table}
             WHERE {is_behind} ORDER BY {order} LIMIT {ROWS_A_PAGE}"
        ));
        let sizes = bound(sizes, after).rows::<(IdentitySql, Nullable<Integer>)>();
        let (rows, sizes): (Vec<Identity>, Vec<_>) =
            sizes.load::<(Identity, Option<i32>)>(&mut *transaction).await?.into_iter().unzip();
        let (count, bytes) = fitting(&sizes, ROWS_A_PAGE);
        let Some(last) = rows[..count].last() else { return Ok(None) };

        let (mut resealed, mut rewritten, mut damaged) = (Vec::new(), 0, Vec::new());
        if bytes > 0 {
            let on_page = |first| {
                format!("({order}) > ({}) AND ({order}) <= ({})", column.key(Some(first)), column.key(Some(first + 3)))
            };
            let checksum = format!("hashtextextended({name}, 0)");
            let stale = statement(format!(
                "SELECT {identity}, {name}, {checksum} FROM {table} WHERE {} AND {is_stale}",
                on_page(1)
            ));
            let stale = bound(bound(stale, after), last).rows::<(IdentitySql, Nullable<Text>, BigInt)>();
            for (row, content, checksum) in stale.load::<(Identity, _, i64)>(&mut *transaction).await? {
                match reseal(&sealer, column, &row, content) {
                    Err(StoreError::Undecryptable(_)) => damaged.push(row.2),
                    sealed => resealed.push((row, checksum, sealed?)),
                }
            }
            let batch = unnest!(resealed, |((parent, time, id), checksum, sealed)| {
                of_parent: parent, at_time: *time, with_id: id, as_read: *checksum, sealed: sealed.as_ref(),
            });
            // What was written or emptied since it was read stays as it is.
            let update = batch.then(&format!(
                "UPDATE {table} SET {name} = sealed FROM batch
                 WHERE {} AND ({identity}) = (of_parent, at_time, with_id) AND {checksum} = as_read",
                on_page(6)
            ));
            rewritten = bound(bound(update, after), last).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        progress.rows += count;
        progress.rewritten += rewritten;
        progress.damaged.extend(damaged);
        Ok(Some(last.clone()))
    }
}

fn bound<'a>(statement: Statement<'a>, (parent, time, id): &'a Identity) -> Statement<'a> {
    statement.bind(parent).bind(time).bind(id)
}

fn reseal(
    sealer: &Sealer,
    column: &ContentColumn,
    (parent, time, id): &Identity,
    mut content: Option<StoredContent>,
) -> Result<Option<String>> {
    let address = column.within(parent, *time, id);
    sealer.open(address, &mut content)?;
    Ok(sealer.seal(address, content.as_ref().map(StoredContent::text)).map(Into::into))
}

impl ContentColumn {
    /// The SQL for a row's [`Identity`].
    fn identity(&self) -> String {
        let time = if self.has_time { "occurred_at" } else { "'epoch'::timestamptz" };
        format!("{}, {time}, id", self.parent.unwrap_or("''::text"))
    }

    /// The columns of its unique index, or the parameters for them in an [`Identity`] that is bound from `first` on.
    fn key(&self, first: Option<usize>) -> String {
        let parts = [self.parent, self.has_time.then_some("occurred_at"), Some("id")].into_iter().enumerate();
        let written = |at, name: &str| first.map_or(name.to_owned(), |first| format!("${}", first + at));
        parts.filter_map(|(at, name)| Some(written(at, name?))).join(", ")
    }
}
