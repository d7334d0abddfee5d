//! The columns that hold content, and how a row of each is identified.

use chrono::{DateTime, Utc};

use crate::base::values::Name;

/// A row is identified by its parent's id and its `occurred_at`, where it has them, and its `id`.
#[derive(derive_more::Display)]
#[display("{table}.{name}")]
pub struct ContentColumn {
    pub table: &'static str,
    pub name: &'static str,
    pub(super) parent: Option<&'static str>,
    pub(super) has_time: bool,
}

const fn by_id(table: &'static str, name: &'static str) -> ContentColumn {
    ContentColumn { table, name, parent: None, has_time: false }
}

const fn by_time(table: &'static str, name: &'static str, parent: Option<&'static str>) -> ContentColumn {
    ContentColumn { table, name, parent, has_time: true }
}

pub const MESSAGES: ContentColumn = by_time("messages", "content", Some("conversation_id"));
pub const RUN_EVENTS: ContentColumn = by_time("run_events", "content", Some("run_id"));
pub const ANSWERS: ContentColumn = by_id("runs", "answer");
pub const RESUME_STATES: ContentColumn = by_id("runs", "resume_state");
pub const ARGUMENTS: ContentColumn = by_id("approvals", "arguments");
pub const EVALUATIONS: ContentColumn = by_time("evaluations", "details", None);
pub const SKILL_AUDIT: ContentColumn = by_time("skill_audit", "details", None);

pub const CONTENT_COLUMNS: [&ContentColumn; 7] =
    [&MESSAGES, &RUN_EVENTS, &ANSWERS, &RESUME_STATES, &ARGUMENTS, &EVALUATIONS, &SKILL_AUDIT];

/// Where one piece of content lies. It decrypts nowhere else.
#[derive(Clone, Copy, derive_more::Display)]
#[display("{column} of `{id}`")]
pub struct Address<'a> {
    column: &'a ContentColumn,
    parent: &'a str,
    time: DateTime<Utc>,
    id: &'a str,
}

impl ContentColumn {
    pub(crate) fn within<'a>(&'a self, parent: &'a str, time: DateTime<Utc>, id: &'a str) -> Address<'a> {
        Address { column: self, parent, time, id }
    }

    pub(crate) fn at<'a>(&'a self, time: DateTime<Utc>, id: &'a str) -> Address<'a> {
        self.within("", time, id)
    }

    pub(crate) fn of<'a>(&'a self, id: &'a str) -> Address<'a> {
        self.at(DateTime::UNIX_EPOCH, id)
    }
}

impl<'a> Address<'a> {
    pub(super) fn under(self, parent: Option<&'a Name>) -> Self {
        Self { parent: parent.map_or("", |id| id), ..self }
    }

    /// Part of the stored format. No name has a line break, so no two addresses give the same text.
    pub(super) fn associated_data(self) -> String {
        format!("{}\n{}\n{}\n{}", self.column, self.parent, self.time.timestamp_micros(), self.id)
    }
}
