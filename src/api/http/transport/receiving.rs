//! Takes in the bytes of a request's body: within its limit, in its turn, in time, and unpacked.

use std::{
    io::{self, Read},
    time::Duration,
};

use actix_web::{
    HttpMessage, HttpRequest,
    dev::Payload,
    http::header::{self, HeaderName},
};
use flate2::bufread::MultiGzDecoder;
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use super::admission::{MIDDLING, Room, SMALL};
use crate::{
    api::http::{Code, Problem, Result},
    service::Work,
};

/// A client gets this long, and a second more for each stretch that it has sent.
const GRACE: Duration = Duration::from_secs(10);
const BYTES_A_SECOND: f64 = 256.0 * 1024.0;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// 8 MiB, the most that RFC 9659 lets an HTTP sender use.
const ZSTD_WINDOW_LOG: u32 = 23;

pub async fn receive(request: &HttpRequest, payload: Payload, work: Work, limit: usize) -> Result<Vec<u8>> {
    let header = |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or("?").trim());
    let packing = match header(header::CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
        None | Some("identity") => None,
        Some("gzip" | "x-gzip") => Some(Packing::Gzip),
        Some("zstd") => Some(Packing::Zstd),
        Some(_) => return Err(Code::UnsupportedEncoding.because("The Content-Encoding must be gzip or zstd.")),
    };
    let length = header(header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
    if length.is_some_and(|length| length > limit) {
        return Err(too_large(limit));
    }

    let mut room = Room::new(work, limit);
    let mut bytes = collect(payload, &mut room, length.filter(|_| packing.is_none()), limit).await?;
    if let Some(packing) = packing {
        bytes = packing.unpack(bytes, &mut room, work, limit).await?;
    }
    if room.held() > 0 {
        request.extensions_mut().insert(room);
    }
    Ok(bytes)
}

fn too_large(limit: usize) -> Problem {
    Code::TooLarge.because(format!("The body must be at most {} MiB, unpacked.", limit >> 20))
}

async fn collect(mut payload: Payload, room: &mut Room, whole: Option<usize>, limit: usize) -> Result<Vec<u8>> {
    let (mut bytes, mut deadline) = (Vec::new(), Instant::now() + GRACE);
    let too_slow = |_| Code::BodyTimeout.because("The body arrives too slowly.");
    while let Some(chunk) =
        timeout_at(deadline.min(Instant::now() + LONGEST_PAUSE), payload.next()).await.map_err(too_slow)?
    {
        let chunk = chunk.map_err(|cause| Code::Unparsable.because(format!("The body is incomplete: {cause}.")))?;
        let reached = bytes.len() + chunk.len();
        if reached > limit {
            return Err(too_large(limit));
        }
        if reached > SMALL {
            let waiting_since = Instant::now();
            room.grow(reached, whole).await?;
            deadline += waiting_since.elapsed();
        }
        deadline += Duration::from_secs_f64(chunk.len() as f64 / BYTES_A_SECOND);
        if reached > bytes.capacity() {
            // By what has arrived or has its room, never by what is only announced.
            let capacity = (2 * reached).max(room.held()).min(whole.unwrap_or(limit)).max(reached);
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

#[derive(Clone, Copy)]
enum Packing {
    Gzip,
    Zstd,
}

impl Packing {
    /// Unpacks no further than there is room for, so a bomb costs no more than an honest body. Each
    /// try starts anew, so that no decoder and its window are held while waiting for more room.
    async fn unpack(self, mut packed: Vec<u8>, room: &mut Room, work: Work, limit: usize) -> Result<Vec<u8>> {
        let packed_size = packed.len();
        for most in [SMALL, MIDDLING, limit].into_iter().filter(|&most| most >= packed_size) {
            room.grow(most, None).await?;
            let attempt = move || self.read(&packed, most + 1).map(|bytes| (packed, bytes));
            let outcome = if most == SMALL { attempt() } else { work.offload(attempt).await };
            let (again, bytes) = outcome.map_err(|cause| self.refusal(&cause))?;
            if bytes.len() <= most {
                return Ok(bytes);
            }
            packed = again;
        }
        Err(too_large(limit))
    }

    fn read(self, packed: &[u8], most: usize) -> io::Result<Vec<u8>> {
        let decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(packed)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        };
        let mut bytes = Vec::with_capacity(most);
        decoder.take(most as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn refusal(self, cause: &io::Error) -> Problem {
        let expected = match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd with a window of at most 8 MiB",
        };
        Code::Unparsable.because(format!("The body is not {expected}: {cause}."))
    }
}
