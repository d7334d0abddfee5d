//! Tracks the state of every connection, and closes those that are idle or stalled.

use std::{
    any::Any,
    net::Shutdown,
    rc::Rc,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use actix_web::{dev::Extensions, rt::net::TcpStream};
use foldhash::HashMap;
use itertools::Itertools;
use socket2::{SockRef, Socket};

/// This is longer than load balancers keep an idle connection, so that they close it first.
pub const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// A connection that has been idle for less than this is probably about to send a request, so it is not evicted.
const MIN_IDLE_TIME: Duration = Duration::from_millis(250);
/// A client that reads nothing of its response for this long is disconnected.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// The stall timeout is shorter when another response needs the memory.
const STALL_TIMEOUT_UNDER_PRESSURE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Phase {
    /// No request has arrived since this time, or only a part of one.
    Idle(Instant),
    /// The server is working on a request, such as a long poll. The connection is never closed in this phase.
    Answering,
    /// The server has been waiting since this time for the client to read a chunk of the response.
    Sending(Instant),
}

struct Tracked {
    /// A duplicate of the socket's handle, because Actix does not expose its own.
    socket: Socket,
    phase: Mutex<Phase>,
}

/// All open connections of the server.
pub struct Connections {
    max_open: usize,
    next_id: AtomicU64,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    open: HashMap<u64, Arc<Tracked>>,
    /// The number of response bytes that each connection keeps in memory.
    unsent: HashMap<u64, usize>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connections {
    pub fn with_limit(max_open: usize) -> Arc<Self> {
        Arc::new(Self { max_open, next_id: AtomicU64::new(0), table: Mutex::default() })
    }

    /// Starts to track a new connection. It is the callback for `HttpServer::on_connect`.
    pub fn track(self: &Arc<Self>, stream: &dyn Any, data: &mut Extensions) {
        let Some(stream) = stream.downcast_ref::<TcpStream>().map(SockRef::from) else { return };
        let Ok(socket) = stream.try_clone() else {
            // The process is out of file descriptors. An untracked connection could keep its memory forever.
            return drop(stream.shutdown(Shutdown::Both));
        };
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let tracked = Arc::new(Tracked { socket, phase: Mutex::new(Phase::Idle(Instant::now())) });
        let mut table = locked(&self.table);
        table.open.insert(id, tracked.clone());
        table.close_longest_idle(self.max_open);
        data.insert(Rc::new(Connection { id, tracked, all: self.clone() }));
    }

    /// Closes overdue connections once a second, for as long as the server runs.
    pub async fn watch(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let (mut table, now) = (locked(&self.table), Instant::now());
            let is_overdue = |tracked: &Tracked| match *locked(&tracked.phase) {
                // Actix's keep-alive timer does not run while the end of a response is unread.
                Phase::Idle(since) => now - since > KEEP_ALIVE + STALL_TIMEOUT,
                Phase::Sending(since) => now - since > STALL_TIMEOUT,
                Phase::Answering => false,
            };
            for id in table.open.iter().filter(|(_, tracked)| is_overdue(tracked)).map(|(&id, _)| id).collect_vec() {
                table.close(id);
            }
            table.close_longest_idle(self.max_open);
        }
    }
}

impl Table {
    fn close(&mut self, id: u64) {
        self.unsent.remove(&id);
        let Some(tracked) = self.open.remove(&id) else { return };
        // Both calls fail only if the client has already disconnected.
        if matches!(*locked(&tracked.phase), Phase::Sending(_)) {
            // A reset also frees what the kernel has buffered.
            _ = tracked.socket.set_linger(Some(Duration::ZERO));
        }
        _ = tracked.socket.shutdown(Shutdown::Both);
    }

    fn close_longest_idle(&mut self, max_open: usize) {
        let excess = self.open.len().saturating_sub(max_open);
        if excess > 0 {
            let now = Instant::now();
            let idle = self.open.iter().filter_map(|(&id, tracked)| match *locked(&tracked.phase) {
                Phase::Idle(since) if now - since >= MIN_IDLE_TIME => Some((since, id)),
                _ => None,
            });
            idle.k_smallest(excess).for_each(|(_, id)| self.close(id));
        }
    }

    fn longest_stalled(&self) -> Option<u64> {
        let stalled = self.unsent.keys().filter_map(|id| match *locked(&self.open.get(id)?.phase) {
            Phase::Sending(since) if since.elapsed() >= STALL_TIMEOUT_UNDER_PRESSURE => Some((since, *id)),
            _ => None,
        });
        stalled.min().map(|(_, id)| id)
    }
}

/// The handle of one connection, which its requests find in their `conn_data`.
pub struct Connection {
    id: u64,
    tracked: Arc<Tracked>,
    all: Arc<Connections>,
}

impl Connection {
    pub fn enter(&self, phase: Phase) {
        *locked(&self.tracked.phase) = phase;
    }

    /// Reserves `bytes` for this connection's response, and closes stalled connections if that is needed to stay within
    /// `limit`. Returns false if all unsent responses would still exceed it. A response may have any size while it is
    /// the only one.
    pub fn try_reserve(&self, bytes: usize, limit: usize) -> bool {
        let mut table = locked(&self.all.table);
        table.unsent.remove(&self.id);
        while !table.unsent.is_empty() && table.unsent.values().sum::<usize>() + bytes > limit {
            let Some(stalled) = table.longest_stalled() else { return false };
            table.close(stalled);
        }
        table.unsent.insert(self.id, bytes);
        true
    }

    pub fn release(&self) {
        locked(&self.all.table).unsent.remove(&self.id);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.release();
        locked(&self.all.table).open.remove(&self.id);
    }
}
