//! The endpoints that read and edit the catalogue.

mod document;
mod editing;
mod records;

pub use editing::{CatalogueChanges, DryRun, Editing};

use crate::api::Routes;

pub fn routes(config: &mut Routes) {
    document::routes(config);
    records::routes(config);
}
