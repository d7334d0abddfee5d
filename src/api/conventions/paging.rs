//! Lists: their parameters, their cursors and their shape.

use std::future::{Ready, ready};

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};
use validator::Validate;

use super::{Format, Problem, Query, Result, csv::streamed_csv, json_field, json_text, ok, streamed_json};
use crate::{
    policy::input::Fault,
    service::Service,
    store::{
        self,
        log::{self, Log},
        paging::{Keyed, Period, Seek, Slice, TimeAndId},
    },
};

const LARGEST_PAGE: usize = 1_000;

#[derive(Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The most items of one page. A page of large content may have fewer.
    #[validate(range(min = 1, max = LARGEST_PAGE, message = "must be from 1 to 1000"))]
    #[param(minimum = 1, maximum = 1000, default = 20)]
    limit: Option<usize>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
}

pub struct Paging<Key>(pub Seek<Key>);

impl<Key: DeserializeOwned> FromRequest for Paging<Key> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let decode = |cursor: String| {
            let key = URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|json| serde_json::from_slice(&json).ok());
            key.ok_or_else(|| Fault::at_field("cursor", "must be a `nextCursor` of this list"))
        };
        ready(Query::<PageQuery>::of(request).and_then(|PageQuery { limit, cursor }| {
            Ok(Self(Seek { after: cursor.map(decode).transpose()?, limit: limit.unwrap_or(20) }))
        }))
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

impl<T: Keyed<Key: Serialize>> From<Slice<T>> for Page<T> {
    fn from(slice: Slice<T>) -> Self {
        let next = slice.next.and_then(|key| serde_json::to_vec(&key).ok());
        Self { items: slice.rows, next_cursor: next.map(|json| URL_SAFE_NO_PAD.encode(json)) }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

/// A list that comes whole.
#[derive(Serialize, ToSchema)]
pub struct Items<T> {
    pub items: Vec<T>,
}

impl<T: Serialize + ToSchema + 'static> Items<T> {
    pub fn respond(items: Vec<T>, format: Format) -> Result {
        if format == Format::Csv { super::csv_of(&items) } else { ok(&Self { items }) }
    }

    /// For a list too long to hold at once.
    pub async fn stream(parts: impl Stream<Item = Result<Vec<T>>> + 'static, format: Format) -> Result {
        match format {
            Format::Csv => streamed_csv(parts).await,
            Format::Json => Ok(streamed_json(json_field("{", "items", parts).chain(json_text("}")))),
        }
    }
}

/// All pages of a list. Each is fetched when it is asked for, so a reader who stalls holds no connection.
pub fn pages<T: Keyed>(
    mut after: Option<T::Key>,
    fetch: impl AsyncFn(Seek<T::Key>) -> store::Result<Slice<T>>,
) -> impl Stream<Item = Result<Vec<T>>> {
    async_stream::try_stream! {
        loop {
            let Slice { rows, next, .. } = fetch(Seek { after, limit: LARGEST_PAGE }).await?;
            yield rows;
            after = next;
            if after.is_none() {
                break;
            }
        }
    }
}

/// One page of a log as JSON, in the shape that `wrap` gives it, or the whole log as CSV.
pub async fn log_response<L: Log<Filter: 'static> + Serialize + ToSchema, Shape: Serialize>(
    service: &Service,
    filter: L::Filter,
    period: Period,
    page: Seek<TimeAndId>,
    format: Format,
    wrap: impl FnOnce(Page<L>) -> Shape,
) -> Result {
    let database = service.database.clone();
    let fetch = async move |page| log::list::<L>(&mut *database.connection().await?, &filter, period, &page).await;
    match format {
        Format::Json => ok(&wrap(fetch(page).await?.into())),
        Format::Csv => streamed_csv(pages(page.after, fetch)).await,
    }
}
