//! Receives and decompresses a request body, and enforces its limits on size, time and memory.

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

use super::body_memory::{MEDIUM_BODY_BYTES, MemoryReservation, SMALL_BODY_BYTES};
use crate::{
    api::http::{Code, Problem, Result},
    service::Work,
};

/// A client has this long to send its body, plus one second for each [`MIN_BYTES_PER_SECOND`] that it has sent.
const GRACE_PERIOD: Duration = Duration::from_secs(10);
const MIN_BYTES_PER_SECOND: f64 = 256.0 * 1024.0;
/// The longest allowed gap between two chunks.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A window of 8 MiB, which is the largest that RFC 9659 allows an HTTP sender to use.
const ZSTD_WINDOW_LOG: u32 = 23;

/// Returns the decompressed body. Its memory stays reserved until the request is dropped.
pub async fn receive(request: &HttpRequest, payload: Payload, work: Work, limit: usize) -> Result<Vec<u8>> {
    let header = |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or("?").trim());
    let encoding = match header(header::CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
        None | Some("identity") => None,
        Some("gzip" | "x-gzip") => Some(Encoding::Gzip),
        Some("zstd") => Some(Encoding::Zstd),
        Some(_) => return Err(Code::UnsupportedEncoding.because("The Content-Encoding must be gzip or zstd.")),
    };
    let length = header(header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
    if length.is_some_and(|length| length > limit) {
        return Err(too_large(limit));
    }

    let mut reservation = MemoryReservation::new(work, limit);
    let mut bytes = collect(payload, &mut reservation, length.filter(|_| encoding.is_none()), limit).await?;
    if let Some(encoding) = encoding {
        bytes = encoding.decompress(bytes, &mut reservation, work, limit).await?;
    }
    if reservation.reserved_bytes() > 0 {
        request.extensions_mut().insert(reservation);
    }
    Ok(bytes)
}

fn too_large(limit: usize) -> Problem {
    Code::TooLarge.because(format!("The body must be at most {} MiB after decompression.", limit >> 20))
}

async fn collect(
    mut payload: Payload,
    reservation: &mut MemoryReservation,
    final_size: Option<usize>,
    limit: usize,
) -> Result<Vec<u8>> {
    let (mut bytes, mut deadline) = (Vec::new(), Instant::now() + GRACE_PERIOD);
    let too_slow = |_| Code::BodyTimeout.because("The body arrives too slowly.");
    while let Some(chunk) =
        timeout_at(deadline.min(Instant::now() + READ_TIMEOUT), payload.next()).await.map_err(too_slow)?
    {
        let chunk = chunk.map_err(|cause| Code::Unparsable.because(format!("The body is incomplete: {cause}.")))?;
        let received = bytes.len() + chunk.len();
        if received > limit {
            return Err(too_large(limit));
        }
        if received > SMALL_BODY_BYTES {
            let waiting_since = Instant::now();
            reservation.grow(received, final_size).await?;
            deadline += waiting_since.elapsed();
        }
        deadline += Duration::from_secs_f64(chunk.len() as f64 / MIN_BYTES_PER_SECOND);
        if received > bytes.capacity() {
            // The buffer grows by what has arrived or is reserved, never by `Content-Length` alone.
            let capacity =
                (2 * received).max(reservation.reserved_bytes()).min(final_size.unwrap_or(limit)).max(received);
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

#[derive(Clone, Copy)]
enum Encoding {
    Gzip,
    Zstd,
}

impl Encoding {
    /// Decompresses no more than has been reserved, so a decompression bomb costs no more than an ordinary body. Each
    /// attempt starts from the beginning, so that no decoder keeps its window in memory while waiting for a larger
    /// reservation.
    async fn decompress(
        self,
        mut compressed: Vec<u8>,
        reservation: &mut MemoryReservation,
        work: Work,
        limit: usize,
    ) -> Result<Vec<u8>> {
        let compressed_size = compressed.len();
        for max_bytes in
            [SMALL_BODY_BYTES, MEDIUM_BODY_BYTES, limit].into_iter().filter(|&max_bytes| max_bytes >= compressed_size)
        {
            reservation.grow(max_bytes, None).await?;
            let attempt = move || self.read(&compressed, max_bytes + 1).map(|bytes| (compressed, bytes));
            let outcome = if max_bytes == SMALL_BODY_BYTES { attempt() } else { work.offload(attempt).await };
            let (input, bytes) = outcome.map_err(|cause| self.malformed(&cause))?;
            if bytes.len() <= max_bytes {
                return Ok(bytes);
            }
            compressed = input;
        }
        Err(too_large(limit))
    }

    fn read(self, compressed: &[u8], max_bytes: usize) -> io::Result<Vec<u8>> {
        let decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(compressed)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        };
        let mut bytes = Vec::with_capacity(max_bytes);
        decoder.take(max_bytes as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn malformed(self, cause: &io::Error) -> Problem {
        let expected = match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd with a window of at most 8 MiB",
        };
        Code::Unparsable.because(format!("The body is not {expected}: {cause}."))
    }
}
