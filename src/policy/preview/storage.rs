//! Differences in the settings, in what is stored, and in how long it is kept.

use indexmap::IndexMap;
use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use super::{Difference, Sides};
use crate::policy::{
    Policy,
    privacy::Treatment,
    retention::{Category, Remembered},
    values::Name,
    vocabulary::{PrivacyLevel, vocabulary},
};

#[derive(Serialize, ToSchema)]
pub struct SettingChange {
    key: String,
    before: String,
    after: String,
    #[serde(skip)]
    stores_more: bool,
}

impl Difference for SettingChange {
    fn widens(&self) -> bool {
        self.stores_more
    }
}

vocabulary! {
    PrivacyScope { Global, Provider, Task, Configuration }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrivacyChange {
    scope: PrivacyScope,
    /// Null for the global level.
    id: Option<Name>,
    before: PrivacyLevel,
    after: PrivacyLevel,
    queued_answer_before: Treatment,
    queued_answer_after: Treatment,
}

impl Difference for PrivacyChange {
    fn widens(&self) -> bool {
        self.after > self.before || self.queued_answer_after > self.queued_answer_before
    }
}

#[derive(Serialize, ToSchema)]
pub struct RetentionChange {
    pub category: Category,
    /// In days; null while the settings file cannot be read.
    pub before: Option<i64>,
    pub after: Option<i64>,
    /// What the next purge would delete in addition.
    pub rows: i64,
}

impl Difference for RetentionChange {
    fn widens(&self) -> bool {
        self.after > self.before
    }
}

fn levels(policy: &Policy) -> IndexMap<(PrivacyScope, Option<Name>), (PrivacyLevel, Treatment)> {
    let levels = policy.privacy_levels();
    let lists = [
        (PrivacyScope::Provider, levels.providers),
        (PrivacyScope::Task, levels.tasks),
        (PrivacyScope::Configuration, levels.configurations),
    ];
    let records = lists
        .into_iter()
        .flat_map(|(scope, list)| list.into_iter().map(move |it| ((scope, Some(it.id)), (it.level, it.queued_answer))));
    [((PrivacyScope::Global, None), (levels.global, levels.queued_answer))].into_iter().chain(records).collect()
}

impl<'a> Sides<'a> {
    pub(super) fn settings(self, remembered: &Remembered) -> impl Iterator<Item = SettingChange> {
        let rows = |policy: &Policy| policy.settings.readout(remembered, true).settings;
        let starts_telemetry = self.after.settings.telemetry_enabled && !self.before.settings.telemetry_enabled;
        let changed =
            rows(self.before).into_iter().zip(rows(self.after)).filter(|(before, after)| before.value != after.value);
        changed.map(move |(before, after)| SettingChange {
            stores_more: starts_telemetry && before.key == "telemetry.enabled",
            key: before.key,
            before: before.value,
            after: after.value,
        })
    }

    pub(super) fn privacy(self) -> impl Iterator<Item = PrivacyChange> {
        let proposed = levels(self.after);
        levels(self.before).into_iter().filter_map(move |(key, (before, queued_answer_before))| {
            let &(after, queued_answer_after) =
                proposed.get(&key).filter(|new| **new != (before, queued_answer_before))?;
            Some(PrivacyChange { scope: key.0, id: key.1, before, after, queued_answer_before, queued_answer_after })
        })
    }

    pub(super) fn retention(self, remembered: &Remembered) -> impl Iterator<Item = RetentionChange> {
        Category::VARIANTS.iter().filter_map(move |&category| {
            let days =
                |policy: &Policy| policy.settings.retention.window(category, remembered).map(|window| window.days);
            let (before, after) = (days(self.before), days(self.after));
            (before != after).then_some(RetentionChange { category, before, after, rows: 0 })
        })
    }
}
