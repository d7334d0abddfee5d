//! Detects how far Citus is set up. This is the only code that asks.

use diesel::{QueryResult, sql_types::Bool};
use diesel_async::{AsyncPgConnection, RunQueryDsl};

use crate::store::db::statement::statement;

/// Citus is set up in two steps, and a server that is shared with other databases may stay between them for good.
pub struct CitusStatus {
    /// The server has loaded the library. This cannot change while a connection is open, so a connection may cache it
    /// and still be right when the extension is created under a running service.
    pub is_library_loaded: bool,
    /// This database has the extension, so its tables may be distributed. This can change at any time.
    pub is_extension_created: bool,
}

impl CitusStatus {
    pub async fn detect(connection: &mut AsyncPgConnection) -> QueryResult<Self> {
        let query = statement(
            "SELECT current_setting('citus.version', true) IS NOT NULL,
                    EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')",
        );
        let (is_library_loaded, is_extension_created) = query.rows::<(Bool, Bool)>().get_result(connection).await?;
        Ok(Self { is_library_loaded, is_extension_created })
    }
}
