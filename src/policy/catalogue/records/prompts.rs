//! The records of what is injected into prompts: skills, snippets, and the tasks that add skills.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::shared::{active_or_default, allow_list, default_active, record};
use crate::base::{
    input::{list, or_default},
    values::Name,
    vocabulary::{DataClass, Tightening, TrustLevel},
};

record! {
    /// Instructions that are injected into prompts, and may restrict the tools.
    #[schema(examples(json!({"id": "proofreading", "trustLevel": "verified", "allowedTools": ["search_content"]})))]
    Skill {
        /// How far the skill's publisher is trusted. The default is `untrusted`.
        #[serde(default, deserialize_with = "or_default")]
        pub trust_level: TrustLevel,
        pub data_class: Option<DataClass>,
        /// The tools that the skill allows. Null restricts nothing; an empty list allows nothing.
        #[serde(default, deserialize_with = "allow_list")]
        pub allowed_tools: Option<IndexSet<Name>>,
    }
}

record! {
    /// Text that is injected into prompts.
    #[schema(examples(json!({"id": "glossary", "dataClass": "publicContent"})))]
    Snippet {
        pub data_class: Option<DataClass>,
    }
}

record! {
    /// A piece of work that adds skills to a configuration, and may tighten what is stored.
    #[schema(examples(json!({"id": "payroll", "privacyLevel": "none"})))]
    Task {
        pub privacy_level: Option<Tightening>,
        #[serde(default, deserialize_with = "list")]
        pub skills: Vec<Name>,
    }
}
