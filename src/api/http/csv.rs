//! Writes lists and reports as CSV. The columns come from the row's OpenAPI schema, so they always match the JSON.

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

/// The response format that the request's `Accept` header prefers.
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
    // The first page is fetched before the headers are sent, while a failure can still become an error response.
    let first = Bytes::from([columns.header(), columns.lines(&pages.try_next().await?.unwrap_or_default())?].concat());
    let rest = pages.map(move |rows| columns.lines(&rows?).map(Bytes::from));
    Ok(csv_response().streaming(stream::iter([Ok(first)]).chain(rest).try_filter(|lines| ready(!lines.is_empty()))))
}

/// The columns, each as the path to its value in a row's JSON. A nested object has a column for each of its fields.
struct Columns(Vec<Vec<String>>);

impl Columns {
    fn of<T: ToSchema>() -> Self {
        fn column_paths(schema: &Value, schemas: &BTreeMap<String, Value>) -> Vec<Vec<String>> {
            if let Some(target) =
                schema["$ref"].as_str().and_then(|reference| schemas.get(reference.rsplit('/').next()?))
            {
                return column_paths(target, schemas);
            }
            if let Some(present) =
                schema["oneOf"].as_array().into_iter().flatten().find(|option| option["type"] != "null")
            {
                return column_paths(present, schemas);
            }
            if let Some(flattened) = schema["allOf"].as_array() {
                // `allOf` lists a type's own fields after the flattened ones, but its JSON has them first.
                return flattened.iter().rev().flat_map(|part| column_paths(part, schemas)).collect();
            }
            let Some(fields) = schema["properties"].as_object() else { return vec![Vec::new()] };
            let paths_under = |(name, field): (&String, _)| {
                column_paths(field, schemas).into_iter().map(|path| [vec![name.clone()], path].concat()).collect_vec()
            };
            fields.iter().flat_map(paths_under).collect()
        }
        let mut schemas = Vec::new();
        T::schemas(&mut schemas);
        Self(column_paths(
            &json!(T::schema()),
            &schemas.into_iter().map(|(name, schema)| (name, json!(schema))).collect(),
        ))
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
        Value::String(text) => escape_formulas(text),
        Value::Array(words) if words.iter().all(Value::is_string) => words.iter().map(cell).join(" ").into(),
        Value::Array(_) | Value::Object(_) => escape_formulas(&value.to_string()).into_owned().into(),
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
    }
}

/// Prevents CSV injection. A spreadsheet would evaluate text that starts like a formula, and a leading apostrophe stops
/// that. In locales whose list separator is a semicolon, a new cell also starts after each semicolon.
fn escape_formulas(text: &str) -> Cow<'_, str> {
    let is_formula = |part: &str| {
        part.trim_start_matches(|c: char| c == '"' || c.is_whitespace())
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    if !text.split(';').any(is_formula) {
        return text.into();
    }
    text.split(';').map(|part| if is_formula(part) { format!("'{part}") } else { part.to_owned() }).join(";").into()
}
