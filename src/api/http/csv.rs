//! Lists and reports as CSV. The columns come from the row's schema, so they follow the JSON.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    future::{Ready, ready},
};

use actix_web::{
    FromRequest, HttpRequest, HttpResponse, HttpResponseBuilder,
    dev::Payload,
    http::header::{self, Accept, Header},
    web::Bytes,
};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Problem, Result};

/// What the `Accept` header prefers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Csv,
}

impl FromRequest for Format {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let wants_csv = Accept::parse(request).is_ok_and(|accept| accept.preference().essence_str() == "text/csv");
        ready(Ok(if wants_csv { Self::Csv } else { Self::Json }))
    }
}

fn csv_response() -> HttpResponseBuilder {
    let mut response = HttpResponse::Ok();
    response.content_type("text/csv; charset=utf-8").insert_header((header::VARY, "Accept"));
    response
}

pub fn csv_of<'a, T: Serialize + ToSchema + 'a>(rows: impl IntoIterator<Item = &'a T>) -> Result {
    let columns = Columns::of::<T>();
    Ok(csv_response().body([columns.header(), columns.lines(rows)?].concat()))
}

pub(super) async fn streamed_csv<T: Serialize + ToSchema>(
    pages: impl Stream<Item = Result<Vec<T>>> + 'static,
) -> Result {
    let (columns, mut pages) = (Columns::of::<T>(), Box::pin(pages));
    // Fetched before the headers go out, while a failure can still be a proper error.
    let first = Bytes::from([columns.header(), columns.lines(&pages.try_next().await?.unwrap_or_default())?].concat());
    let rest = pages.map(move |rows| columns.lines(&rows?).map(Bytes::from));
    Ok(csv_response().streaming(stream::iter([Ok(first)]).chain(rest).try_filter(|lines| ready(!lines.is_empty()))))
}

/// Each column as the path to its value; a nested object gives a column for each of its fields.
struct Columns(Vec<Vec<String>>);

impl Columns {
    fn of<T: ToSchema>() -> Self {
        fn paths(schema: &Value, named: &BTreeMap<String, Value>) -> Vec<Vec<String>> {
            if let Some(target) = schema["$ref"].as_str().and_then(|reference| named.get(reference.rsplit('/').next()?))
            {
                return paths(target, named);
            }
            if let Some(present) =
                schema["oneOf"].as_array().into_iter().flatten().find(|option| option["type"] != "null")
            {
                return paths(present, named);
            }
            if let Some(flattened) = schema["allOf"].as_array() {
                // The type's own fields come last there, and first in its JSON.
                return flattened.iter().rev().flat_map(|part| paths(part, named)).collect();
            }
            let Some(fields) = schema["properties"].as_object() else { return vec![Vec::new()] };
            let below = |(name, field): (&String, _)| {
                paths(field, named).into_iter().map(|path| [vec![name.clone()], path].concat()).collect_vec()
            };
            fields.iter().flat_map(below).collect()
        }
        let mut named = Vec::new();
        T::schemas(&mut named);
        Self(paths(&json!(T::schema()), &named.into_iter().map(|(name, schema)| (name, json!(schema))).collect()))
    }

    fn header(&self) -> Vec<u8> {
        (self.0.iter().map(|path| path.join(".")).join(",") + "\r\n").into_bytes()
    }

    fn lines<'a, T: Serialize + 'a>(&self, rows: impl IntoIterator<Item = &'a T>) -> Result<Vec<u8>> {
        let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
        for row in rows {
            let row = serde_json::to_value(row).map_err(Problem::internal)?;
            for path in &self.0 {
                writer
                    .write_field(&*cell(path.iter().fold(&row, |value, field| &value[field])))
                    .map_err(Problem::internal)?;
            }
            writer.write_record(None::<&str>).map_err(Problem::internal)?;
        }
        writer.into_inner().map_err(Problem::internal)
    }
}

fn cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => as_text(text),
        Value::Array(words) if words.iter().all(Value::is_string) => words.iter().map(cell).join(" ").into(),
        Value::Array(_) | Value::Object(_) => as_text(&value.to_string()).into_owned().into(),
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
    }
}

/// A spreadsheet would run text that starts like a formula; an apostrophe keeps it text. Where the
/// list separator is a semicolon, a cell also starts behind each of those.
fn as_text(text: &str) -> Cow<'_, str> {
    let is_formula = |part: &str| {
        part.trim_start_matches(|c: char| c == '"' || c.is_whitespace())
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    if !text.split(';').any(is_formula) {
        return text.into();
    }
    text.split(';').map(|part| if is_formula(part) { format!("'{part}") } else { part.to_owned() }).join(";").into()
}
