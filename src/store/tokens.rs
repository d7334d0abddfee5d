//! API tokens. Only a digest of each secret is stored.

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, Insertable, QueryDsl, Queryable};
use diesel_async::{AsyncConnection, RunQueryDsl};
use serde::Serialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{
    Connection, Result,
    paging::{Keyed, Seek, Slice, TimeAndId, seek},
    record::now,
    revisions::Subject,
    schema::tokens,
};
use crate::policy::{
    values::{Name, Timestamp},
    vocabulary::vocabulary,
};

vocabulary! {
    /// What a token may do. `admin` includes the others.
    #[schema(as = TokenScope)]
    Permission { Read, Runtime, Content, Admin }
}

#[derive(Debug, Clone, Queryable, Insertable, Serialize, ToSchema)]
#[diesel(table_name = tokens)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: Name,
    pub name: Name,
    pub scopes: Vec<Permission>,
    pub created_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
    #[serde(skip)]
    pub digest: Vec<u8>,
}

/// Secrets are long and random, so a fast hash is enough.
pub fn digest_of(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

impl Token {
    /// A new token, with its secret.
    pub fn generate(name: Name, scopes: Vec<Permission>, expires_at: Option<DateTime<Utc>>) -> (Self, String) {
        let secret = format!("llmgov_{}", hex::encode(rand::random::<[u8; 24]>()));
        let digest = digest_of(&secret).to_vec();
        (Self { id: uuid::Uuid::now_v7().into(), name, scopes, created_at: now(), expires_at, digest }, secret)
    }
}

impl Keyed for Token {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.created_at), self.id.clone())
    }
}

pub async fn insert(connection: &mut Connection, token: &Token) -> Result<()> {
    connection
        .transaction(async |connection| {
            Subject::Tokens.bump(connection).await?;
            diesel::insert_into(tokens::table).values(token).execute(connection).await?;
            Ok(())
        })
        .await
}

/// Inserts the token only if the database has never had one.
pub async fn insert_first(connection: &mut Connection, token: &Token) -> Result<bool> {
    connection
        .transaction(async |connection| {
            let is_first = Subject::Tokens.lock(connection).await? == 0;
            if is_first {
                insert(connection, token).await?;
            }
            Ok(is_first)
        })
        .await
}

pub async fn delete(connection: &mut Connection, id: &Name) -> Result<bool> {
    connection
        .transaction(async |connection| {
            Subject::Tokens.bump(connection).await?;
            Ok(diesel::delete(tokens::table.find(id)).execute(connection).await? > 0)
        })
        .await
}

pub async fn all(connection: &mut Connection) -> Result<Vec<Token>> {
    Ok(tokens::table.load(connection).await?)
}

pub async fn list(connection: &mut Connection, page: &Seek<TimeAndId>) -> Result<Slice<Token>> {
    let query = seek!(tokens::table.into_boxed(), page, newest_first(tokens::created_at, tokens::id));
    Slice::read(query.load_stream(connection).await?, page.limit).await
}
