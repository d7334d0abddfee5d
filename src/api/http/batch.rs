//! Batches: one object, an array, or newline-delimited JSON.

use std::borrow::Cow;

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use futures_util::{FutureExt, future::LocalBoxFuture};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use validator::Validate;

use super::{
    Body, Bulk, Code, Problem, Result,
    body::{check_syntax, decode, unparsable},
};
use crate::{
    base::input::{self, Bounded, Fault},
    service::batch::Batch,
    store::db::record::Reported,
};

const MOST_RECORDS: usize = 10_000;

/// A batch with at least one good record, or with none at all.
pub struct Records<T>(pub Batch<T>);

impl<T: DeserializeOwned + Validate + Reported + Send + 'static> FromRequest for Records<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let body = Body::<Bulk>::from_request(request, payload);
        async move { body.await?.parse_bytes(read_reported).await.map(Self) }.boxed_local()
    }
}

pub fn read_reported<T: DeserializeOwned + Validate + Reported>(bytes: &[u8]) -> Result<Batch<T>> {
    let mut batch = read_records(bytes, |text| text.into(), input::read_until_fault)?;
    batch.check(|record: &T| {
        record
            .has_id_without_time()
            .then(|| Fault::at_field("occurredAt", "is required with `id`; the two together make a retry safe"))
    })?;
    Ok(batch)
}

/// Reads each record on its own. `mend` sees the whole text first, to turn a dialect into JSON.
pub fn read_records<T>(
    bytes: &[u8],
    mend: impl FnOnce(&str) -> Cow<'_, str>,
    read: impl Fn(&str) -> std::result::Result<T, Fault>,
) -> Result<Batch<T>> {
    let not_text = match decode(bytes) {
        Ok(text) => return read_each(&mend(&text), read),
        Err(problem) => problem,
    };
    // A mark takes the place of each stray byte, so that the records can be told apart. The text
    // may have that character too, so the marks are counted off against the bytes.
    const MARK: char = '\x7f';
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().first().map(|_| MARK));
    }
    let mut are_stray = bytes
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().matches(MARK).map(|_| false).chain(chunk.invalid().first().map(|_| true)));
    let read_intact =
        |record: &str| match are_stray.by_ref().take(record.matches(MARK).count()).filter(|&is_stray| is_stray).count()
        {
            0 => read(record),
            _ => Err(Fault::new("", "is not UTF-8; save it in that encoding")),
        };
    match read_each(&mend(text.trim_start_matches('\u{feff}')), read_intact) {
        Ok(batch) if !batch.is_single => Ok(batch),
        Err(problem) if problem.code == Code::TooLarge => Err(problem),
        _ => Err(not_text),
    }
}

fn read_each<T>(text: &str, read: impl FnMut(&str) -> std::result::Result<T, Fault>) -> Result<Batch<T>> {
    let records = split_records(text)?;
    let is_single = records.len() == 1 && !text.trim_start().starts_with('[');
    Ok(Batch { is_single, ..records.into_iter().map(read).collect() })
}

fn too_many() -> Problem {
    Code::TooLarge.because("A batch must have at most 10,000 records.")
}

/// The text of each record.
fn split_records(text: &str) -> Result<Vec<&str>> {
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
