//! The catalogue: an immutable value whose copies share their records, so that an edit is cheap.

mod candidate;
mod checks;
mod denylist;
mod document;
mod edit;
mod mcp;
mod names;
mod operating;
mod reach;
mod records;
mod rule_index;

use std::{
    ops::Bound,
    sync::{Arc, OnceLock},
};

use imbl::OrdMap;
use serde::Serialize;
use utoipa::ToSchema;

pub use candidate::Candidate;
pub use denylist::Barred;
pub use edit::{Action, Change, ChangeSummary, Edit, EditError};
pub use mcp::McpServer;
pub use names::Route;
pub use reach::{Reach, ZoneSetter};
pub use records::*;

use super::{
    UnknownRecord,
    rules::{Condition, ToolTraits},
};
use crate::base::{
    input::{self, Fault},
    values::Name,
    vocabulary::{DataClass, vocabulary},
};
use rule_index::RuleIndex;

/// Reads a record of any kind from somewhere other than a request.
pub trait RecordReader {
    type Error;

    fn read<T: serde::de::DeserializeOwned + ToSchema>(self) -> Result<T, Self::Error>;
}

/// Writes, for all kinds at once, what differs between them only in type.
macro_rules! kinds {
    ($($kind:ident: $field:ident: $record:ident),+) => {
        vocabulary! {
            /// A kind of catalogue record.
            Kind { $($kind),+ }
        }

        /// A record of any kind.
        #[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
        #[serde(untagged)]
        pub enum Record {
            $($kind(Arc<$record>)),+
        }

        impl Record {
            /// Returns as much of the record as can be read, and its faults.
            pub fn read(kind: Kind, json: &str) -> (Option<Self>, Vec<Fault>) {
                match kind {
                    $(Kind::$kind => {
                        let (record, faults) = input::read_around_faults(json);
                        (record.map(|record| Self::$kind(Arc::new(record))), faults)
                    })+
                }
            }

            /// Builds a record of this kind with `reader`.
            pub fn from_reader<R: RecordReader>(kind: Kind, reader: R) -> Result<Self, R::Error> {
                match kind { $(Kind::$kind => Ok(Self::$kind(Arc::new(reader.read()?)))),+ }
            }

            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind),+ }
            }

            pub fn id(&self) -> &Name {
                match self { $(Self::$kind(record) => &record.id),+ }
            }

            pub fn name(&self) -> Option<&Name> {
                match self { $(Self::$kind(record) => record.name.as_ref()),+ }
            }

            pub fn is_active(&self) -> bool {
                match self { $(Self::$kind(record) => record.active),+ }
            }
        }

        #[derive(Default)]
        pub struct Catalogue {
            pub revision: i64,
            $(pub $field: OrdMap<Name, Arc<$record>>,)+
            pub barred: Arc<Barred>,
            derived: Arc<reach::Derived>,
            rule_index: Arc<OnceLock<RuleIndex>>,
        }

        /// The whole catalogue. In a `PUT`, each kind that is given replaces all records of that kind.
        #[derive(Serialize, ToSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct CatalogueDocument {
            /// The catalogue's revision. It is ignored in a `PUT`; send it as `If-Match` to guard the write.
            #[serde(default)]
            revision: i64,
            $(
                #[serde(default)]
                $field: Vec<Arc<$record>>,
            )+
        }

        impl Catalogue {
            pub fn document(&self) -> CatalogueDocument {
                CatalogueDocument { revision: self.revision, $($field: self.$field.values().cloned().collect()),+ }
            }

            pub fn get(&self, kind: Kind, id: &str) -> Option<Record> {
                match kind { $(Kind::$kind => self.$field.get(id).cloned().map(Record::$kind)),+ }
            }

            pub fn count(&self, kind: Kind) -> usize {
                match kind { $(Kind::$kind => self.$field.len()),+ }
            }

            /// Returns the records of a kind in the order of their ids, starting after the id `after`.
            pub fn records(&self, kind: Kind, after: Option<&Name>) -> Box<dyn Iterator<Item = Record> + '_> {
                let range = (after.cloned().map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
                match kind {
                    $(Kind::$kind => Box::new(self.$field.range(range).map(|(_, record)| Record::$kind(record.clone())))),+
                }
            }

            /// Returns a copy of the catalogue with each record inserted, or removed where it is `None`.
            pub fn with(&self, revision: i64, records: impl IntoIterator<Item = (Kind, Name, Option<Record>)>) -> Self {
                let (derived, rule_index) = (self.derived.clone(), self.rule_index.clone());
                let mut next = Self { revision, $($field: self.$field.clone(),)+ barred: self.barred.clone(), derived, rule_index };
                let (mut routes_changed, mut rules_changed) = (false, false);
                for (kind, id, record) in records {
                    routes_changed |= matches!(kind, Kind::Providers | Kind::Models | Kind::Configurations);
                    rules_changed |= kind == Kind::Rules;
                    match (kind, record) {
                        $((_, Some(Record::$kind(record))) => drop(next.$field.insert(id, record)),)+
                        $((Kind::$kind, None) => drop(next.$field.remove(&id)),)+
                    }
                }
                if routes_changed {
                    next.derived = Arc::default();
                }
                if rules_changed {
                    next.rule_index = Arc::default();
                }
                next
            }
        }
    };
}

kinds! {
    Providers: providers: Provider,
    Models: models: Model,
    Configurations: configurations: Configuration,
    Tools: tools: Tool,
    ToolGroups: tool_groups: ToolGroup,
    Skills: skills: Skill,
    Snippets: snippets: Snippet,
    Tasks: tasks: Task,
    Users: users: User,
    Groups: groups: Group,
    Rules: rules: Rule
}

impl Kind {
    pub const fn most_records(self) -> usize {
        if matches!(self, Self::Users) { 100_000 } else { 5_000 }
    }

    pub fn unknown(self, id: &Name) -> UnknownRecord {
        UnknownRecord { kind: self, id: id.clone() }
    }
}

impl Catalogue {
    pub fn configuration(&self, id: &Name) -> Result<&Configuration, UnknownRecord> {
        self.configurations.get(id).map(Arc::as_ref).ok_or_else(|| Kind::Configurations.unknown(id))
    }

    pub fn task(&self, id: &Name) -> Result<&Task, UnknownRecord> {
        self.tasks.get(id).map(Arc::as_ref).ok_or_else(|| Kind::Tasks.unknown(id))
    }

    /// Returns whether the person is an inactive user, or was inactive when erased and has had no record since.
    pub fn refuses(&self, person: &Name) -> bool {
        self.users.get(person).map_or_else(|| self.barred.contains(person), |user| !user.active)
    }

    /// Returns the group's record if it is active. An inactive record gives its group no scopes and no budgets.
    pub fn group(&self, id: &Name) -> Option<&Group> {
        self.groups.get(id).map(Arc::as_ref).filter(|group: &&Group| group.active)
    }

    pub fn is_down(&self, model: &Model) -> bool {
        self.providers.get(&model.provider).is_some_and(|provider| provider.down)
    }

    /// Returns the tool's data class, and whether both the tool and its group are active.
    pub fn class_and_state(&self, tool: &Tool) -> (DataClass, bool) {
        let group = self.tool_groups.get(&tool.group);
        let class = tool.data_class.or(group.and_then(|group| group.data_class));
        (class.unwrap_or(DataClass::SecretAdjacent), tool.active && group.is_none_or(|group| group.active))
    }

    /// Returns the tool's own `trustedOutput`, or else that of its group.
    pub fn has_trusted_output(&self, tool: &Tool) -> bool {
        tool.trusted_output
            .unwrap_or_else(|| self.tool_groups.get(&tool.group).is_some_and(|group| group.trusted_output))
    }

    pub fn traits_of(&self, tool: &Name) -> Option<ToolTraits> {
        let tool = self.tools.get(tool)?;
        Some(ToolTraits { class: self.class_and_state(tool).0, is_trusted: self.has_trusted_output(tool) })
    }

    /// Returns whether the condition of a rule for this call reads `calls`.
    pub fn counts_calls(&self, configuration: &Name, tool: &Name) -> bool {
        let rules = self.tools.get(tool).map(|tool| self.rules_for(configuration, tool)).unwrap_or_default();
        rules.iter().flat_map(|rule| &rule.when).any(Condition::counts_calls)
    }

    /// Returns the active rules that may apply to a call, in the order of their ids.
    #[inline]
    pub fn rules_for(&self, configuration: &Name, tool: &Tool) -> Vec<&Rule> {
        if self.rules.is_empty() {
            return Vec::new();
        }
        self.rule_index.get_or_init(|| RuleIndex::new(self.rules.values())).find(configuration, tool)
    }
}
