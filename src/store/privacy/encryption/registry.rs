//! Which keys the database needs. A key is noted in the transaction that first writes with it, and only a rotation
//! that has replaced all its work takes it off.

use std::borrow::Cow;

use derive_more::Deref;
use diesel::sql_types::{Bool, Text};
use diesel_async::RunQueryDsl;

use super::{Keyring, columns::Address};
use crate::{
    base::values::Name,
    store::{
        Connection, Database, Result,
        db::{barrier::Fence, statement::statement},
    },
};

const FENCE: Fence = Fence("content_keys");

/// A keyring that may write content in one transaction. The stores write content only through it.
#[derive(Deref)]
pub struct Sealer(Keyring);

impl Sealer {
    pub(crate) fn seal<'a>(&self, address: Address, json: Option<&'a str>) -> Option<Cow<'a, str>> {
        json.map(|json| self.writing().map_or(json.into(), |key| key.seal(address, json).into()))
    }
}

pub async fn needed_keys(connection: &mut Connection) -> Result<Vec<String>> {
    Ok(statement("SELECT id FROM content_keys ORDER BY 1").rows::<Text>().load(connection).await?)
}

impl Keyring {
    /// Fails if the database needs a key that is not here, so that a replica without keys writes nothing plain.
    pub async fn sealer(&self, mut transaction: &Connection) -> Result<Sealer> {
        let needed = statement(format!("SELECT id, retired_by IS NULL FROM content_keys WHERE {}", FENCE.passed()));
        let needed: Vec<(String, bool)> = needed.prepared().rows::<(Text, Bool)>().load(&mut transaction).await?;
        needed.iter().try_for_each(|(id, _)| self.find(id).map(drop))?;
        if let Some(key) = self.writing().filter(|key| !needed.iter().any(|(id, stays)| *id == key.id && *stays)) {
            let note = "INSERT INTO content_keys (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET retired_by = NULL";
            statement(note).bind(&key.id).execute(&mut transaction).await?;
        }
        Ok(Sealer(self.clone()))
    }

    /// Waits for the writes under way, and marks all keys but the first. A later write with one takes its mark off.
    pub(super) async fn begin_retiring(&self, database: &Database, rotation: &Name) -> Result<()> {
        let mut transaction = database.transaction_with(&FENCE.closed()).await?;
        statement("UPDATE content_keys SET retired_by = $1").bind(rotation).execute(&mut *transaction).await?;
        self.sealer(&transaction).await?;
        transaction.commit().await
    }
}

/// Takes off the keys that still have the rotation's mark.
pub(super) async fn retire(connection: &mut Connection, rotation: &Name) -> Result<()> {
    statement("DELETE FROM content_keys WHERE retired_by = $1").bind(rotation).execute(connection).await?;
    Ok(())
}
