//! The endpoints for the export and erasure of personal data, and for legal holds.

mod actors;
mod legal_holds;

use crate::api::Routes;

pub fn routes(config: &mut Routes) {
    actors::routes(config);
    legal_holds::routes(config);
}
