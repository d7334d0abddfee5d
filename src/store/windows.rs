//! What the database remembers of each category's purges.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use diesel::{ExpressionMethods, QueryDsl, Queryable};
use diesel_async::RunQueryDsl;

use super::{Connection, Result, record::now, schema::retention_windows, statement::statement};
use crate::policy::retention::{Category, Remembered, Window, WindowSource};

#[derive(Queryable)]
pub struct PurgeMemory {
    category: Category,
    days: Option<i64>,
    source: Option<WindowSource>,
    pub last_purged_at: Option<DateTime<Utc>>,
    /// Rows before this may be gone.
    pub purged_through: Option<DateTime<Utc>>,
}

pub struct PurgeMemories(pub BTreeMap<Category, PurgeMemory>);

impl PurgeMemories {
    pub fn windows(&self) -> Remembered {
        let window = |memory: &PurgeMemory| {
            Some((memory.category, Window { days: memory.days?, source: memory.source?, held: false }))
        };
        self.0.values().filter_map(window).collect()
    }
}

pub async fn load(connection: &mut Connection) -> Result<PurgeMemories> {
    let rows: Vec<PurgeMemory> = retention_windows::table.load(connection).await?;
    Ok(PurgeMemories(rows.into_iter().map(|memory| (memory.category, memory)).collect()))
}

/// Noted before anything is deleted, since a purge may be killed midway. `window` is `None` for a
/// run with a `days` override, which says nothing about the settings.
pub async fn note_start(
    connection: &mut Connection,
    category: Category,
    window: Option<Window>,
    cutoff: Option<DateTime<Utc>>,
) -> Result<()> {
    let note = statement(
        "INSERT INTO retention_windows AS w (category, days, source, purged_through) VALUES ($1, $2, $3, $4)
         ON CONFLICT (category) DO UPDATE
         SET days = coalesce($2, w.days), source = coalesce($3, w.source), purged_through = greatest($4, w.purged_through)",
    );
    let (days, source) = window.map(|window| (window.days, window.source)).unzip();
    note.bind(category).bind(days).bind(source).bind(cutoff).execute(connection).await?;
    Ok(())
}

pub async fn note_end(connection: &mut Connection, category: Category) -> Result<()> {
    let row = retention_windows::table.find(category);
    diesel::update(row).set(retention_windows::last_purged_at.eq(now())).execute(connection).await?;
    Ok(())
}
