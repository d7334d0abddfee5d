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
use itertools::Itertools;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::{
    base::values::Name,
    service::{Error, Result},
    store::{
        Database, StoreError,
        db::connection::Connector,
        telemetry::{
            log::{self, Resends, Written},
            partitions::MOST_DAYS_A_STATEMENT,
            rollups::ROWS_A_FOLD,
        },
    },
};

const COMMITTERS: usize = 2;
const ROWS_A_COMMIT: usize = 1_000;
const QUEUE_BYTES: usize = 32 << 20;
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(5);
const LONGEST_COMMIT: Duration = Duration::from_secs(8);
const LONGEST_WAIT_FOR_FOLD: Duration = Duration::from_secs(1);
/// Resends come in bursts, so after one the next commits look for them at once.
const WARY_FOR: Duration = Duration::from_secs(10);
const FOLD_EVERY: Duration = Duration::from_secs(5);

struct Submission<L> {
    rows: Arc<Vec<L>>,
    /// How many of the rows were new.
    reply: oneshot::Sender<Result<usize, Arc<StoreError>>>,
    _room: OwnedSemaphorePermit,
}

pub(crate) struct Writer<L> {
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

impl<L: Written> Writer<L> {
    pub fn start(connector: &Arc<Connector>, database: Database) -> Self {
        let (queue, submissions) = mpsc::unbounded_channel();
        let unfolded = Arc::<AtomicUsize>::default();
        let intake = Arc::new(Intake { queue: Mutex::new(submissions), unfolded: unfolded.clone() });
        let own_connections = Database::prepared_pool(connector, COMMITTERS, LONGEST_COMMIT);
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
                outcome => return outcome.map_err(Error::Store),
            }
            tries_left -= 1;
        }
    }

    /// Done before queueing, so that only the request with a new day waits for its partition.
    pub async fn prepare_days(&self, mut days: Vec<NaiveDate>) -> Result<(), StoreError> {
        days.retain(|day| !self.days.load().contains(day));
        if days.is_empty() {
            return Ok(());
        }
        let existing = L::SUMS.log.days(&mut *self.database.connection().await?, Default::default()).await?;
        let mut existing = BTreeSet::from_iter(existing);
        for day in days {
            if existing.insert(day) {
                L::SUMS.log.create_day(&self.database, day).await?;
            }
        }
        self.days.store(Arc::new(existing));
        Ok(())
    }

    /// A long backlog is folded early. At three times that length commits wait, since reports read it too.
    pub async fn fold_if_due(&self, database: &Database) -> Result<()> {
        let mut folding = self.folding.lock().await;
        let written = self.unfolded.load(Relaxed);
        if written < ROWS_A_FOLD && folding.last_at.elapsed() < FOLD_EVERY {
            return Ok(());
        }
        let started = Instant::now();
        let folded =
            async { L::SUMS.aggregate(&mut *database.connection().await?, crate::store::db::record::now()).await }
                .await;
        // Even after a failure, which must not stop the commits.
        self.unfolded.fetch_sub(written, Relaxed);
        folding.last_at = started;
        folding.rows_since_vacuum += folded?.max(written);
        if folding.rows_since_vacuum >= ROWS_A_FOLD {
            folding.rows_since_vacuum = 0;
            L::SUMS.vacuum_backlog(&mut *database.connection().await?).await?;
        }
        Ok(())
    }
}

pub(crate) fn key_of(row: &impl Written) -> (DateTime<Utc>, &Name) {
    let (id, time) = row.identity();
    (**time, id)
}

fn day_of(row: &impl Written) -> NaiveDate {
    key_of(row).0.date_naive()
}

/// What the committers share.
struct Intake<L> {
    queue: Mutex<mpsc::UnboundedReceiver<Submission<L>>>,
    unfolded: Arc<AtomicUsize>,
}

async fn commit_forever<L: Written>(database: Database, intake: Arc<Intake<L>>) {
    let mut wary_until = Instant::now();
    while let Some(group) = intake.next_group().await {
        let resends = if Instant::now() < wary_until { Resends::Skip } else { Resends::Fail };
        let mut outcome = commit(&database, &group, resends).await;
        if resends == Resends::Fail && outcome.as_ref().is_err_and(StoreError::may_be_duplicate) {
            wary_until = Instant::now() + WARY_FOR;
            outcome = commit(&database, &group, Resends::Skip).await;
        }
        match outcome.map_err(Arc::new) {
            Ok(accepted) => {
                intake.unfolded.fetch_add(accepted.iter().sum(), Relaxed);
                group.into_iter().zip(accepted).for_each(|(submission, count)| drop(submission.reply.send(Ok(count))));
            }
            Err(error) => group.into_iter().for_each(|submission| drop(submission.reply.send(Err(error.clone())))),
        }
    }
}

impl<L: Written> Intake<L> {
    /// All that is waiting, up to the size of a commit.
    async fn next_group(&self) -> Option<Vec<Submission<L>>> {
        let mut queue = self.queue.lock().await;
        let mut group = vec![queue.recv().await?];
        let waiting_since = Instant::now();
        while self.unfolded.load(Relaxed) >= 3 * ROWS_A_FOLD && waiting_since.elapsed() < LONGEST_WAIT_FOR_FOLD {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let mut rows = group[0].rows.len();
        let spans_days = |it: &Submission<L>| it.rows.first().map(day_of) != it.rows.last().map(day_of);
        while rows < ROWS_A_COMMIT && !group.last().is_some_and(spans_days) {
            let Ok(next) = queue.try_recv() else { break };
            rows += next.rows.len();
            group.push(next);
        }
        // Their callers were told that it failed, or have left.
        group.retain(|submission| !submission.reply.is_closed());
        Some(group)
    }
}

async fn commit<L: Written>(
    database: &Database,
    group: &[Submission<L>],
    resends: Resends,
) -> Result<Vec<usize>, StoreError> {
    if group.is_empty() {
        return Ok(Vec::new());
    }
    let submitted = group.iter().enumerate().flat_map(|(sender, it)| it.rows.iter().map(move |row| (sender, row)));
    // In one order, so that two commits with the same resent rows cannot deadlock.
    let mut submitted = submitted.sorted_by_key(|(_, row)| key_of(*row)).collect_vec();
    submitted.dedup_by_key(|(_, row)| key_of(*row));
    let (senders, rows): (Vec<_>, Vec<_>) = submitted.into_iter().unzip();
    let duplicates = log::insert(&*database.connection().await?, &rows, resends).await?;
    let mut accepted = vec![0; group.len()];
    senders.iter().for_each(|&sender| accepted[sender] += 1);
    duplicates.into_iter().for_each(|index| accepted[senders[index as usize]] -= 1);
    Ok(accepted)
}
