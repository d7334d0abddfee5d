//! Makes the pseudonyms that replace the ids of erased people, from the salt of this installation.

use diesel::QueryDsl;
use diesel_async::RunQueryDsl;

use crate::{
    base::{pseudonym::Pseudonym, values::Name},
    store::{Connection, Result, db::sql::Fragment},
};

diesel::table! {
    installation (salt) {
        salt -> Text,
    }
}

// A pseudonym is a fixed prefix and hexadecimal digits, whatever id it was made from.
impl Fragment for Pseudonym {}

pub async fn pseudonym_of(connection: &mut Connection, person: &Name) -> Result<Pseudonym> {
    let salt: String = installation::table.select(installation::salt).get_result(connection).await?;
    Ok(Pseudonym::new(&salt, person))
}
