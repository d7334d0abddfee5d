//! Works out which privacy level governs a write. A provider or a task can only tighten the global level.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Filter, Treatment};
use crate::{
    base::{
        values::Name,
        vocabulary::{PrivacyLevel, Tightening},
    },
    policy::{
        Policy, UnknownRecord,
        catalogue::{Configuration, Kind},
    },
};

/// The levels that apply to a write. The global level and the records' level are kept apart, because the filter for a
/// queued run's answer treats them differently.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Levels {
    pub global: PrivacyLevel,
    /// The strictest level of the providers and the task, or `full` if none of them has a level.
    pub records: PrivacyLevel,
}

impl Levels {
    pub const LOOSEST: Self = Self { global: PrivacyLevel::Full, records: PrivacyLevel::Full };
    /// The levels for a write that names a record which the catalogue does not have.
    pub const UNREADABLE: Self = Self { global: PrivacyLevel::None, records: PrivacyLevel::None };

    /// Combines two sets of levels into the stricter of each.
    pub fn and(self, other: Self) -> Self {
        Self { global: self.global.min(other.global), records: self.records.min(other.records) }
    }

    fn of_record(level: Option<Tightening>) -> Self {
        Self { records: level.map_or(PrivacyLevel::Full, Into::into), ..Self::LOOSEST }
    }

    pub fn level(self) -> PrivacyLevel {
        self.global.min(self.records)
    }

    pub fn filter(self) -> Filter {
        Filter(match self.level() {
            PrivacyLevel::None | PrivacyLevel::Metadata => Treatment::Dropped,
            PrivacyLevel::Redacted => Treatment::MaskedAndCut,
            PrivacyLevel::Full => Treatment::Verbatim,
        })
    }

    /// Returns the filter for a run's answer. Nobody has received a queued run's answer yet, so it is never truncated,
    /// and it is kept even at the global level `metadata`.
    pub fn answer_filter(self, queued: bool) -> Filter {
        match (self.global, self.records) {
            _ if !queued => self.filter(),
            (PrivacyLevel::None, _) | (_, PrivacyLevel::None | PrivacyLevel::Metadata) => Filter(Treatment::Dropped),
            (PrivacyLevel::Full, PrivacyLevel::Full) => Filter(Treatment::Verbatim),
            _ => Filter(Treatment::Masked),
        }
    }
}

/// The privacy level that a write was stored at.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliedLevel {
    /// The level that was applied. If the records of a batch differ, it is the strictest one.
    pub privacy_level: PrivacyLevel,
    /// Why a level could not be read, so that content was dropped.
    pub privacy_note: Option<String>,
}

impl AppliedLevel {
    pub fn new(levels: Levels) -> Self {
        Self { privacy_level: levels.level(), privacy_note: None }
    }

    /// Records the levels of one more piece of content, and returns the levels to filter it by.
    pub fn admit(&mut self, levels: Result<Levels, &UnknownRecord>) -> Levels {
        let levels = levels.unwrap_or_else(|unknown| {
            self.privacy_note
                .get_or_insert_with(|| format!("{unknown} Its level cannot be read, so content is dropped."));
            Levels::UNREADABLE
        });
        self.privacy_level = self.privacy_level.min(levels.level());
        levels
    }
}

impl Policy {
    pub fn global_levels(&self) -> Levels {
        Levels { global: self.settings.privacy_level, ..Levels::LOOSEST }
    }

    pub fn provider_levels(&self, id: &Name) -> Result<Levels, UnknownRecord> {
        let provider = self.catalogue.providers.get(id).ok_or_else(|| Kind::Providers.unknown(id))?;
        Ok(Levels::of_record(provider.privacy_level))
    }

    /// Returns the provider that a run uses without naming it: the fixed model's, or the only one in reach.
    pub fn implied_provider(&self, configuration: &Configuration) -> Option<&Name> {
        match (&configuration.model, &self.catalogue.reach(configuration).providers[..]) {
            (Some(model), _) => self.catalogue.models.get(model).map(|model| &model.provider),
            (None, [only]) => Some(&only.id),
            (None, _) => None,
        }
    }

    /// Returns the levels that the current settings and catalogue give a run with these providers.
    pub fn run_levels(
        &self,
        configuration: &Name,
        task: Option<&Name>,
        providers: &[Name],
    ) -> Result<Levels, UnknownRecord> {
        let implied = self.implied_provider(self.catalogue.configuration(configuration)?);
        let task = task.map(|id| self.catalogue.task(id)).transpose()?;
        let start = self.global_levels().and(Levels::of_record(task.and_then(|task| task.privacy_level)));
        providers.iter().chain(implied).try_fold(start, |levels, id| Ok(levels.and(self.provider_levels(id)?)))
    }

    /// Returns the filter for a run's answer. A broken `privacy.level` may have been meant as `none`, so it keeps no
    /// answer.
    pub fn answer_filter(&self, levels: Levels, queued: bool) -> Filter {
        if self.settings.privacy_level_is_broken { Levels::UNREADABLE } else { levels }.answer_filter(queued)
    }

    /// Returns the levels for an evaluation's details. If no provider is named, any that offers the model may have
    /// produced them.
    pub fn evaluation_levels(&self, model_id: &Name, provider: Option<&Name>) -> Result<Levels, UnknownRecord> {
        let own = match provider {
            Some(id) => self.provider_levels(id)?,
            None => (self.catalogue.models_known_as(model_id))
                .try_fold(Levels::LOOSEST, |levels, model| Ok(levels.and(self.provider_levels(&model.provider)?)))?,
        };
        Ok(self.global_levels().and(own))
    }

    pub fn privacy_levels(&self) -> PrivacyLevels {
        let catalogue = &self.catalogue;
        let record = |kind: &str, id: &Name, own| self.level_in_force(id, [(format!("{kind}:{id}"), own)]);
        let configurations = catalogue.configurations.values().map(|configuration| {
            let providers = catalogue.reach(configuration).providers.iter();
            let tightening = providers.filter(|provider| provider.privacy_level.is_some());
            self.level_in_force(
                &configuration.id,
                tightening.map(|it| (format!("provider:{}", it.id), it.privacy_level)),
            )
        });
        PrivacyLevels {
            global: self.settings.privacy_level,
            queued_answer: self.answer_filter(self.global_levels(), true).treatment(),
            providers: catalogue.providers.values().map(|it| record("provider", &it.id, it.privacy_level)).collect(),
            tasks: catalogue.tasks.values().map(|it| record("task", &it.id, it.privacy_level)).collect(),
            configurations: configurations.collect(),
        }
    }

    fn level_in_force(
        &self,
        id: &Name,
        records: impl IntoIterator<Item = (String, Option<Tightening>)>,
    ) -> LevelInForce {
        let (mut levels, mut set_by) = (self.global_levels(), "global".to_owned());
        for (record, own) in records {
            let tightened = levels.and(Levels::of_record(own));
            if tightened.level() < levels.level() {
                set_by = record;
            }
            levels = tightened;
        }
        let queued_answer = self.answer_filter(levels, true).treatment();
        LevelInForce { id: id.clone(), level: levels.level(), set_by, queued_answer }
    }
}

/// The privacy levels in force, globally and for each provider, task and configuration.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrivacyLevels {
    pub global: PrivacyLevel,
    /// What is done to a queued run's answer where nothing tightens the global level.
    pub queued_answer: Treatment,
    pub providers: Vec<LevelInForce>,
    pub tasks: Vec<LevelInForce>,
    /// The strictest level among the providers that each configuration can reach. A run gets that level once it uses
    /// that provider.
    pub configurations: Vec<LevelInForce>,
}

/// The privacy level in force for one provider, task or configuration.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LevelInForce {
    pub id: Name,
    pub level: PrivacyLevel,
    /// What sets the level: `global`, `provider:<id>` or `task:<id>`.
    pub set_by: String,
    /// What is done to the answer of a queued run.
    pub queued_answer: Treatment,
}
