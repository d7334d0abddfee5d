//! Keyset pagination: the `limit` and `cursor` parameters, and the shape of a page.

use std::future::{Ready, ready};

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};
use validator::Validate;

use super::{Format, Problem, Query, Result, csv::streamed_csv, json_field, json_text, ok, streamed_json};
use crate::{
    base::input::Fault,
    domain::paging::{Keyed, Seek, Slice},
    service::{self, telemetry::Report},
};

const DEFAULT_PAGE_ITEMS: usize = 20;
const MAX_PAGE_ITEMS: usize = 1_000;
const MAX_REPORT_ITEMS: usize = 5_000;

#[derive(Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The maximum number of items on a page. A page of large items may have fewer.
    #[validate(range(min = 1, max = MAX_PAGE_ITEMS, message = "must be from 1 to 1000"))]
    #[param(minimum = 1, maximum = 1000, default = 20)]
    limit: Option<usize>,
    /// The `nextCursor` of the previous page.
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    /// The maximum number of items on a page.
    #[validate(range(min = 1, max = MAX_REPORT_ITEMS, message = "must be from 1 to 5000"))]
    #[param(minimum = 1, maximum = 5000, default = 5000)]
    limit: Option<usize>,
    /// The `nextCursor` of the previous page.
    cursor: Option<String>,
}

/// Extracts the position and size of the requested page of a list.
pub struct Paging<Key>(pub Seek<Key>);

/// Like [`Paging`], but for a report, which fits on one page unless it is very long.
pub struct ReportPaging<Key>(pub Seek<Key>);

fn seek<Key: DeserializeOwned>(cursor: Option<String>, limit: usize) -> Result<Seek<Key>> {
    let decode = |cursor: String| {
        let key = URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|json| serde_json::from_slice(&json).ok());
        key.ok_or_else(|| Fault::at_field("cursor", "must be a `nextCursor` of this list"))
    };
    Ok(Seek { after: cursor.map(decode).transpose()?, limit })
}

impl<Key: DeserializeOwned> FromRequest for Paging<Key> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(
            Query::<PageQuery>::of(request)
                .and_then(|it| seek(it.cursor, it.limit.unwrap_or(DEFAULT_PAGE_ITEMS)))
                .map(Self),
        )
    }
}

impl<Key: DeserializeOwned> FromRequest for ReportPaging<Key> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(
            Query::<ReportQuery>::of(request)
                .and_then(|it| seek(it.cursor, it.limit.unwrap_or(MAX_REPORT_ITEMS)))
                .map(Self),
        )
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` that requests the next page. It is null on the last page.
    pub next_cursor: Option<String>,
}

impl<T: Keyed<Key: Serialize>> From<Slice<T>> for Page<T> {
    fn from(slice: Slice<T>) -> Self {
        Self::new(slice.rows, slice.next)
    }
}

impl<T> Page<T> {
    fn new(items: Vec<T>, next: Option<impl Serialize>) -> Self {
        let next = next.and_then(|key| serde_json::to_vec(&key).ok());
        Self { items, next_cursor: next.map(|json| URL_SAFE_NO_PAD.encode(json)) }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

/// A complete list, without pagination.
#[derive(Serialize, ToSchema)]
pub struct Items<T> {
    pub items: Vec<T>,
}

impl<T: Serialize + ToSchema + 'static> Items<T> {
    pub fn respond(items: Vec<T>, format: Format) -> Result {
        if format == Format::Csv { super::csv_of(&items) } else { ok(&Self { items }) }
    }

    /// Streams a list that is too long to keep in memory.
    pub async fn stream(parts: impl Stream<Item = Result<Vec<T>>> + 'static, format: Format) -> Result {
        match format {
            Format::Csv => streamed_csv(parts).await,
            Format::Json => Ok(streamed_json(json_field("{", "items", parts).chain(json_text("}")))),
        }
    }
}

/// Streams all pages of a list, starting at `first`. Each page is fetched on demand, so a client that stalls does not
/// occupy a database connection.
pub fn pages<Row, Key, Totals, Fetched: Into<Report<Row, Key, Totals>>>(
    first: Seek<Key>,
    fetch: impl AsyncFn(Seek<Key>) -> service::Result<Fetched>,
) -> impl Stream<Item = Result<Vec<Row>>> {
    async_stream::try_stream! {
        let (mut after, limit) = (first.after, first.limit.max(MAX_PAGE_ITEMS));
        loop {
            let Report { rows, next, .. } = fetch(Seek { after, limit }).await?.into();
            yield rows;
            after = next;
            if after.is_none() {
                break;
            }
        }
    }
}

/// Responds with one page as JSON, or with all pages as CSV. `wrap` builds the JSON body from the page and its totals.
pub async fn paged<Row, Key, Totals, Fetched, Shape>(
    page: Seek<Key>,
    format: Format,
    fetch: impl AsyncFn(Seek<Key>) -> service::Result<Fetched> + 'static,
    wrap: impl FnOnce(Page<Row>, Totals) -> Shape,
) -> Result
where
    Row: Serialize + ToSchema + 'static,
    Key: Serialize + 'static,
    Totals: 'static,
    Fetched: Into<Report<Row, Key, Totals>> + 'static,
    Shape: Serialize,
{
    if format == Format::Csv {
        return streamed_csv(pages(page, fetch)).await;
    }
    let Report { rows, next, totals } = fetch(page).await?.into();
    ok(&wrap(Page::new(rows, next), totals))
}
