//! Writes a log's rows. Concurrent requests share commits, and each is answered only after its own.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use chrono::{DateTime, NaiveDate, Utc};
use foldhash::HashSet;
use itertools::Itertools;
use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::{Error, Result};
use crate::policy::values::Name;
use crate::store::{
    Database, StoreError,
    connection::Target,
    log::{self, Log},
    partitions::MOST_DAYS_A_STATEMENT,
    rollups,
};

const COMMITTERS: usize = 2;
const SMALL_COMMIT: usize = 100;
const ROWS_A_COMMIT: usize = 1_000;
const QUEUE_BYTES: usize = 32 << 20;
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(5);
/// A backlog this long is folded early. At three times that, commits wait, which bounds a fold's memory.
const ROWS_A_FOLD: usize = 20_000;

struct Submission<L> {
    rows: Arc<Vec<L>>,
    /// How many of the rows were new.
    reply: oneshot::Sender<Result<usize, Arc<StoreError>>>,
    _room: OwnedSemaphorePermit,
}

pub(super) struct Writer<L> {
    queue: mpsc::UnboundedSender<Submission<L>>,
    room: Arc<Semaphore>,
    database: Database,
    /// The days that are known to have a partition.
    days: ArcSwap<BTreeSet<NaiveDate>>,
    unfolded: Arc<AtomicUsize>,
    folding: Mutex<Folding>,
}

struct Folding {
    last_at: Instant,
    rows_since_vacuum: usize,
}

impl<L: Log> Writer<L> {
    pub fn start(target: &Arc<Target>, database: Database) -> Self {
        let (queue, submissions) = mpsc::unbounded_channel();
        let unfolded = Arc::<AtomicUsize>::default();
        let intake = Arc::new(Intake {
            queue: Mutex::new(submissions),
            small_commit: Mutex::default(),
            unfolded: unfolded.clone(),
        });
        let own_connections = Database::prepared_pool(target, COMMITTERS);
        for _ in 0..COMMITTERS {
            tokio::spawn(commit_forever(own_connections.clone(), intake.clone()));
        }
        let folding = Mutex::new(Folding { last_at: Instant::now(), rows_since_vacuum: 0 });
        Self {
            queue,
            room: Arc::new(Semaphore::new(QUEUE_BYTES)),
            database,
            days: ArcSwap::default(),
            unfolded,
            folding,
        }
    }

    pub fn queued_rows(&self) -> usize {
        (QUEUE_BYTES - self.room.available_permits()) / size_of::<L>()
    }

    /// Commits the rows, and says how many were new.
    pub async fn write(&self, mut rows: Vec<L>) -> Result<usize> {
        rows.sort_by_key(day_of);
        let mut accepted = 0;
        while !rows.is_empty() {
            let days = rows.iter().map(day_of).dedup().take(MOST_DAYS_A_STATEMENT).collect_vec();
            let later = rows.split_off(rows.partition_point(|row| Some(&day_of(row)) <= days.last()));
            accepted += self.submit(Arc::new(std::mem::replace(&mut rows, later)), days).await?;
        }
        Ok(accepted)
    }

    async fn submit(&self, rows: Arc<Vec<L>>, days: Vec<NaiveDate>) -> Result<usize> {
        let mut tries_left = 5;
        loop {
            self.prepare_days(days.clone()).await?;
            let bytes = (rows.len() * size_of::<L>()).min(QUEUE_BYTES) as u32;
            let room = tokio::time::timeout(LONGEST_WAIT_FOR_ROOM, self.room.clone().acquire_many_owned(bytes)).await;
            let Ok(Ok(_room)) = room else { return Err(Error::Overloaded) };
            let (reply, answer) = oneshot::channel();
            self.queue.send(Submission { rows: rows.clone(), reply, _room }).map_err(|_| Error::Overloaded)?;
            match answer.await.map_err(|_| Error::Overloaded)? {
                // A purge has dropped a day that one of the commit's rows belongs to.
                Err(error) if error.is_missing_partition() && tries_left > 0 => self.days.store(Arc::default()),
                outcome => return outcome.map_err(|error| Error::NotCommitted(error.to_string())),
            }
            tries_left -= 1;
        }
    }

    /// Done before queueing, so that only the request with a new day waits for its partition.
    pub async fn prepare_days(&self, mut days: Vec<NaiveDate>) -> Result<()> {
        days.retain(|day| !self.days.load().contains(day));
        if days.is_empty() {
            return Ok(());
        }
        let connection = &mut self.database.connection().await?;
        let mut existing = BTreeSet::from_iter(L::TABLE.days(connection, Default::default()).await?);
        for day in days {
            if existing.insert(day) {
                L::TABLE.create_day(connection, day).await?;
            }
        }
        self.days.store(Arc::new(existing));
        Ok(())
    }

    pub async fn fold_if_due(&self, database: &Database, interval: Duration) -> Result<()> {
        let mut folding = self.folding.lock().await;
        let written = self.unfolded.load(Relaxed);
        if written < ROWS_A_FOLD && folding.last_at.elapsed() < interval {
            return Ok(());
        }
        let started = Instant::now();
        let connection = &mut database.connection().await?;
        let folded = rollups::fold::<L::Fact>(connection).await;
        // Even after a failure: commits that wait for a fold would hide it, instead of failing too.
        self.unfolded.fetch_sub(written, Relaxed);
        folding.rows_since_vacuum += folded?.max(written);
        folding.last_at = started;
        if folding.rows_since_vacuum >= ROWS_A_FOLD {
            folding.rows_since_vacuum = 0;
            rollups::vacuum_backlog::<L::Fact>(connection).await?;
        }
        Ok(())
    }
}

fn key_of(row: &impl Log) -> (DateTime<Utc>, &Name) {
    let (id, time) = row.identity();
    (**time, id)
}

fn day_of(row: &impl Log) -> NaiveDate {
    key_of(row).0.date_naive()
}

/// What the committers share.
struct Intake<L> {
    queue: Mutex<mpsc::UnboundedReceiver<Submission<L>>>,
    /// A statement costs as much as ten rows, so small commits go one at a time and gather company meanwhile.
    small_commit: Mutex<()>,
    unfolded: Arc<AtomicUsize>,
}

async fn commit_forever<L: Log>(database: Database, intake: Arc<Intake<L>>) {
    while let Some((group, _turn)) = intake.next_group().await {
        match commit(&database, &group).await.map_err(Arc::new) {
            Ok(accepted) => {
                intake.unfolded.fetch_add(accepted.iter().sum(), Relaxed);
                group.into_iter().zip(accepted).for_each(|(submission, count)| drop(submission.reply.send(Ok(count))));
            }
            Err(error) => group.into_iter().for_each(|submission| drop(submission.reply.send(Err(error.clone())))),
        }
    }
}

impl<L: Log> Intake<L> {
    /// All that is waiting, up to the size of a commit.
    async fn next_group(&self) -> Option<(Vec<Submission<L>>, Option<MutexGuard<'_, ()>>)> {
        let mut queue = self.queue.lock().await;
        let mut group = vec![queue.recv().await?];
        while self.unfolded.load(Relaxed) >= 3 * ROWS_A_FOLD {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let mut rows = group[0].rows.len();
        let turn = if rows + queue.len() < SMALL_COMMIT { Some(self.small_commit.lock().await) } else { None };
        let spans_days = |it: &Submission<L>| it.rows.first().map(day_of) != it.rows.last().map(day_of);
        while rows < ROWS_A_COMMIT && !group.last().is_some_and(spans_days) {
            let Ok(next) = queue.try_recv() else { break };
            rows += next.rows.len();
            group.push(next);
        }
        // Their callers were told that it failed, or have left.
        group.retain(|submission| !submission.reply.is_closed());
        Some((group, turn))
    }
}

async fn commit<L: Log>(database: &Database, group: &[Submission<L>]) -> Result<Vec<usize>, StoreError> {
    let mut rows = group.iter().flat_map(|submission| submission.rows.iter()).collect_vec();
    // In one order, so that two commits with the same resent rows cannot deadlock.
    rows.sort_by_key(|row| key_of(*row));
    let stored = log::insert(&mut *database.connection().await?, &rows).await?;
    if stored.len() == rows.len() {
        return Ok(group.iter().map(|submission| submission.rows.len()).collect());
    }
    let mut unclaimed = HashSet::from_iter(stored.iter().map(|(time, id)| (*time, id)));
    Ok(group
        .iter()
        .map(|submission| submission.rows.iter().filter(|row| unclaimed.remove(&key_of(*row))).count())
        .collect())
}
