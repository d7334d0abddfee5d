//! Saves an edit of the catalogue as a new revision.

use chrono::{DateTime, Utc};
use diesel::ExpressionMethods;
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use crate::{
    domain::audit::{AuditAction, Author, TargetKind},
    policy::catalogue::{Change, Kind, Record},
    store::{
        Connection, Result, audit,
        db::{revisions::Subject, schema::catalogue_revisions, sql::sql, unnest::unnest},
    },
};

const CHANGES_PER_STATEMENT: usize = 2_000;

/// Stores `changes` as the next revision. The caller's transaction must have locked the catalogue's revision.
pub async fn save(connection: &mut Connection, changes: &[Change], author: &Author, now: DateTime<Utc>) -> Result<()> {
    let revision = Subject::Catalogue.bump(connection).await?;
    let row = (
        catalogue_revisions::revision.eq(revision),
        catalogue_revisions::changed_at.eq(now),
        catalogue_revisions::token_id.eq(&author.token),
        catalogue_revisions::token_name.eq(&author.token_name),
        catalogue_revisions::actor.eq(&author.actor),
        catalogue_revisions::change_count.eq(changes.len() as i64),
    );
    diesel::insert_into(catalogue_revisions::table).values(row).execute(connection).await?;
    let json = |record: &Option<Record>| record.as_ref().and_then(|record| serde_json::to_string(record).ok());
    for changes in changes.chunks(CHANGES_PER_STATEMENT) {
        let batch = unnest!(changes, |change| {
            revision: revision,
            kind: change.kind,
            id: &change.id,
            action: change.summary().action,
            before: json(&change.before),
            after: json(&change.after),
        });
        let history = batch.insertion("catalogue_changes");
        let write = batch.then(sql!(
            ", history AS ({history}),
               removed AS (DELETE FROM catalogue_records WHERE (kind, id) IN (SELECT kind, id FROM batch WHERE after IS NULL))
             INSERT INTO catalogue_records (kind, id, body) SELECT kind, id, after FROM batch WHERE after IS NOT NULL
             ON CONFLICT (kind, id) DO UPDATE SET body = excluded.body", history
        ));
        write.execute(connection).await?;
    }
    let person = changes.iter().filter(|change| change.kind == Kind::Users).exactly_one().ok().map(|change| &change.id);
    let entry = author.did(AuditAction::CatalogueChanged, now).to(TargetKind::Revision, revision).about(person);
    audit::record(connection, &[entry]).await?;
    Ok(())
}
