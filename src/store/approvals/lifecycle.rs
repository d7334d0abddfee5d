//! Creates an approval, and records that it was decided, was used or has expired.
//!
//! An approval is open while its row has a `call_digest`. Using it or closing it after its expiry clears that column.

use chrono::{DateTime, Utc};
use diesel::{ExpressionMethods, OptionalExtension, QueryDsl, SelectableHelper};
use diesel_async::RunQueryDsl;

use super::row::{ApprovalRow, CallDigest};
use crate::{
    base::values::Name,
    domain::content::StoredContent,
    policy::{approvals::ApprovalStatus, privacy::Filtered},
    store::{
        Connection, Result, StoreError,
        db::{schema::approvals, statement::statement},
        privacy::encryption::{ARGUMENTS, Keyring, Sealer},
    },
};

const NO_DIGEST: Option<Vec<u8>> = None;

/// Stores a new approval, and expires any earlier approval of the same call. The caller must have the call's lock.
pub async fn insert(
    connection: &mut Connection,
    keys: &Keyring,
    (digest, row): &(CallDigest, ApprovalRow),
    now: DateTime<Utc>,
) -> Result<()> {
    // The earlier approval gets another digest rather than none, so that `lock_next_expired` still finds it and its
    // arguments are filtered.
    let expire_earlier = statement(
        "UPDATE approvals SET call_digest = convert_to(id, 'UTF8'), expires_at = least(expires_at, $2) WHERE call_digest = $1",
    );
    expire_earlier.bind(&digest[..]).bind(now).execute(connection).await?;
    let sealer = keys.sealer(connection).await?;
    let sealed = sealer.seal(ARGUMENTS.of(&row.id), row.arguments.as_ref().map(StoredContent::text));
    let values = (row, approvals::call_digest.eq(&digest[..]), approvals::arguments.eq(sealed.as_deref()));
    diesel::insert_into(approvals::table).values(values).execute(connection).await?;
    Ok(())
}

/// Stores the decision that has been set in `row`, and replaces the arguments with their filtered form.
pub async fn decide(
    connection: &mut Connection,
    sealer: &Sealer,
    row: &ApprovalRow,
    claimed_groups: &[Name],
    arguments: &Filtered,
) -> Result<()> {
    let sealed = sealer.seal(ARGUMENTS.of(&row.id), arguments.json());
    let decision = (
        approvals::status.eq(row.status),
        approvals::decided_by.eq(&row.decided_by),
        approvals::decided_at.eq(row.decided_at),
        approvals::claimed_groups.eq(claimed_groups),
        approvals::arguments.eq(sealed.as_deref()),
    );
    diesel::update(approvals::table.find(&row.id)).set(decision).execute(connection).await?;
    Ok(())
}

/// The caller must have locked the approvals.
pub async fn mark_used(connection: &mut Connection, ids: Vec<&Name>, now: DateTime<Utc>) -> Result<()> {
    let changes =
        (approvals::status.eq(ApprovalStatus::Used), approvals::used_at.eq(now), approvals::call_digest.eq(NO_DIGEST));
    diesel::update(approvals::table.filter(approvals::id.eq_any(ids))).set(changes).execute(connection).await?;
    Ok(())
}

/// Locks and returns one approval that has expired but is not closed yet.
pub async fn lock_next_expired(
    connection: &mut Connection,
    keys: &Keyring,
    now: DateTime<Utc>,
) -> Result<Option<ApprovalRow>> {
    let expired = approvals::table.filter(approvals::call_digest.is_not_null()).filter(approvals::expires_at.le(now));
    let first =
        expired.order(approvals::expires_at).limit(1).select(ApprovalRow::as_select()).for_update().skip_locked();
    let Some(mut row) = first.get_result::<ApprovalRow>(connection).await.optional()? else { return Ok(None) };
    match keys.open(ARGUMENTS.of(&row.id), &mut row.arguments) {
        // An error here would make one damaged approval block all later ones for ever.
        Err(StoreError::Undecryptable(_)) => row.arguments = None,
        outcome => outcome?,
    }
    Ok(Some(row))
}

/// Closes an expired approval. If nobody decided it, its arguments are still unfiltered, and `arguments` replaces them.
pub async fn close_expired(
    connection: &mut Connection,
    sealer: &Sealer,
    row: &ApprovalRow,
    arguments: Option<&Filtered>,
    now: DateTime<Utc>,
) -> Result<()> {
    let sealed = arguments.map(|arguments| sealer.seal(ARGUMENTS.of(&row.id), arguments.json()).map(String::from));
    let changes = (
        approvals::status.eq(row.status_at(now)),
        approvals::call_digest.eq(NO_DIGEST),
        sealed.map(|sealed| approvals::arguments.eq(sealed)),
    );
    diesel::update(approvals::table.find(&row.id)).set(changes).execute(connection).await?;
    Ok(())
}
