//! Hands a response to its connection piece by piece, so that a client who stops reading is noticed,
//! and the memory of all unsent responses has a bound.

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

/// As much as the server buffers for a connection anyway.
const PIECE: usize = 32 << 10;
/// The most unsent bytes in all. Reads are turned away first, as they can simply be repeated; the
/// rest is left for the answers to decisions and writes, and for streams that have begun.
const MOST_UNSENT: usize = 96 << 20;
const MOST_UNSENT_FOR_A_READ: usize = 64 << 20;

/// One request and its response. Until it is dropped, its connection is not idle.
pub struct Exchange {
    connection: Rc<Connection>,
    method: Method,
    holds_memory: bool,
}

impl Exchange {
    pub fn begin(request: &HttpRequest) -> Result<Self> {
        let connection =
            request.conn_data::<Rc<Connection>>().ok_or_else(|| Problem::internal("it is out of files"))?;
        connection.enter(Phase::Answering);
        Ok(Self { connection: connection.clone(), method: request.method().clone(), holds_memory: false })
    }

    /// Finds room for a body that is whole in memory.
    pub fn make_room(&mut self, body: &BoxBody) -> Result<()> {
        match (body.size(), &self.method) {
            (BodySize::None | BodySize::Stream, _) | (_, &Method::HEAD) => Ok(()),
            (BodySize::Sized(bytes), &Method::GET) => self.hold(bytes as usize, MOST_UNSENT_FOR_A_READ),
            (BodySize::Sized(bytes), _) => self.hold(bytes as usize, MOST_UNSENT),
        }
    }

    fn hold(&mut self, bytes: usize, ceiling: usize) -> Result<()> {
        if bytes > PIECE {
            self.holds_memory = self.connection.hold(bytes, ceiling);
            if !self.holds_memory {
                return Err(Code::Overloaded.because("Too many large responses are waiting to be read."));
            }
        }
        Ok(())
    }

    fn release(&mut self) {
        if std::mem::take(&mut self.holds_memory) {
            self.connection.release();
        }
    }

    pub fn send(self, body: BoxBody) -> BoxBody {
        let size = body.size();
        match size {
            _ if self.method == Method::HEAD => Outgoing::boxed(self, size, BoxBody::new(())),
            BodySize::Sized(bytes) if bytes <= PIECE as u64 => body,
            _ => Outgoing::boxed(self, size, body),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.release();
        self.connection.enter(Phase::Idle(Instant::now()));
    }
}

struct Outgoing {
    exchange: Exchange,
    size: BodySize,
    source: BoxBody,
    /// What is left of the source's last chunk.
    rest: Bytes,
}

impl Outgoing {
    fn boxed(exchange: Exchange, size: BodySize, source: BoxBody) -> BoxBody {
        exchange.connection.enter(Phase::Sending(Instant::now()));
        BoxBody::new(Self { exchange, size, source, rest: Bytes::new() })
    }
}

impl MessageBody for Outgoing {
    type Error = Box<dyn Error>;

    fn size(&self) -> BodySize {
        self.size
    }

    /// The server asks for a piece only when the client has made room for it.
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
                exchange.hold(rest.len(), MOST_UNSENT)?;
            }
        }
        exchange.connection.enter(Phase::Sending(Instant::now()));
        Poll::Ready(Some(Ok(rest.split_to(rest.len().min(PIECE)))))
    }
}
