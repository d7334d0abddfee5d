//! Remembers which configuration a gateway's request went through. The database keeps this, because the question about
//! the response may reach another replica.

use super::state::Decisions;
use crate::{base::values::Name, service::Result, store::decisions::gateway};

impl Decisions {
    pub async fn remember_gateway_request(&self, digest: &[u8], configuration: &Name) -> Result<()> {
        Ok(gateway::remember(&mut *self.facts.connection().await?, digest, configuration, self.clock.now()).await?)
    }

    pub async fn recall_gateway_request(&self, digest: &[u8]) -> Result<Vec<Name>> {
        Ok(gateway::recall(&mut *self.facts.connection().await?, digest).await?)
    }

    pub(super) async fn trim_gateway_requests(&self) -> Result<()> {
        Ok(gateway::trim(&mut *self.background.connection().await?, self.clock.now()).await?)
    }
}
