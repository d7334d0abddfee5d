//! The outbox. A notification is committed with its cause, and stays until it is delivered or a day old.

use chrono::{DateTime, Utc};
use diesel::{
    Queryable,
    sql_types::{BigInt, Text},
};
use diesel_async::RunQueryDsl;

use super::{
    Connection, Result,
    db::{record::now, statement::statement, unnest::unnest},
    retention::purge::delete_in_batches,
};
use crate::base::values::Name;

/// The oldest beyond this many are given up, so that a receiver that is down cannot fill the disk.
const LONGEST_BACKLOG: i64 = 100_000;

pub struct Notification {
    /// One with the id of a stored one is not made again.
    pub id: Name,
    pub body: String,
    /// Those whom it names: at most a requester and an approver.
    pub people: [Option<Name>; 2],
    /// How long its id is remembered.
    pub keep_until: DateTime<Utc>,
}

pub async fn insert(connection: &mut Connection, notifications: &[&Notification]) -> Result<()> {
    let batch = unnest!(notifications, |it| {
        id: &it.id, body: &it.body, first: it.people[0].as_ref(), second: it.people[1].as_ref(), keep_until: it.keep_until,
    });
    // In one order, so that two commits with the same alerts cannot deadlock.
    let insert = batch.then(
        "INSERT INTO notifications (id, created_at, body, people, due_at, keep_until)
         SELECT id, now(), body, array_remove(ARRAY[first, second], NULL), now(), keep_until FROM batch ORDER BY id ON CONFLICT DO NOTHING",
    );
    insert.prepared().execute(connection).await?;
    Ok(())
}

#[derive(Queryable)]
pub struct Delivery {
    pub id: Name,
    pub body: String,
}

/// Takes up to `most` that are due. They are due again after `lease_seconds`, in case this replica dies.
pub async fn claim(connection: &mut Connection, most: i64, lease_seconds: i64) -> Result<Vec<Delivery>> {
    let claim = statement(
        "UPDATE notifications SET due_at = now() + $2 * interval '1 second', attempts = attempts + 1 WHERE id = ANY (ARRAY(
             SELECT id FROM notifications WHERE body IS NOT NULL AND due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
         )) RETURNING id, body",
    );
    Ok(claim.bind(most).bind(lease_seconds).rows::<(Text, Text)>().load(connection).await?)
}

/// The failed ones are due again after a pause that doubles from a second to five minutes.
pub async fn conclude(connection: &mut Connection, delivered: Vec<&Name>, failed: Vec<&Name>) -> Result<()> {
    let conclude = statement(
        "WITH delivered AS (UPDATE notifications SET body = NULL, people = '{}' WHERE id = ANY ($1))
         UPDATE notifications SET due_at = now() + least(2 ^ least(attempts - 1, 9), 300) * interval '1 second' WHERE id = ANY ($2)",
    );
    conclude.bind(delivered).bind(failed).execute(connection).await?;
    Ok(())
}

pub async fn count_undelivered(connection: &mut Connection) -> Result<i64> {
    Ok(statement("SELECT count(*) FROM notifications WHERE body IS NOT NULL")
        .rows::<BigInt>()
        .get_result(connection)
        .await?)
}

/// Says how many it gave up.
pub async fn trim(connection: &mut Connection) -> Result<usize> {
    let give_up = statement(
        "UPDATE notifications SET body = NULL, people = '{}' WHERE id = ANY (ARRAY(
             SELECT id FROM notifications WHERE body IS NOT NULL AND created_at <= greatest(
                 now() - interval '24 hours',
                 (SELECT created_at FROM notifications WHERE body IS NOT NULL ORDER BY 1 DESC OFFSET $1 LIMIT 1)
             ) FOR UPDATE SKIP LOCKED
         ))",
    );
    let given_up = give_up.bind(LONGEST_BACKLOG).execute(connection).await?;
    delete_in_batches(connection, "notifications", "body IS NULL AND keep_until < $1", now()).await?;
    Ok(given_up)
}
