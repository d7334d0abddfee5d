//! Reads request bodies: within their limit, in their turn, and as JSON whatever their `Content-Type`.

use std::{borrow::Cow, io::Read, marker::PhantomData, time::Duration};

use actix_web::{
    FromRequest, HttpMessage, HttpRequest,
    dev::Payload,
    http::header::{self, HeaderName},
};
use flate2::read::MultiGzDecoder;
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::{Instant, timeout_at};
use validator::Validate;

use super::{
    Code, Problem, Result,
    admission::{MIDDLING, Room, SMALL},
};
use crate::{
    policy::input::{self, Fault},
    service::offload,
};

/// A client gets this long, and a second more for each stretch that it has sent.
const GRACE: Duration = Duration::from_secs(10);
const BYTES_A_SECOND: f64 = 256.0 * 1024.0;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub trait Limit: 'static {
    const MEBIBYTES: usize;
}

pub enum Ordinary {}
/// For ingestion and the catalogue.
pub enum Bulk {}

impl Limit for Ordinary {
    const MEBIBYTES: usize = 16;
}

impl Limit for Bulk {
    const MEBIBYTES: usize = 64;
}

/// A body, unpacked.
pub struct Body<L = Ordinary> {
    bytes: Vec<u8>,
    limit: PhantomData<L>,
}

impl<L: Limit> Body<L> {
    pub fn is_absent(&self) -> bool {
        matches!(self.bytes.trim_ascii(), b"" | b"null")
    }

    /// A large body is worked on off the thread that answers other requests.
    pub async fn parse_bytes<T: Send + 'static>(
        self,
        parse: impl FnOnce(&[u8]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let bytes = self.bytes;
        if bytes.len() <= SMALL { parse(&bytes) } else { offload(move || parse(&bytes)).await }
    }

    pub async fn parse_text<T: Send + 'static>(
        self,
        parse: impl FnOnce(&str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.parse_bytes(|bytes| parse(&decode(bytes)?)).await
    }

    /// The body as text that is known to be JSON.
    pub async fn into_json(self) -> Result<String> {
        self.parse_text(|text| check_syntax(text).map(|()| text.to_owned())).await
    }

    pub async fn read<T: DeserializeOwned + Validate + Send + 'static>(self) -> Result<T> {
        self.parse_text(|text| input::read(text).map_err(|faults| check_syntax(text).err().unwrap_or(faults.into())))
            .await
    }
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        _ => Err(unparsable(
            "it is not UTF-8; save it in that encoding, or if it is packed, send `Content-Encoding: gzip`",
        )),
    }
}

/// Reads another system's format, which has no rules of ours to check.
pub fn read_foreign<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T> {
    input::deserialize(text).map_err(|fault| {
        check_syntax(text).err().unwrap_or_else(|| unparsable(format_args!("{} {}", fault.pointer, fault.message)))
    })
}

pub(super) fn unparsable(cause: impl std::fmt::Display) -> Problem {
    Code::Unparsable
        .because(format!("The body cannot be read: {cause}."))
        .with_faults(vec![Fault::new("", cause.to_string())])
}

pub(super) fn check_syntax(text: &str) -> Result<()> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(unparsable)
}

impl<L: Limit> FromRequest for Body<L> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, payload) = (request.clone(), payload.take());
        async move {
            let mut room = Room::small();
            let bytes = receive(&request, payload, &mut room, L::MEBIBYTES << 20).await?;
            if room.bytes() > SMALL {
                request.extensions_mut().insert(room);
            }
            Ok(Self { bytes, limit: PhantomData })
        }
        .boxed_local()
    }
}

fn too_large(limit: usize) -> Problem {
    Code::TooLarge.because(format!("The body must be at most {} MiB, unpacked.", limit >> 20))
}

async fn receive(request: &HttpRequest, mut payload: Payload, room: &mut Room, limit: usize) -> Result<Vec<u8>> {
    let header = |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or("?").trim());
    let is_packed = match header(header::CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
        None | Some("identity") => false,
        Some("gzip" | "x-gzip") => true,
        Some(_) => return Err(Code::UnsupportedEncoding.because("The only Content-Encoding is gzip.")),
    };
    let length = header(header::CONTENT_LENGTH).and_then(|length| length.parse().ok()).unwrap_or(0);
    match length {
        _ if length > limit => return Err(too_large(limit)),
        _ if is_packed => room.grow(length, limit).await?,
        _ => room.fit(length).await?,
    }

    let (mut bytes, mut deadline) = (Vec::with_capacity(length), Instant::now() + GRACE);
    let too_slow = |_| Code::BodyTimeout.because("The body arrives too slowly.");
    while let Some(chunk) =
        timeout_at(deadline.min(Instant::now() + LONGEST_PAUSE), payload.next()).await.map_err(too_slow)?
    {
        let chunk = chunk.map_err(|cause| Code::Unparsable.because(format!("The body is incomplete: {cause}.")))?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large(limit));
        }
        let waiting_since = Instant::now();
        room.grow(bytes.len() + chunk.len(), limit).await?;
        deadline += waiting_since.elapsed() + Duration::from_secs_f64(chunk.len() as f64 / BYTES_A_SECOND);
        bytes.extend_from_slice(&chunk);
    }
    if is_packed { unpack(bytes, room, limit).await } else { Ok(bytes) }
}

/// Unpacks no further than there is room for, so a bomb costs no more than an honest body.
async fn unpack(packed: Vec<u8>, room: &mut Room, limit: usize) -> Result<Vec<u8>> {
    let (mut decoder, mut bytes) = (MultiGzDecoder::new(std::io::Cursor::new(packed)), Vec::new());
    for most in [SMALL, MIDDLING, limit] {
        room.fit(most).await?;
        let step = move || {
            bytes.reserve_exact(most + 1 - bytes.len());
            decoder.by_ref().take((most + 1 - bytes.len()) as u64).read_to_end(&mut bytes).map(|_| (decoder, bytes))
        };
        let unpacked = if most == SMALL { step() } else { offload(step).await };
        (decoder, bytes) =
            unpacked.map_err(|cause| Code::Unparsable.because(format!("The body is not gzip: {cause}.")))?;
        if bytes.len() <= most {
            return Ok(bytes);
        }
    }
    Err(too_large(limit))
}

/// A body that is one valid object.
pub struct Json<T, L = Ordinary>(pub T, pub PhantomData<L>);

impl<T: DeserializeOwned + Validate + Send + 'static, L: Limit> FromRequest for Json<T, L> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let body = Body::<L>::from_request(request, payload);
        async move { Ok(Self(body.await?.read().await?, PhantomData)) }.boxed_local()
    }
}
