//! Writes a JSON response in chunks, so that a large one is never in memory as a whole.

use actix_web::{HttpResponse, http::header::ContentType, web::Bytes};
use futures_util::{Stream, stream};
use serde::Serialize;

use super::{Result, to_json};

pub fn streamed_json(chunks: impl Stream<Item = Result<Bytes>> + 'static) -> HttpResponse {
    HttpResponse::Ok().insert_header(ContentType::json()).streaming(chunks)
}

pub fn json_text(text: impl Into<Bytes>) -> impl Stream<Item = Result<Bytes>> {
    stream::iter([Ok(text.into())])
}

/// Writes `prefix`, and then a field whose value is one array of the items of all `parts`.
pub fn json_field<T: Serialize>(
    prefix: &'static str,
    name: &'static str,
    parts: impl Stream<Item = Result<Vec<T>>>,
) -> impl Stream<Item = Result<Bytes>> {
    async_stream::try_stream! {
            yield format!("{prefix}\"{name}\":[").into();
            let mut is_first = true;
            for await part in parts {
                let part = part?;
                if !part.is_empty() {
                    let mut array = to_json(&part)?;
                    // Otherwise a stalled client would keep both the items and their JSON in memory.
                    drop(part);
    // The brackets of each part are removed, so that the parts join into one array.
                    array[0] = if std::mem::take(&mut is_first) { b' ' } else { b',' };
                    array.pop();
                    yield array.into();
                }
            }
            yield "]".into();
        }
}
