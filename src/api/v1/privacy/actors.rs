//! One person's data: its export and its erasure.

use actix_web::web::Bytes;
use futures_util::{Stream, StreamExt, stream::LocalBoxStream};

use crate::{
    api::prelude::*,
    policy::catalogue::User,
    service::{self, Export, approvals::Approval, content::Run},
    store::{
        budgets::LedgerEntry,
        catalogue::RecordChange,
        content::{
            conversations::{Conversation, Message},
            run_events::RunEvent,
            skill_audit::SkillAuditEntry,
        },
        db::paging::{Keyed, Seek, Slice},
        decisions::trails::RunDecision,
        privacy::people::{Erased, Mention, Share},
        telemetry::{calls::Call, events::GovernanceEvent},
    },
};

pub fn routes(config: &mut Routes) {
    config.service(export_actor_data).service(erase_actor_data);
}

/// Describes what [`pieces`] writes piece by piece.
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
    /// Where else they are named: the audit log, tokens, approvals that they decided, and so on.
    mentions: Vec<Mention>,
    /// Those that they asked for, without who else decided them.
    approvals: Vec<Approval>,
    #[schema(inline)]
    trails: Vec<ExportedTrail>,
    #[schema(inline)]
    runs: Vec<ExportedRun>,
    #[schema(inline)]
    conversations: Vec<ExportedConversation>,
}

#[derive(Serialize, ToSchema)]
struct ExportedTrail {
    /// False if only the decisions that name them are theirs.
    whole: bool,
    run: Name,
    decisions: Vec<RunDecision>,
}

#[derive(Serialize, ToSchema)]
struct ExportedRun {
    /// False for somebody else's, which comes with only their events, and without its actor and content.
    whole: bool,
    run: Option<Run>,
    events: Vec<RunEvent>,
}

#[derive(Serialize, ToSchema)]
struct ExportedConversation {
    /// False for a shared one, which comes as if it had only their messages.
    whole: bool,
    conversation: Option<Conversation>,
    messages: Vec<Message>,
}

/// Export all that is stored about a person
///
/// It has exactly what their erasure would take. The answer is streamed.
#[utoipa::path(
    tag = "Content", security(("token" = ["privacy"])), params(("id" = Name, Path)),
    responses((status = 200, description = "The person's data.", body = ActorData)),
)]
#[get("/v1/actors/{id}/data")]
async fn export_actor_data(auth: Auth<Privacy>, service: Data<Service>, Id(id): Id) -> Result {
    let export = service.into_inner().export(&auth, id).await?;
    let mut head = to_json(&serde_json::json!({"actor": export.actor, "user": export.user, "ledger": export.ledger}))?;
    head.pop();
    Ok(streamed_json(json_text(head).chain(pieces(export))))
}

fn pieces(export: Export) -> impl Stream<Item = Result<Bytes>> {
    async_stream::try_stream! {
        let lists = [
            list("catalogueHistory", async |page| export.catalogue_history(&page).await),
            list("telemetry", async |page| export.calls(&page).await),
            list("governance", async |page| export.events(&page).await),
            list("skillAudit", async |page| export.skill_audit(&page).await),
            list("mentions", async |page| export.mentions(&page).await),
            json_field(",", "approvals", approvals(&export)).boxed_local(),
            records(
                ["trails", "run"],
                &export.trails,
                async |share| Ok(share.id.clone()),
                |share| list("decisions", async |page| export.trail(share, &page).await),
            ),
            records(
                ["runs", "run"],
                &export.runs,
                async |share| export.run(share).await,
                |share| list("events", async |page| export.run_events(share, &page).await),
            ),
            records(
                ["conversations", "conversation"],
                &export.conversations,
                async |share| export.conversation(share).await,
                |share| list("messages", async |page| export.messages(share, &page).await),
            ),
        ];
        for await piece in futures_util::stream::iter(lists).flatten() {
            yield piece?;
        }
        yield "}".into();
    }
}

fn approvals(export: &Export) -> impl Stream<Item = Result<Vec<Approval>>> {
    futures_util::stream::iter(&export.approvals).then(async |share| Ok(Vec::from_iter(export.approval(share).await?)))
}

type Pieces<'a> = LocalBoxStream<'a, Result<Bytes>>;

/// A further field that holds a whole list.
fn list<'a, T: Keyed + Serialize + 'a>(
    name: &'static str,
    fetch: impl AsyncFn(Seek<T::Key>) -> service::Result<Slice<T>> + 'a,
) -> Pieces<'a> {
    json_field(",", name, pages::<T, T::Key, (), _>(Seek { after: None, limit: 1 }, fetch)).boxed_local()
}

/// A further field that holds records, each with its `head` and a list of `parts`.
fn records<'a, Head: Serialize>(
    [field, head_field]: [&'static str; 2],
    shares: &'a [Share],
    head: impl AsyncFn(&Share) -> service::Result<Head> + 'a,
    parts: impl Fn(&'a Share) -> Pieces<'a> + 'a,
) -> Pieces<'a> {
    Box::pin(async_stream::try_stream! {
        yield format!(r#","{field}":["#).into();
        for (index, share) in shares.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            let opening = format!(r#"{comma}{{"whole":{},"{head_field}":"#, share.is_whole);
            yield [opening.into_bytes(), to_json(&head(share).await?)?].concat().into();
            for await piece in parts(share).chain(json_text("}")) {
                yield piece?;
            }
        }
        yield "]".into();
    })
}

#[derive(Deserialize, IntoParams, Validate)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct ErasureQuery {
    /// Count what would go, and delete nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
struct Erasure {
    deleted: Erased,
}

/// Erase a person
///
/// Takes what the export has, and leaves what is other people's. The audit log keeps a pseudonym. It can be repeated.
#[utoipa::path(
    tag = "Content", security(("token" = ["privacy"])), params(("id" = Name, Path), ErasureQuery),
    responses(
        (status = 200, description = "Nothing of it is left; or, in a dry run, what would go.", body = Erasure),
        (status = 409, description = "A legal hold covers some of it."),
    ),
)]
#[delete("/v1/actors/{id}/data")]
async fn erase_actor_data(
    auth: Auth<Privacy>,
    service: Data<Service>,
    Id(id): Id,
    Query(query): Query<ErasureQuery>,
) -> Result {
    ok(&Erasure { deleted: service.into_inner().erase(&auth, id, query.dry_run).await? })
}
