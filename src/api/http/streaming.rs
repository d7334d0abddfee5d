//! JSON that is written piece by piece, so that its size costs no memory.

use actix_web::{HttpResponse, http::header::ContentType, web::Bytes};
use futures_util::{Stream, stream};
use serde::Serialize;

use super::{Result, to_json};

pub fn streamed_json(pieces: impl Stream<Item = Result<Bytes>> + 'static) -> HttpResponse {
    HttpResponse::Ok().insert_header(ContentType::json()).streaming(pieces)
}

pub fn json_text(text: impl Into<Bytes>) -> impl Stream<Item = Result<Bytes>> {
    stream::iter([Ok(text.into())])
}

/// `lead`, then a field whose value is the array of all that is in `parts`.
pub fn json_field<T: Serialize>(
    lead: &'static str,
    name: &'static str,
    parts: impl Stream<Item = Result<Vec<T>>>,
) -> impl Stream<Item = Result<Bytes>> {
    async_stream::try_stream! {
        yield format!("{lead}\"{name}\":[").into();
        let mut is_first = true;
        for await part in parts {
            let part = part?;
            if !part.is_empty() {
                let mut array = to_json(&part)?;
                // A client who stalls would hold both.
                drop(part);
                array[0] = if std::mem::take(&mut is_first) { b' ' } else { b',' };
                array.pop();
                yield array.into();
            }
        }
        yield "]".into();
    }
}
