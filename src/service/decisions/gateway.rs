//! Which configuration a gateway's request went through. Its response may reach another replica.

use crate::{
    base::values::Name,
    service::{Result, Service},
    store::decisions::gateway,
};

impl Service {
    pub async fn remember_gateway_request(&self, digest: &[u8], configuration: &Name) -> Result<()> {
        Ok(gateway::remember(
            &mut *self.facts.connection().await?,
            digest,
            configuration,
            crate::store::db::record::now(),
        )
        .await?)
    }

    pub async fn recall_gateway_request(&self, digest: &[u8]) -> Result<Vec<Name>> {
        Ok(gateway::recall(&mut *self.facts.connection().await?, digest).await?)
    }
}
