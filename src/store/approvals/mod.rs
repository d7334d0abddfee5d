//! Approvals. Each is for exactly one call, which its digest stands for.

use chrono::{DateTime, Utc};
use diesel::{
    AppearsOnTable, BoolExpressionMethods, ExpressionMethods, Insertable, OptionalExtension, QueryDsl, Queryable,
    Selectable, SelectableHelper,
    dsl::sql,
    expression::NonAggregate,
    pg::Pg,
    query_builder::QueryFragment,
    sql_types::{Array, Bool, Text},
};
use diesel_async::RunQueryDsl;
use serde::Deserialize;
use utoipa::IntoParams;
use validator::Validate;

use super::{
    Connection, Database, Result, StoreError,
    db::{
        paging::{Keyed, Seek, Slice, TimeAndId, content_page, octet_length, seek},
        record::now,
        schema::approvals::{self, columns::*},
        statement::statement,
    },
    privacy::encryption::{ARGUMENTS, Keyring, Sealer, StoredContent},
};
use crate::{
    base::values::{Name, Timestamp},
    policy::{
        approvals::{ApprovalStatus, Approver, ApproverSets, OpenApproval},
        privacy::Filtered,
    },
};

pub type CallDigest = [u8; 32];

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = approvals)]
pub struct ApprovalRow {
    pub id: Name,
    pub status: ApprovalStatus,
    pub app: Name,
    pub configuration: Name,
    pub task: Option<Name>,
    pub tool: Name,
    pub actor: Option<Name>,
    pub run: Option<Name>,
    #[diesel(skip_insertion)]
    pub arguments: Option<StoredContent>,
    pub why: String,
    pub approver_sets: ApproverSets,
    pub created_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
    pub decided_by: Option<Name>,
    pub decided_at: Option<DateTime<Utc>>,
    pub used_at: Option<DateTime<Utc>>,
}

impl ApprovalRow {
    pub fn weight(&self) -> usize {
        StoredContent::size_bytes(&self.arguments)
    }

    fn opened(mut self, keys: &Keyring) -> Result<Self> {
        keys.open(ARGUMENTS.of(&self.id), &mut self.arguments).map(|()| self)
    }

    pub fn status_now(&self) -> ApprovalStatus {
        let may_expire = matches!(self.status, ApprovalStatus::Pending | ApprovalStatus::Approved);
        if may_expire && self.expires_at <= now() { ApprovalStatus::Expired } else { self.status }
    }
}

impl Keyed for ApprovalRow {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.created_at), self.id.clone())
    }
}

/// The approvals of these calls that have neither expired nor been used. With `locks`, nobody can
/// decide or sweep one until the transaction ends.
pub async fn open_for(
    connection: &mut Connection,
    calls: Vec<&[u8]>,
    locks: bool,
) -> Result<Vec<(Vec<u8>, OpenApproval)>> {
    let open = approvals::table.filter(call_digest.eq_any(calls)).filter(expires_at.gt(now()));
    let open = open.select((call_digest, id, status, approver_sets, decided_by, claimed_groups));
    let rows: Vec<(Option<Vec<u8>>, _, _, _, _, _)> =
        if locks { open.for_update().load(connection).await? } else { open.load(connection).await? };
    let approval = |(digest, its_id, its_status, sets, approver, claimed): (Option<_>, _, _, _, _, _)| {
        let open = OpenApproval {
            id: its_id,
            status: its_status,
            approver_sets: sets,
            decided_by: approver,
            claimed_groups: claimed,
        };
        Some((digest?, open))
    };
    Ok(rows.into_iter().filter_map(approval).collect())
}

/// It takes the place of any earlier approval of its call, which expires. The caller holds the call's lock.
pub async fn insert(
    connection: &mut Connection,
    keys: &Keyring,
    (digest, row): &(CallDigest, ApprovalRow),
) -> Result<()> {
    // Its digest only has to differ: the sweep still finds it by that, and filters its arguments.
    let retire = "UPDATE approvals SET call_digest = convert_to(id, 'UTF8'), expires_at = least(expires_at, $2) WHERE call_digest = $1";
    statement(retire).bind(&digest[..]).bind(now()).execute(connection).await?;
    let sealed =
        keys.sealer(connection).await?.seal(ARGUMENTS.of(&row.id), row.arguments.as_ref().map(StoredContent::text));
    let whole = (row, call_digest.eq(&digest[..]), arguments.eq(sealed.as_deref()));
    diesel::insert_into(approvals::table).values(whole).execute(connection).await?;
    Ok(())
}

/// The caller holds their locks.
pub async fn use_up(connection: &mut Connection, used: Vec<&Name>) -> Result<()> {
    let changes = (status.eq(ApprovalStatus::Used), used_at.eq(now()), call_digest.eq(None::<Vec<u8>>));
    diesel::update(approvals::table.filter(id.eq_any(used))).set(changes).execute(connection).await?;
    Ok(())
}

pub async fn get(connection: &mut Connection, keys: &Keyring, approval: &Name) -> Result<Option<ApprovalRow>> {
    let query = approvals::table.find(approval).select(ApprovalRow::as_select());
    query.get_result(connection).await.optional()?.map(|row| row.opened(keys)).transpose()
}

pub async fn lock(connection: &mut Connection, keys: &Keyring, approval: &Name) -> Result<Option<ApprovalRow>> {
    let query = approvals::table.find(approval).select(ApprovalRow::as_select()).for_update();
    query.get_result(connection).await.optional()?.map(|row| row.opened(keys)).transpose()
}

/// Stores the decision that `row` has been given, and what is left of its arguments.
pub async fn decide(
    connection: &mut Connection,
    sealer: &Sealer,
    row: &ApprovalRow,
    claimed: &[Name],
    kept: &Filtered,
) -> Result<()> {
    let decision = (
        status.eq(row.status),
        decided_by.eq(&row.decided_by),
        decided_at.eq(row.decided_at),
        claimed_groups.eq(claimed),
    );
    diesel::update(approvals::table.find(&row.id))
        .set((decision, arguments.eq(sealer.seal(ARGUMENTS.of(&row.id), kept.json()).as_deref())))
        .execute(connection)
        .await?;
    Ok(())
}

/// One that has expired, locked, unless all such have been swept.
pub async fn next_expired(connection: &mut Connection, keys: &Keyring) -> Result<Option<ApprovalRow>> {
    let due =
        approvals::table.filter(call_digest.is_not_null()).filter(expires_at.le(now())).order(expires_at).limit(1);
    let due = due.select(ApprovalRow::as_select()).for_update().skip_locked();
    let Some(mut row) = due.get_result::<ApprovalRow>(connection).await.optional()? else { return Ok(None) };
    match keys.open(ARGUMENTS.of(&row.id), &mut row.arguments) {
        // A damaged one must not stand before all others for good.
        Err(StoreError::Undecryptable(_)) => row.arguments = None,
        outcome => outcome?,
    }
    Ok(Some(row))
}

/// `kept` replaces the arguments of one that nobody decided.
pub async fn sweep(
    connection: &mut Connection,
    sealer: &Sealer,
    row: &ApprovalRow,
    kept: Option<&Filtered>,
) -> Result<()> {
    let kept = kept.map(|kept| arguments.eq(sealer.seal(ARGUMENTS.of(&row.id), kept.json()).map(String::from)));
    let changes = (status.eq(row.status_now()), call_digest.eq(None::<Vec<u8>>), kept);
    diesel::update(approvals::table.find(&row.id)).set(changes).execute(connection).await?;
    Ok(())
}

/// Those among `wanted` that still wait for a person.
pub async fn still_pending(connection: &mut Connection, wanted: &[Name]) -> Result<Vec<Name>> {
    let pending = approvals::table.filter(status.eq(ApprovalStatus::Pending)).filter(expires_at.gt(now()));
    Ok(pending.filter(id.eq_any(wanted)).select(id).load(connection).await?)
}

pub async fn count_pending(connection: &mut Connection) -> Result<i64> {
    let pending = approvals::table.filter(status.eq(ApprovalStatus::Pending)).filter(expires_at.gt(now()));
    Ok(pending.count().get_result(connection).await?)
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
pub struct ApprovalFilter {
    pub status: Option<ApprovalStatus>,
    /// Only those that this person may decide.
    pub approver: Option<Name>,
    pub actor: Option<Name>,
    pub configuration: Option<Name>,
    pub tool: Option<Name>,
    pub run: Option<Name>,
}

/// Which approvals exist for a caller. Each field that is set narrows them.
#[derive(Default)]
pub struct Visible<'a> {
    pub app: Option<&'a Name>,
    pub actor: Option<&'a Name>,
    pub configurations: Option<&'a [Name]>,
    /// Those that they asked for or may decide.
    pub to_person: Option<Approver<'a>>,
}

impl Visible<'_> {
    pub fn includes(&self, row: &ApprovalRow) -> bool {
        let requester = row.actor.as_ref();
        let is_party =
            |it: &Approver| requester == Some(it.id) || it.objection(&row.approver_sets, requester).is_none();
        self.app.is_none_or(|own| *own == row.app)
            && self.actor.is_none_or(|own| requester == Some(own))
            && self.configurations.is_none_or(|allowed| allowed.contains(&row.configuration))
            && self.to_person.as_ref().is_none_or(is_party)
    }
}

/// [`Approver::objection`] for an index to use; a test holds the two to the same answers.
fn decidable_by<'a>(
    person: &Approver<'a>,
    or_own: bool,
) -> impl AppearsOnTable<approvals::table, SqlType = Bool> + NonAggregate + QueryFragment<Pg> + Send + use<'a> {
    let (person_id, is_active, is_admin) = (person.id, person.is_active, person.is_admin);
    let groups = Vec::from_iter(person.groups.iter().map(|group| group.to_string()));
    sql::<Bool>(&format!("({or_own} AND actor IS NOT DISTINCT FROM "))
        .bind::<Text, _>(person_id)
        .sql(&format!(
            " OR {is_active} AND CASE WHEN approver_sets = '[]' THEN {is_admin} OR actor IS NOT DISTINCT FROM "
        ))
        .bind::<Text, _>(person_id)
        .sql(" ELSE actor IS DISTINCT FROM ")
        .bind::<Text, _>(person_id)
        .sql(" AND NOT EXISTS (SELECT FROM jsonb_array_elements(approver_sets) groups WHERE NOT groups ?| ")
        .bind::<Array<Text>, _>(groups)
        .sql(") END)")
}

/// Newest first. `approver` stands for the filter of that name.
pub async fn list(
    database: &Database,
    keys: &Keyring,
    visible: &Visible<'_>,
    filter: &ApprovalFilter,
    approver: Option<&Approver<'_>>,
    page: &Seek<TimeAndId>,
) -> Result<Slice<ApprovalRow>> {
    use ApprovalStatus::{Approved, Expired, Pending};
    let (snapshot, now) = (&mut database.snapshot().await?, now());
    let query = || {
        let mut query = match filter.status {
            None => approvals::table.into_boxed(),
            Some(open @ (Pending | Approved)) => {
                approvals::table.filter(status.eq(open).and(expires_at.gt(now))).into_boxed()
            }
            Some(Expired) => approvals::table
                .filter(status.eq_any([Pending, Approved, Expired]).and(expires_at.le(now)))
                .into_boxed(),
            Some(closed) => approvals::table.filter(status.eq(closed)).into_boxed(),
        };
        macro_rules! narrow {
            ($($wanted:expr => $condition:expr),+) => {$(
                if let Some(wanted) = $wanted {
                    query = query.filter($condition(wanted));
                }
            )+};
        }
        narrow!(
            visible.app => |it| app.eq(it), visible.actor => |it| actor.eq(it), visible.configurations => |it| configuration.eq_any(it),
            &filter.actor => |it| actor.eq(it), &filter.configuration => |it| configuration.eq(it), &filter.tool => |it| tool.eq(it),
            &filter.run => |it| run.eq(it), approver => |it| decidable_by(it, false)
        );
        if let Some(person) = &visible.to_person {
            query = query.filter(decidable_by(person, true));
        }
        seek!(query, page, newest_first(created_at, id))
    };
    let page = content_page!(snapshot, query(), octet_length(arguments), ApprovalRow, page);
    keys.open_page(page, None, |row| (ARGUMENTS.of(&row.id), &mut row.arguments))
}
