//! Collects the personal-data locations from the tables' declarations.

use itertools::Itertools;

use crate::{
    base::values::Name,
    store::{
        Connection, Result,
        privacy::pseudonyms::pseudonym_of,
        tables::{Erasure, Location, Table},
    },
};

/// Returns every location that may have data about `person`, with its table, in the order of erasure.
pub async fn locations_of(connection: &mut Connection, person: &Name) -> Result<Vec<(Table, Location)>> {
    let pseudonym = pseudonym_of(connection, person).await?;
    let declared = Table::all().filter_map(|table| match table.declaration().erasure {
        Erasure::Erased { stage, locations } => Some((stage, table, locations)),
        Erasure::NoPersonalData | Erasure::Blocks => None,
    });
    let mut all = Vec::new();
    for (_, table, locations) in declared.sorted_by_key(|&(stage, ..)| stage) {
        all.extend(locations(&pseudonym).into_iter().map(|location| (table, location)));
    }
    Ok(all)
}

/// Returns the names of all tables that may name a person.
pub fn tables() -> impl Iterator<Item = &'static str> {
    Table::all().filter(|table| !matches!(table.declaration().erasure, Erasure::NoPersonalData)).map(Table::name)
}
