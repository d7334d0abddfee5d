//! Places and lifts legal holds.

use serde::Deserialize;
use utoipa::ToSchema;
use validator::Validate;

use crate::{
    base::{
        input::Fault,
        values::{Label, Name},
    },
    service::{Caller, Error, Result, Service},
    store::{
        db::{
            paging::{Seek, Slice},
            record::now,
        },
        privacy::legal_holds::{self, LegalHold},
    },
};

/// It names exactly one of `actor`, `run` and `conversation`, which need not exist yet.
#[derive(Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewLegalHold {
    actor: Option<Name>,
    run: Option<Name>,
    conversation: Option<Name>,
    /// Such as the number of the case.
    reason: Label,
}

fn unknown(id: &Name) -> Error {
    Error::NotFound("legal hold", id.clone())
}

impl Service {
    pub async fn place_hold(&self, caller: &Caller, id: &Name, new: NewLegalHold) -> Result<LegalHold> {
        let NewLegalHold { actor, run, conversation, reason } = new;
        let hold = LegalHold { id: id.clone(), actor, run, conversation, reason, placed_at: now() };
        if hold.subjects().into_iter().flatten().count() != 1 {
            return Err(Fault::at_field("actor", "or `run` or `conversation` is required, and only one of them").into());
        }
        let placed = legal_holds::place(&self.reports, hold, &caller.by, now()).await?;
        placed.ok_or_else(|| Error::Taken(format!("The hold `{id}` is on something else; lift it, or use another id.")))
    }

    pub async fn lift_hold(&self, caller: &Caller, id: &Name) -> Result<()> {
        legal_holds::lift(&self.reports, id, &caller.by, now()).await?.then_some(()).ok_or_else(|| unknown(id))
    }

    pub async fn hold(&self, id: &Name) -> Result<LegalHold> {
        legal_holds::get(&mut *self.database.connection().await?, id).await?.ok_or_else(|| unknown(id))
    }

    pub async fn holds(&self, page: &Seek<Name>) -> Result<Slice<LegalHold>> {
        Ok(legal_holds::list(&mut *self.database.connection().await?, page).await?)
    }
}
