//! Remembers which configuration a gateway's request went through. The response names only the upstream model, and may
//! be sent to another replica.

use chrono::{DateTime, TimeDelta, Utc};
use diesel::{ExpressionMethods, QueryDsl};
use diesel_async::RunQueryDsl;

use crate::{
    base::values::Name,
    store::{Connection, Result, db::schema::gateway_requests::*},
};

const MAX_CALL_DURATION: TimeDelta = TimeDelta::hours(2);

pub async fn remember(connection: &mut Connection, request: &[u8], through: &Name, now: DateTime<Utc>) -> Result<()> {
    let insert = diesel::insert_into(table).values((digest.eq(request), configuration.eq(through), seen_at.eq(now)));
    insert.on_conflict((digest, configuration)).do_update().set(seen_at.eq(now)).execute(connection).await?;
    Ok(())
}

/// Returns the configurations of a request. There is more than one if the caller reused a call id.
pub async fn recall(connection: &mut Connection, request: &[u8]) -> Result<Vec<Name>> {
    Ok(table.filter(digest.eq(request)).select(configuration).order(configuration).load(connection).await?)
}

pub async fn trim(connection: &mut Connection, now: DateTime<Utc>) -> Result<()> {
    diesel::delete(table.filter(seen_at.lt(now - MAX_CALL_DURATION))).execute(connection).await?;
    Ok(())
}
