//! What the database remembers of the purges.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use diesel::{ExpressionMethods, QueryDsl, Queryable};
use diesel_async::RunQueryDsl;

use crate::{
    policy::retention::{Category, Kept, Remembered, Window, WindowSource},
    store::{
        Connection, Result,
        db::{record::now, schema::retention_windows, statement::statement},
    },
};

#[derive(Queryable)]
pub struct PurgeMemory {
    kept: String,
    days: Option<i64>,
    source: Option<WindowSource>,
    pub last_purged_at: Option<DateTime<Utc>>,
    /// Rows before this may be gone.
    pub purged_through: Option<DateTime<Utc>>,
}

/// Those of the categories, and the windows of all that is kept.
pub struct PurgeMemories(pub BTreeMap<Category, PurgeMemory>, Remembered);

impl PurgeMemories {
    pub fn windows(&self) -> Remembered {
        self.1.clone()
    }
}

pub async fn load(connection: &mut Connection) -> Result<PurgeMemories> {
    let rows: Vec<PurgeMemory> = retention_windows::table.load(connection).await?;
    // A row that a later version wrote is passed over.
    let window = |memory: &PurgeMemory| {
        let kept = Kept::all().find(|kept| kept.to_string() == memory.kept)?;
        Some((kept, Window { days: memory.days?, source: memory.source?, held: false }))
    };
    let windows = rows.iter().filter_map(window).collect();
    let categories = rows.into_iter().filter_map(|memory| Some((memory.kept.parse().ok()?, memory)));
    Ok(PurgeMemories(categories.collect(), windows))
}

/// Noted before anything is deleted, since a purge may be killed midway. `window` is `None` for a
/// run with a `days` override, which says nothing about the settings.
pub async fn note_start(
    connection: &mut Connection,
    kept: impl Into<Kept>,
    window: Option<Window>,
    cutoff: Option<DateTime<Utc>>,
) -> Result<()> {
    let note = statement(
        "INSERT INTO retention_windows AS w (category, days, source, purged_through) VALUES ($1, $2, $3, $4)
         ON CONFLICT (category) DO UPDATE
         SET days = coalesce($2, w.days), source = coalesce($3, w.source), purged_through = greatest($4, w.purged_through)",
    );
    let (days, source) = window.map(|window| (window.days, window.source)).unzip();
    note.bind(kept.into().to_string()).bind(days).bind(source).bind(cutoff).execute(connection).await?;
    Ok(())
}

pub async fn note_end(connection: &mut Connection, kept: impl Into<Kept>) -> Result<()> {
    let row = retention_windows::table.find(kept.into().to_string());
    diesel::update(row).set(retention_windows::last_purged_at.eq(now())).execute(connection).await?;
    Ok(())
}
