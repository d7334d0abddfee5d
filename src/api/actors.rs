//! One person's data: its export and its erasure.

use actix_web::web::Bytes;
use futures_util::{Stream, StreamExt, stream::LocalBoxStream};

use super::{
    prelude::*,
    runs::{Run, find_run},
};
use crate::{
    policy::catalogue::User,
    service::Erased,
    store::{
        self, Connection, Database,
        calls::{Call, CallFilter, CallQuery},
        catalogue::{self, ChangesOf, RecordChange},
        content::{
            conversations::{self, Conversation, Message},
            run_events::{self, RunEvent},
            skill_audit::{self, SkillAuditEntry, SkillAuditFilter},
        },
        events::{EventFilter, GovernanceEvent},
        ledger::{self, LedgerEntry},
        log,
        paging::{Keyed, Period, Seek, Slice},
        people,
    },
};

pub fn routes(config: &mut Routes) {
    config.service(export_actor_data).service(erase_actor_data);
}

/// Describes what [`export`] writes piece by piece.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ActorData {
    actor: Name,
    user: Option<User>,
    ledger: Vec<LedgerEntry>,
    catalogue_history: Vec<RecordChange>,
    telemetry: Vec<Call>,
    governance: Vec<GovernanceEvent>,
    skill_audit: Vec<SkillAuditEntry>,
    #[schema(inline)]
    runs: Vec<ExportedRun>,
    #[schema(inline)]
    conversations: Vec<ExportedConversation>,
}

#[derive(Serialize, ToSchema)]
struct ExportedRun {
    run: Option<Run>,
    events: Vec<RunEvent>,
}

#[derive(Serialize, ToSchema)]
struct ExportedConversation {
    conversation: Option<Conversation>,
    messages: Vec<Message>,
}

/// Export all that is stored about a person
///
/// Runs and conversations that name the person come whole, with what others said in them. The answer is streamed.
#[utoipa::path(
    tag = "Content", security(("token" = ["admin"])), params(("id" = Name, Path)),
    responses((status = 200, description = "The person's data.", body = ActorData)),
)]
#[get("/v1/actors/{id}/data")]
async fn export_actor_data(_: Auth<Admin>, service: Data<Service>, Id(id): Id) -> Result {
    let connection = &mut service.database.connection().await?;
    let user = service.current_policy(connection).await?.catalogue.users.get(&id).cloned();
    let mut head =
        to_json(&serde_json::json!({"actor": id, "user": user, "ledger": ledger::entries_of(connection, &id).await?}))?;
    head.pop();
    let (runs, conversations) = (people::runs(connection, &id).await?, people::conversations(connection, &id).await?);
    Ok(streamed_json(json_text(head).chain(export(service, id, runs, conversations))))
}

fn export(
    service: Data<Service>,
    actor: Name,
    runs: Vec<Name>,
    conversations: Vec<Name>,
) -> impl Stream<Item = Result<Bytes>> {
    async_stream::try_stream! {
        let (database, always, named) = (&service.database, Period::default(), || Some(actor.clone()));
        let calls = CallQuery { filter: CallFilter { actor: named(), ..Default::default() }, routed_only: false };
        let events = EventFilter { actor: named(), ..Default::default() };
        let audit = SkillAuditFilter { actor: named(), ..Default::default() };
        let lists = [
            list(database, "catalogueHistory", async |it, page| catalogue::changes(it, ChangesOf::User(&actor), page).await),
            list(database, "telemetry", async |it, page| log::list::<Call>(it, &calls, always, page).await),
            list(database, "governance", async |it, page| log::list::<GovernanceEvent>(it, &events, always, page).await),
            list(database, "skillAudit", async |it, page| skill_audit::list(it, &audit, always, page).await),
        ];
        for await piece in futures_util::stream::iter(lists).flatten() {
            yield piece?;
        }

        yield r#","runs":["#.into();
        for (index, id) in runs.iter().enumerate() {
            yield opening(index, "run", &find_run(&service, id).await?)?;
            for await piece in list(database, "events", async |it, page| run_events::list(it, id, page).await).chain(json_text("}")) {
                yield piece?;
            }
        }
        yield r#"],"conversations":["#.into();
        for (index, id) in conversations.iter().enumerate() {
            let conversation = conversations::get(&mut *database.connection().await?, id).await?;
            yield opening(index, "conversation", &conversation)?;
            for await piece in list(database, "messages", async |it, page| conversations::messages(it, id, page).await).chain(json_text("}")) {
                yield piece?;
            }
        }
        yield "]}".into();
    }
}

/// A further field that holds a whole list.
fn list<'a, T: Keyed + Serialize + 'a>(
    database: &'a Database,
    name: &'static str,
    fetch: impl AsyncFn(&mut Connection, &Seek<T::Key>) -> store::Result<Slice<T>> + 'a,
) -> LocalBoxStream<'a, Result<Bytes>> {
    json_field(",", name, pages(None, async move |page| database.page(async |it| fetch(it, &page).await).await))
        .boxed_local()
}

/// An array's entry up to the end of its first field.
fn opening(index: usize, name: &str, value: &impl Serialize) -> Result<Bytes> {
    let comma = if index == 0 { "" } else { "," };
    Ok([format!("{comma}{{\"{name}\":").into_bytes(), to_json(value)?].concat().into())
}

#[derive(Serialize, ToSchema)]
struct Erasure {
    deleted: Erased,
}

/// Erase a person
///
/// Deletes every run and conversation that names them, whole, and their telemetry, events, audit and ledger
/// rows, their user record and its history. It can be repeated.
#[utoipa::path(
    tag = "Content", security(("token" = ["admin"])), params(("id" = Name, Path)),
    responses((status = 200, description = "What was deleted.", body = Erasure)),
)]
#[delete("/v1/actors/{id}/data")]
async fn erase_actor_data(auth: Auth<Admin>, service: Data<Service>, Id(id): Id) -> Result {
    ok(&Erasure { deleted: service.into_inner().erase(id, auth.caller.author.clone()).await? })
}
