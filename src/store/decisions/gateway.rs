//! Which configuration a gateway's request went through. Its response names only the upstream
//! model, and may reach another replica.

use chrono::{TimeDelta, Utc};
use diesel::{ExpressionMethods, QueryDsl};
use diesel_async::RunQueryDsl;

use crate::{
    base::values::Name,
    store::{Connection, Result, db::schema::gateway_requests::*},
};

const LONGEST_CALL: TimeDelta = TimeDelta::hours(2);

pub async fn remember(connection: &mut Connection, request: &[u8], through: &Name) -> Result<()> {
    let insert = diesel::insert_into(table).values((digest.eq(request), configuration.eq(through)));
    insert.on_conflict((digest, configuration)).do_update().set(seen_at.eq(Utc::now())).execute(connection).await?;
    Ok(())
}

/// More than one if the caller reused a call id.
pub async fn recall(connection: &mut Connection, request: &[u8]) -> Result<Vec<Name>> {
    Ok(table.filter(digest.eq(request)).select(configuration).order(configuration).load(connection).await?)
}

pub async fn trim(connection: &mut Connection) -> Result<()> {
    diesel::delete(table.filter(seen_at.lt(Utc::now() - LONGEST_CALL))).execute(connection).await?;
    Ok(())
}
