//! Keeps the pseudonyms of the people who were inactive when they were erased.

use std::sync::Arc;

use diesel::sql_types::{Array, Text};
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use crate::{
    policy::catalogue::{Barred, Change, Kind},
    store::{Connection, Result, db::statement::statement},
};

pub async fn load(connection: &mut Connection) -> Result<Arc<Barred>> {
    let all = statement("SELECT salt, ARRAY(SELECT pseudonym FROM barred) FROM installation");
    let (salt, pseudonyms): (_, Vec<String>) = all.rows::<(Text, Array<Text>)>().get_result(connection).await?;
    Ok(Arc::new(Barred { salt, pseudonyms: pseudonyms.into_iter().collect() }))
}

/// In the transaction of a catalogue edit, so that no replica sees the one without the other: an erasure bars an
/// inactive user, and a new user record brings a person back.
pub async fn follow(
    connection: &mut Connection,
    known: &Arc<Barred>,
    changes: &[Change],
    is_erasure: bool,
) -> Result<Arc<Barred>> {
    let users = changes.iter().filter(|change| change.kind == Kind::Users);
    let (sql, people) = match is_erasure {
        true => (
            "INSERT INTO barred (pseudonym) SELECT unnest($1) ON CONFLICT DO NOTHING",
            users.filter(|change| change.before.as_ref().is_some_and(|user| !user.is_active())).collect_vec(),
        ),
        false => (
            "DELETE FROM barred WHERE pseudonym = ANY ($1)",
            users.filter(|change| change.before.is_none() && known.contains(&change.id)).collect_vec(),
        ),
    };
    if people.is_empty() {
        return Ok(known.clone());
    }
    // A catalogue that has never been stored has not read the salt.
    let stored = load(connection).await?;
    let pseudonyms = people.iter().map(|change| stored.pseudonym(&change.id)).collect_vec();
    statement(sql).bind(pseudonyms).execute(connection).await?;
    load(connection).await
}
