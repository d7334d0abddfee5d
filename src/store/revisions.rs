//! The counters by which replicas learn that something changed.

use std::collections::BTreeMap;

use diesel::{ExpressionMethods, QueryDsl};
use diesel_async::RunQueryDsl;

use super::{Connection, Result, schema::revisions};
use crate::policy::vocabulary::vocabulary;

vocabulary! {
    /// `SettledLedger` counts the changes to quarters of an hour that had already passed.
    Subject { Catalogue, Tokens, Evaluations, Ledger, SettledLedger }
}

pub type Revisions = BTreeMap<Subject, i64>;

pub async fn all(connection: &mut Connection) -> Result<Revisions> {
    Ok(revisions::table.load::<(Subject, i64)>(connection).await?.into_iter().collect())
}

impl Subject {
    pub async fn revision(self, connection: &mut Connection) -> Result<i64> {
        Ok(revisions::table.find(self).select(revisions::revision).get_result(connection).await?)
    }

    /// The revision, which nobody else can change until the transaction ends.
    pub async fn lock(self, connection: &mut Connection) -> Result<i64> {
        Ok(revisions::table.find(self).select(revisions::revision).for_update().get_result(connection).await?)
    }

    pub async fn bump(self, connection: &mut Connection) -> Result<i64> {
        let update = diesel::update(revisions::table.find(self)).set(revisions::revision.eq(revisions::revision + 1));
        Ok(update.returning(revisions::revision).get_result(connection).await?)
    }
}
