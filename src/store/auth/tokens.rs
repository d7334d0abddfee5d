//! Stores API tokens. Only a digest of each secret is stored.

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, OptionalExtension, QueryDsl, SelectableHelper};
use diesel_async::RunQueryDsl;
use sha2::{Digest, Sha256};

use crate::{
    base::values::Name,
    domain::{
        audit::{AuditAction, Author, TargetKind},
        auth::Token,
        paging::{Seek, Slice, TimeAndId},
    },
    store::{
        Connection, Database, Result, audit,
        db::{paging::seek, revisions::Subject, rows::row, schema::tokens},
    },
};

row!(Token in tokens {
    id, name, scopes, app, configurations, actor, created_at,
    created_by = (creator_token, creator_token_name, creator_actor), expires_at, revoked_at, digest,
});

/// Hashes a secret. Secrets are long and random, so a fast hash is enough.
pub fn digest_of(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

/// Stores a token, and returns whether it did. With `only_if_first`, it stores nothing if the database has ever had a
/// token.
pub async fn insert(database: &Database, token: &Token, only_if_first: bool) -> Result<bool> {
    let mut transaction = database.transaction().await?;
    if Subject::Tokens.bump(&mut transaction).await? > 1 && only_if_first {
        return Ok(false);
    }
    let by = &token.created_by;
    let row = (
        (
            tokens::id.eq(&token.id),
            tokens::name.eq(&token.name),
            tokens::scopes.eq(&token.scopes),
            tokens::digest.eq(&token.digest),
        ),
        (tokens::app.eq(&token.app), tokens::configurations.eq(&token.configurations), tokens::actor.eq(&token.actor)),
        (tokens::created_at.eq(token.created_at), tokens::expires_at.eq(token.expires_at)),
        (
            tokens::creator_token.eq(&by.token),
            tokens::creator_token_name.eq(&by.token_name),
            tokens::creator_actor.eq(&by.actor),
        ),
    );
    diesel::insert_into(tokens::table).values(row).execute(&mut *transaction).await?;
    let entry = by
        .did(AuditAction::TokenCreated, token.created_at)
        .to(TargetKind::Token, &token.id)
        .about(token.actor.as_ref());
    audit::record(&mut transaction, &[entry]).await?;
    transaction.commit().await.map(|()| true)
}

/// Revokes a token. Returns false if there is no such token, or it was already revoked.
pub async fn revoke(database: &Database, token: &Name, by: &Author, now: DateTime<Utc>) -> Result<bool> {
    let mut transaction = database.transaction().await?;
    Subject::Tokens.bump(&mut transaction).await?;
    let revoke =
        diesel::update(tokens::table.find(token).filter(tokens::revoked_at.is_null())).set(tokens::revoked_at.eq(now));
    let Some(person) =
        revoke.returning(tokens::actor).get_result::<Option<Name>>(&mut *transaction).await.optional()?
    else {
        return Ok(false);
    };
    let entry = by.did(AuditAction::TokenRevoked, now).to(TargetKind::Token, token).about(person.as_ref());
    audit::record(&mut transaction, &[entry]).await?;
    transaction.commit().await.map(|()| true)
}

/// Returns the tokens that have not been revoked, including those that have expired.
pub async fn in_force(connection: &mut Connection) -> Result<Vec<Token>> {
    Ok(tokens::table.filter(tokens::revoked_at.is_null()).select(Token::as_select()).load(connection).await?)
}

pub async fn list(connection: &mut Connection, with_revoked: bool, page: &Seek<TimeAndId>) -> Result<Slice<Token>> {
    let mut query = tokens::table.into_boxed();
    if !with_revoked {
        query = query.filter(tokens::revoked_at.is_null());
    }
    let query = seek!(query, page, newest_first(tokens::created_at, tokens::id));
    Ok(Slice::of(query.select(Token::as_select()).load(connection).await?, page.limit))
}
