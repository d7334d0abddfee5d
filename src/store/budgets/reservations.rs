//! What live sends have set aside until their calls are reported.

use chrono::{DateTime, TimeDelta, Utc};
use diesel_async::RunQueryDsl;

use super::accounts::{AS_ARRAY, Accounts, adding};
use crate::{
    base::values::{Money, Name},
    store::{Connection, Result, db::unnest::unnest},
};

/// The books sum reservations by slots of five seconds, so a balance costs the same however many are open.
pub(super) const SLOT_OF_MADE_AT: &str = "date_bin('5 seconds', made_at, 'epoch')";
/// A slot that began longer ago has lapsed: ten minutes after its end.
pub(super) const LIFETIME: TimeDelta = TimeDelta::seconds(605);

pub struct Reservation {
    /// That of the call to come.
    pub id: Name,
    pub made_at: DateTime<Utc>,
    pub configuration: Name,
    pub actor: Option<Name>,
    /// Those with a budget.
    pub accounts: Accounts,
    pub tokens: i64,
    pub cost: Money,
}

/// The caller's transaction holds the locks of all the accounts.
pub async fn reserve(connection: &mut Connection, reservations: &[&Reservation]) -> Result<()> {
    let batch = unnest!(reservations, |it| {
        id: &it.id,
        made_at: it.made_at,
        configuration: &it.configuration,
        actor: it.actor.as_deref().unwrap_or_default(),
        accounts: &it.accounts,
        tokens: it.tokens,
        cost: it.cost,
    });
    let sums = adding(&format!(
        "SELECT split_part(account, ':', 1), substr(account, strpos(account, ':') + 1), 'reserved', {SLOT_OF_MADE_AT},
                count(*), sum(tokens), sum(cost), 0 FROM made, unnest(accounts) account GROUP BY 1, 2, 4"
    ));
    let reserve = batch.then(&format!(
        ", made AS (
             INSERT INTO reservations (id, made_at, configuration, actor, accounts, tokens, cost)
             SELECT id, made_at, configuration, actor, {AS_ARRAY}, tokens, cost FROM batch RETURNING *
         ) {sums}"
    ));
    reserve.prepared().execute(connection).await?;
    Ok(())
}
