//! Which tools a gateway is to show.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use itertools::{Either, Itertools};
use sha2::{Digest, Sha256};

use super::request::{
    Action, CALL, Context, Entities, NO_CONFIGURATION, Resource, Subject, TOOL, bad_request, read, with_entities,
};
use crate::{
    api::prelude::*,
    base::input::{Fault, object},
    policy::{
        catalogue::{McpServer, Tool},
        gates::Verdict,
    },
    service::decisions::AccessQuestion,
};

const LARGEST_PAGE: usize = 5_000;
const MARK_BYTES: usize = 8;

with_entities! {
    /// `subject`, `action` and `resource` are required.
    #[schema(as = AuthzenSearch)]
    Search {
        #[serde(default, deserialize_with = "object")]
        #[schema(inline)]
        page: Option<Wanted>,
    }
}

#[derive(Default, Deserialize, ToSchema)]
struct Wanted {
    /// The `next_token` of the page before, in a request that is otherwise the same.
    token: Option<String>,
    /// A page has at most 5000 results.
    limit: Option<usize>,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = AuthzenResults)]
struct Results<'a> {
    #[schema(inline)]
    page: Position,
    #[schema(inline)]
    results: Vec<Found<'a>>,
}

#[derive(Default, Serialize, ToSchema)]
struct Position {
    /// Empty on the last page.
    next_token: String,
    count: usize,
}

#[derive(Serialize, ToSchema)]
struct Found<'a> {
    r#type: &'static str,
    id: &'a str,
}

/// Search the tools that a subject may call (AuthZEN)
///
/// For the action `tools/call` and the resource type `tool`; any other finds nothing. Rules with a condition are left out, as there is no call to judge. Nothing is recorded.
#[utoipa::path(
    tag = "Integrations", security(("token" = ["runtime"])), request_body = Search,
    responses((status = 200, description = "One page. With `context.server`, the ids are that server's names.", body = Results)),
)]
#[post("/access/v1/search/resource")]
pub async fn search_resources(auth: Auth<Runtime>, service: Data<Service>, body: Body) -> Result {
    let mut search: Search = read(body).await?;
    let Wanted { token, limit } = search.page.take().unwrap_or_default();
    let asked = search.entities().complete().map_err(bad_request)?;
    if (asked.action, asked.resource_type) != (CALL, TOOL) {
        return ok(&Results::default());
    }
    let mut access = asked
        .access(&auth, None)
        .ok_or_else(|| Code::Unparsable.because(format!("The configuration is missing. {NO_CONFIGURATION}")))?;
    let mark = mark_of(&access, asked.context);
    let first = first_id(token.as_deref().unwrap_or_default(), &mark).map_err(bad_request)?;

    let policy = service.policy();
    let (scope, standing) = match service.decisions.prepare_tool_list(&auth, &policy, &mut access).await {
        Err(Error::Unknown(_)) => return ok(&Results::default()),
        standing => standing?,
    };
    let tools = match &asked.context.server {
        Some(server) => Either::Left(McpServer(server).tools(&policy.catalogue)),
        None => Either::Right(policy.catalogue.tools.values().map(|tool| (&*tool.id, tool.as_ref()))),
    };
    let least =
        if asked.context.with_approval == Some(true) { Verdict::AllowedAfterApproval } else { Verdict::Allowed };
    let is_shown =
        |tool: &Tool| *tool.id >= *first && scope.tool_verdict(standing, scope.tool(&tool.id)).verdict >= least;
    let mut shown = tools.filter(|(_, tool)| is_shown(tool));
    let page = shown.by_ref().take(limit.unwrap_or(LARGEST_PAGE).min(LARGEST_PAGE));
    let results = page.map(|(id, _)| Found { r#type: TOOL, id }).collect_vec();
    let next_token = shown.next().map(|(_, tool)| URL_SAFE_NO_PAD.encode([&mark, tool.id.as_bytes()].concat()));
    ok(&Results { page: Position { next_token: next_token.unwrap_or_default(), count: results.len() }, results })
}

/// Ties a token to its search.
fn mark_of(access: &AccessQuestion, context: &Context) -> Vec<u8> {
    let search =
        serde_json::json!([access.configuration, access.actor, access.run, context.server, context.with_approval]);
    Sha256::digest(search.to_string())[..MARK_BYTES].to_vec()
}

fn first_id(token: &str, mark: &[u8]) -> std::result::Result<String, Fault> {
    let decoded = || String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?.strip_prefix(mark)?.to_vec()).ok();
    let first = if token.is_empty() { Some(String::new()) } else { decoded() };
    first.ok_or_else(|| Fault::new("/page/token", "must be a `next_token` of the same search"))
}
