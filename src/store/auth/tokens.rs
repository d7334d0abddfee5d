//! API tokens. Only a digest of each secret is stored.

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, OptionalExtension, QueryDsl, Queryable};
use diesel_async::RunQueryDsl;
use serde::Serialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{
    base::values::{Name, Timestamp},
    policy::callers::Permission,
    store::{
        Connection, Database, Result,
        audit::{self, AuditAction, Author, TargetKind},
        db::{
            paging::{Keyed, Seek, Slice, TimeAndId, seek},
            record::now,
            revisions::Subject,
            schema::tokens::{columns::*, table},
        },
    },
};

#[derive(Debug, Clone, Queryable, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: Name,
    pub name: Name,
    pub scopes: Vec<Permission>,
    /// The application whose runs, conversations and approvals it reaches.
    pub app: Name,
    /// The only configurations that it may use; null for any.
    pub configurations: Option<Vec<Name>>,
    /// The only person whom it may act for; null for anyone.
    pub actor: Option<Name>,
    pub created_at: DateTime<Utc>,
    pub created_by: Author,
    pub expires_at: Option<DateTime<Utc>>,
    pub revoked_at: Option<DateTime<Utc>>,
    #[serde(skip)]
    pub digest: Vec<u8>,
}

macro_rules! token_columns {
    () => {
        (
            id,
            name,
            scopes,
            app,
            configurations,
            actor,
            created_at,
            (creator_token, creator_token_name, creator_actor),
            expires_at,
            revoked_at,
            digest,
        )
    };
}

/// Secrets are long and random, so a fast hash is enough.
pub fn digest_of(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

impl Keyed for Token {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.created_at), self.id.clone())
    }
}

/// With `only_if_first`, it does nothing and says so if the database has ever had a token.
pub async fn insert(database: &Database, token: &Token, only_if_first: bool) -> Result<bool> {
    let mut transaction = database.transaction().await?;
    if Subject::Tokens.bump(&mut transaction).await? > 1 && only_if_first {
        return Ok(false);
    }
    let by = &token.created_by;
    let row = (
        (id.eq(&token.id), name.eq(&token.name), scopes.eq(&token.scopes), digest.eq(&token.digest)),
        (app.eq(&token.app), configurations.eq(&token.configurations), actor.eq(&token.actor)),
        (created_at.eq(token.created_at), expires_at.eq(token.expires_at)),
        (creator_token.eq(&by.token), creator_token_name.eq(&by.token_name), creator_actor.eq(&by.actor)),
    );
    diesel::insert_into(table).values(row).execute(&mut *transaction).await?;
    let entry = by.did(AuditAction::TokenCreated, now()).to(TargetKind::Token, &token.id).about(token.actor.as_ref());
    audit::record(&mut transaction, &[entry]).await?;
    transaction.commit().await.map(|()| true)
}

/// False if there is no such token, or it was revoked before.
pub async fn revoke(database: &Database, token: &Name, by: &Author) -> Result<bool> {
    let mut transaction = database.transaction().await?;
    Subject::Tokens.bump(&mut transaction).await?;
    let revoke = diesel::update(table.find(token).filter(revoked_at.is_null())).set(revoked_at.eq(now()));
    let Some(person) = revoke.returning(actor).get_result::<Option<Name>>(&mut *transaction).await.optional()? else {
        return Ok(false);
    };
    let entry = by.did(AuditAction::TokenRevoked, now()).to(TargetKind::Token, token).about(person.as_ref());
    audit::record(&mut transaction, &[entry]).await?;
    transaction.commit().await.map(|()| true)
}

pub async fn in_force(connection: &mut Connection) -> Result<Vec<Token>> {
    Ok(table.filter(revoked_at.is_null()).select(token_columns!()).load(connection).await?)
}

pub async fn list(connection: &mut Connection, with_revoked: bool, page: &Seek<TimeAndId>) -> Result<Slice<Token>> {
    let listed =
        table.filter(revoked_at.is_null().or(diesel::IntoSql::into_sql::<diesel::sql_types::Bool>(with_revoked)));
    let query = seek!(listed.into_boxed(), page, newest_first(created_at, id));
    Ok(Slice::of(query.select(token_columns!()).load(connection).await?, page.limit))
}
