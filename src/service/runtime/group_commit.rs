//! Where requests wait for the next transaction, which all who have come by then share.

use tokio::sync::{Mutex, mpsc, oneshot};

use crate::service::{Error, Result};

const MOST_WAITING: usize = 10_000;
const MOST_A_TRANSACTION: usize = 256;

type Waiting<Request, Answer> = (Request, oneshot::Sender<Answer>);

pub(crate) struct Lobby<Request, Answer> {
    entrance: mpsc::Sender<Waiting<Request, Answer>>,
    waiting: Mutex<mpsc::Receiver<Waiting<Request, Answer>>>,
}

impl<Request, Answer> Default for Lobby<Request, Answer> {
    fn default() -> Self {
        let (entrance, waiting) = mpsc::channel(MOST_WAITING);
        Self { entrance, waiting: Mutex::new(waiting) }
    }
}

impl<Request, Answer: Send + 'static> Lobby<Request, Answer> {
    pub async fn ask(&self, request: Request) -> Result<Answer> {
        let (reply, answer) = oneshot::channel();
        self.entrance.try_send((request, reply)).or(Err(Error::Overloaded))?;
        answer.await.or(Err(Error::Overloaded))
    }

    /// Runs for as long as the service does. `answer` gets one group at a time, and answers in its order.
    pub async fn serve<F>(&self, answer: impl Fn(Vec<Request>) -> F)
    where
        F: Future<Output = Vec<Answer>> + Send + 'static,
    {
        let (mut waiting, mut group) = (self.waiting.lock().await, Vec::new());
        while waiting.recv_many(&mut group, MOST_A_TRANSACTION).await > 0 {
            // A caller who has left must not use up an approval or a budget.
            let (requests, replies): (Vec<_>, Vec<_>) = group.drain(..).filter(|(_, reply)| !reply.is_closed()).unzip();
            // On a task of its own, so that a fault in one group does not end this loop.
            let answers = tokio::spawn(answer(requests)).await.unwrap_or_default();
            replies.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(answer)));
        }
    }
}
