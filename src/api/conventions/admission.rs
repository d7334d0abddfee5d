//! Bounds the memory of request bodies. Small ones, as decisions mostly are, never wait; larger
//! ones take turns in two lanes, so that a huge one does not hold up a middling one.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Code, Result};

pub const SMALL: usize = 64 << 10;
pub const MIDDLING: usize = 4 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

static MIDDLING_LANE: Semaphore = Semaphore::const_new(32 << 20);
static LARGE_LANE: Semaphore = Semaphore::const_new(64 << 20);

/// Room for one body, held until its request is answered.
pub struct Room {
    bytes: usize,
    _permit: Option<SemaphorePermit<'static>>,
}

impl Room {
    pub fn small() -> Self {
        Self { bytes: SMALL, _permit: None }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Makes room for a body of a known size.
    pub async fn fit(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            let lane = if bytes <= MIDDLING { &MIDDLING_LANE } else { &LARGE_LANE };
            let Ok(Ok(permit)) = tokio::time::timeout(LONGEST_WAIT, lane.acquire_many(bytes as u32)).await else {
                return Err(Code::Overloaded.because("Too many large bodies are being handled at once."));
            };
            *self = Self { bytes, _permit: Some(permit) };
        }
        Ok(())
    }

    /// Makes room for a body that has reached `bytes` and may go on to `limit`. It takes all that it
    /// could need of a lane at once, as two that wait for more of the same lane would block each other.
    pub async fn grow(&mut self, bytes: usize, limit: usize) -> Result<()> {
        match bytes {
            _ if bytes <= self.bytes => Ok(()),
            ..=MIDDLING => self.fit(MIDDLING).await,
            _ => self.fit(limit).await,
        }
    }
}
