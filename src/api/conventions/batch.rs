//! Batches: one object, an array, or newline-delimited JSON.

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use futures_util::{FutureExt, future::LocalBoxFuture};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use validator::Validate;

use super::{
    Body, Bulk, Code, Problem, Result,
    body::{check_syntax, unparsable},
};
use crate::{
    policy::input::{self, Bounded, Fault},
    service::batch::Batch,
    store::record::Reported,
};

const MOST_RECORDS: usize = 10_000;

/// A batch with at least one good record, or with none at all.
pub struct Records<T>(pub Batch<T>);

impl<T: DeserializeOwned + Validate + Reported + Send + 'static> FromRequest for Records<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let body = Body::<Bulk>::from_request(request, payload);
        async move { body.await?.parse_text(read).await.map(Self) }.boxed_local()
    }
}

fn read<T: DeserializeOwned + Validate + Reported>(text: &str) -> Result<Batch<T>> {
    let records = split_records(text)?;
    let is_single = records.len() == 1 && !text.trim_start().starts_with('[');
    let mut batch = Batch { is_single, ..records.into_iter().map(input::read_until_fault).collect() };
    batch.check(|record: &T| {
        record
            .has_id_without_time()
            .then(|| Fault::at_field("occurredAt", "is required with `id`; the two together make a retry safe"))
    })?;
    Ok(batch)
}

fn too_many() -> Problem {
    Code::TooLarge.because("A batch must have at most 10,000 records.")
}

pub fn within_batch_limit<T>(records: impl Iterator<Item = std::result::Result<T, Fault>>) -> Result<Batch<T>> {
    let batch = Batch::from_iter(records.take(MOST_RECORDS + 1));
    if batch.records.len() + batch.rejected.len() > MOST_RECORDS { Err(too_many()) } else { Ok(batch) }
}

/// The text of each record.
pub fn split_records(text: &str) -> Result<Vec<&str>> {
    let records = if text.trim_start().starts_with('[') {
        let array = serde_json::from_str::<Bounded<&RawValue, MOST_RECORDS>>(text);
        array
            .map_err(|error| if error.is_data() { too_many() } else { unparsable(error) })?
            .0
            .into_iter()
            .map(RawValue::get)
            .collect()
    } else {
        let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().take(MOST_RECORDS + 1);
        match values.map_ok(RawValue::get).collect::<serde_json::Result<Vec<_>>>() {
            Ok(values) if values.is_empty() => return Err(unparsable("it is empty")),
            Ok(values) => values,
            Err(error) => lines_with_a_broken_one(text).ok_or_else(|| unparsable(error))?,
        }
    };
    if records.len() > MOST_RECORDS { Err(too_many()) } else { Ok(records) }
}

/// `None` if the text is not newline-delimited JSON at all, such as one broken object over many lines.
fn lines_with_a_broken_one(text: &str) -> Option<Vec<&str>> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).take(MOST_RECORDS + 1).collect_vec();
    let is_record = |line: &&str| line.starts_with('{') && check_syntax(line).is_ok();
    let opens_an_object = |line: &&str| line.starts_with('{') && line.len() > 1;
    let is_by_line = lines.first().is_some_and(is_record)
        || lines.last().is_some_and(is_record)
        || lines.iter().all(opens_an_object);
    (is_by_line && lines.iter().any(is_record)).then_some(lines)
}
