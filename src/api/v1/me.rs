//! The endpoint that describes the current caller.

use crate::{api::prelude::*, service::Me};

pub fn routes(config: &mut Routes) {
    config.service(get_me);
}

/// Get the caller, with their scopes and budgets
#[utoipa::path(
    tag = "Callers", security(("token" = [])),
    responses((status = 200, description = "The token, or the person who has signed in.", body = Me)),
)]
#[get("/v1/me")]
async fn get_me(auth: Auth<Anyone>, service: Data<Service>) -> Result {
    ok(&service.auth.me(&auth, &service.budgets).await?)
}
