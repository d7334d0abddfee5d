//! Finds citations, which can be the only sign that the model has read a hosted tool's result.

use super::{
    calls::call_ref,
    fields::Fields,
    keys::Key,
    pieces::{HostedTool, Piece, Unread},
};
use crate::policy::transcript::json::Json;

/// LiteLLM's citations are the most deeply nested: in `choices`, `message` and `provider_specific_fields`.
const MAX_DEPTH: u8 = 4;

/// Emits a piece for each citation in `fields`, and in the metadata nested in it.
pub fn find<'a>(fields: &Fields<'a>, take: &mut impl FnMut(Piece<'a, '_>)) {
    find_at(0, fields, take);
}

fn find_at<'a>(depth: u8, fields: &Fields<'a>, take: &mut impl FnMut(Piece<'a, '_>)) {
    for &(key, json) in fields.repeatable.iter().filter(|_| depth < MAX_DEPTH) {
        let visited = json.each(|item: Json<'a>| match key {
            Key::Citations => take(source_of(item)),
            Key::ToolOutputs => take(Piece::Result(call_ref(&Fields::of(item)))),
            _ => find_at(depth + 1, &Fields::of(item), take),
        });
        if visited.is_err() {
            take(Piece::Unread(Unread::UnknownPart, None));
        }
    }
    if fields.string(Key::LangchainSource).is_some_and(|source| source == "summarization") {
        take(Piece::Unread(Unread::Summary, None));
    }
}

fn source_of<'a>(citation: Json) -> Piece<'a, 'static> {
    let is_of_web =
        || ["http:", "https:", "webSearchQueries", "web_search"].iter().any(|it| citation.source().contains(it));
    match Fields::of(citation).string(Key::Type).as_deref() {
        Some("file_citation") => Piece::HostedResult(HostedTool::FileSearch),
        Some("container_file_citation" | "file_path") => Piece::HostedResult(HostedTool::CodeInterpreter),
        _ if is_of_web() => Piece::HostedResult(HostedTool::WebSearch),
        _ => Piece::Unread(Unread::Document, None),
    }
}
