//! Bounds the memory of request bodies. Small ones never wait. Larger ones pay for each byte as it
//! arrives, so a slow one is in nobody's way; only when that allowance is spent do they take turns.
//! Decisions have all of this to themselves, and never wait behind an upload.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    api::http::{Code, Result},
    service::Work,
};

pub const SMALL: usize = 64 << 10;
pub const MIDDLING: usize = 4 << 20;
/// A body that may be larger still has the lane to itself.
const LARGE_LANE: usize = 64 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// How the paths begin whose answer holds up a model or tool call.
const DECISION_PATHS: [&str; 7] = [
    "/v1/decisions/",
    "/v1/simulations/tool-call",
    "/v1/simulations/send",
    "/v1/integrations/litellm/beta/",
    "/v1/integrations/litellm/hook",
    "/v1/approvals",
    "/access/v1/",
];

pub fn work_at(path: &str) -> Work {
    if DECISION_PATHS.iter().any(|start| path.starts_with(start)) { Work::Decision } else { Work::Other }
}

/// Each counts bytes.
struct Lanes {
    /// Nobody waits for this one: bodies that each hold a part of it would wait for each other.
    as_sent: Semaphore,
    /// In these a body takes at once all that it can need. There are two, so that a huge body does
    /// not hold up a middling one.
    middling: Semaphore,
    large: Semaphore,
}

impl Lanes {
    const fn of_mebibytes(as_sent: usize, middling: usize, large: usize) -> Self {
        Self {
            as_sent: Semaphore::const_new(as_sent << 20),
            middling: Semaphore::const_new(middling << 20),
            large: Semaphore::const_new(large << 20),
        }
    }
}

static DECISIONS: Lanes = Lanes::of_mebibytes(16, 8, 64);
static UPLOADS: Lanes = Lanes::of_mebibytes(20, 12, 64);

/// Room for one body, held until its request is answered.
pub struct Room {
    lanes: &'static Lanes,
    limit: usize,
    as_sent: Option<SemaphorePermit<'static>>,
    turn: Option<SemaphorePermit<'static>>,
}

impl Room {
    pub fn new(work: Work, limit: usize) -> Self {
        Self { lanes: if work == Work::Decision { &DECISIONS } else { &UPLOADS }, limit, as_sent: None, turn: None }
    }

    /// How much of the bounded memory it has taken.
    pub fn held(&self) -> usize {
        self.turn.as_ref().or(self.as_sent.as_ref()).map_or(0, SemaphorePermit::num_permits)
    }

    /// Makes room for a body that has reached `bytes`, and will end at `whole` if that is known.
    pub async fn grow(&mut self, bytes: usize, whole: Option<usize>) -> Result<()> {
        if bytes.min(LARGE_LANE) <= self.held().max(SMALL) {
            return Ok(());
        }
        if self.turn.is_none()
            && let Ok(more) = self.lanes.as_sent.try_acquire_many((bytes - self.held()) as u32)
        {
            match &mut self.as_sent {
                Some(permit) => permit.merge(more),
                none => *none = Some(more),
            }
            return Ok(());
        }
        let whole = whole.unwrap_or(if bytes <= MIDDLING { MIDDLING } else { self.limit });
        let lane = if whole <= MIDDLING { &self.lanes.middling } else { &self.lanes.large };
        let Ok(Ok(turn)) = tokio::time::timeout(LONGEST_WAIT, lane.acquire_many(whole.min(LARGE_LANE) as u32)).await
        else {
            return Err(Code::Overloaded.because("Too many large bodies are being handled at once."));
        };
        (self.as_sent, self.turn) = (None, Some(turn));
        Ok(())
    }
}
