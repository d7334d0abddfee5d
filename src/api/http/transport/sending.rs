//! Sends a response in chunks, so that a client that stops reading is noticed, and limits the memory of all unsent
//! responses.

use std::{
    error::Error,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
    time::Instant,
};

use actix_web::{
    HttpRequest,
    body::{BodySize, BoxBody, MessageBody},
    http::Method,
    web::Bytes,
};

use super::connections::{Connection, Phase};
use crate::api::http::{Code, Problem, Result};

/// Actix buffers this much for a connection anyway.
const CHUNK_BYTES: usize = 32 << 10;
/// The limit on the total size of all unsent responses.
const MAX_UNSENT_BYTES: usize = 96 << 20;
/// Reads are refused earlier, because they can simply be repeated. The remainder is left for the responses to decisions
/// and writes, and for streams that have begun.
const MAX_UNSENT_BYTES_FOR_READS: usize = 64 << 20;

/// One request and its response. Until it is dropped, its connection is not idle.
pub struct Exchange {
    connection: Rc<Connection>,
    method: Method,
    has_reservation: bool,
}

impl Exchange {
    pub fn begin(request: &HttpRequest) -> Result<Self> {
        let connection = request
            .conn_data::<Rc<Connection>>()
            .ok_or_else(|| Problem::internal("the server is out of file descriptors"))?;
        connection.enter(Phase::Answering);
        Ok(Self { connection: connection.clone(), method: request.method().clone(), has_reservation: false })
    }

    /// Reserves memory for a body that is not streamed. A stream reserves memory for each chunk instead.
    pub fn reserve_memory(&mut self, body: &BoxBody) -> Result<()> {
        match (body.size(), &self.method) {
            (BodySize::None | BodySize::Stream, _) | (_, &Method::HEAD) => Ok(()),
            (BodySize::Sized(bytes), &Method::GET) => self.reserve(bytes as usize, MAX_UNSENT_BYTES_FOR_READS),
            (BodySize::Sized(bytes), _) => self.reserve(bytes as usize, MAX_UNSENT_BYTES),
        }
    }

    fn reserve(&mut self, bytes: usize, limit: usize) -> Result<()> {
        if bytes > CHUNK_BYTES {
            self.has_reservation = self.connection.try_reserve(bytes, limit);
            if !self.has_reservation {
                return Err(Code::Overloaded.because("Too many large responses are waiting to be read."));
            }
        }
        Ok(())
    }

    fn release(&mut self) {
        if std::mem::take(&mut self.has_reservation) {
            self.connection.release();
        }
    }

    pub fn send(self, body: BoxBody) -> BoxBody {
        let size = body.size();
        match size {
            _ if self.method == Method::HEAD => ChunkedBody::boxed(self, size, BoxBody::new(())),
            BodySize::Sized(bytes) if bytes <= CHUNK_BYTES as u64 => body,
            _ => ChunkedBody::boxed(self, size, body),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.release();
        self.connection.enter(Phase::Idle(Instant::now()));
    }
}

struct ChunkedBody {
    exchange: Exchange,
    size: BodySize,
    source: BoxBody,
    /// The part of the source's last chunk that has not been sent yet.
    rest: Bytes,
}

impl ChunkedBody {
    fn boxed(exchange: Exchange, size: BodySize, source: BoxBody) -> BoxBody {
        exchange.connection.enter(Phase::Sending(Instant::now()));
        BoxBody::new(Self { exchange, size, source, rest: Bytes::new() })
    }
}

impl MessageBody for ChunkedBody {
    type Error = Box<dyn Error>;

    fn size(&self) -> BodySize {
        self.size
    }

    /// Actix asks for a chunk only when the client has read enough of the earlier ones.
    fn poll_next(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<std::result::Result<Bytes, Self::Error>>> {
        let Self { exchange, size, source, rest } = self.get_mut();
        while rest.is_empty() {
            exchange.connection.enter(Phase::Answering);
            let is_stream = *size == BodySize::Stream;
            if is_stream {
                *rest = Bytes::new();
                exchange.release();
            }
            let Some(chunk) = ready!(Pin::new(&mut *source).poll_next(context)) else { return Poll::Ready(None) };
            *rest = chunk?;
            if is_stream {
                exchange.reserve(rest.len(), MAX_UNSENT_BYTES)?;
            }
        }
        exchange.connection.enter(Phase::Sending(Instant::now()));
        Poll::Ready(Some(Ok(rest.split_to(rest.len().min(CHUNK_BYTES)))))
    }
}
