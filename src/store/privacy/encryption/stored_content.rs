//! Content as a row has it.

use std::{borrow::Cow, fmt};

use diesel::sql_types::Text;
use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    policy::privacy::{Content, Filtered},
    store::db::columns::{Column, stored_as},
};

/// Any JSON, as it was stored.
// Until a keyring has opened it, it may be ciphertext. That is no JSON, so it cannot get into an answer.
#[derive(ToSchema)]
#[schema(as = StoredJson, value_type = Value)]
pub struct StoredContent(pub(super) String);

stored_as!(Text as String, |content| content.text(), |text| StoredContent(text); StoredContent);

impl Column for Cow<'_, str> {
    type Sql = Text;
}

impl StoredContent {
    pub fn of(filtered: &Filtered) -> Option<Self> {
        filtered.json().map(|json| Self(json.to_owned()))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn weight(content: &Option<Self>) -> usize {
        content.as_ref().map_or(0, |content| content.0.len())
    }

    /// For filtering it again.
    pub fn into_content(self) -> Option<Content> {
        RawValue::from_string(self.0).ok().map(Into::into)
    }
}

impl fmt::Debug for StoredContent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "<{} bytes of content>", self.0.len())
    }
}

impl From<Box<RawValue>> for StoredContent {
    fn from(json: Box<RawValue>) -> Self {
        Self(Box::<str>::from(json).into())
    }
}

impl Serialize for StoredContent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json: &RawValue = serde_json::from_str(&self.0).map_err(S::Error::custom)?;
        json.serialize(serializer)
    }
}
