//! The endpoints for stored content: runs, conversations, evaluation results and the skill audit.

mod conversations;
mod evaluations;
mod runs;
mod skill_audit;

use crate::api::Routes;

pub fn routes(config: &mut Routes) {
    runs::routes(config);
    conversations::routes(config);
    evaluations::routes(config);
    skill_audit::routes(config);
}
