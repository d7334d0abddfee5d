//! Stores the value that is in force for each setting, and its last good value, so that both survive a restart.

use diesel::{ExpressionMethods, Insertable, Queryable, upsert::excluded};
use diesel_async::RunQueryDsl;

use super::{Connection, Result, db::schema::remembered_settings};

#[derive(Debug, Clone, PartialEq, Queryable, Insertable)]
#[diesel(table_name = remembered_settings, treat_none_as_default_value = false)]
pub struct RememberedSetting {
    pub key: String,
    pub in_force: String,
    pub last_good: Option<String>,
}

pub async fn load(connection: &mut Connection) -> Result<Vec<RememberedSetting>> {
    Ok(remembered_settings::table.load(connection).await?)
}

pub async fn save(connection: &mut Connection, settings: &[RememberedSetting]) -> Result<()> {
    use remembered_settings::{in_force, key, last_good, table};
    let upsert = diesel::insert_into(table).values(settings).on_conflict(key).do_update();
    upsert.set((in_force.eq(excluded(in_force)), last_good.eq(excluded(last_good)))).execute(connection).await?;
    Ok(())
}
