//! Knows what every connection is doing, and closes those that only take up room.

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

/// Longer than load balancers keep an idle connection, so that they close it first.
pub const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// A younger connection is about to send its request, and is not closed to make room.
const SHORTEST_IDLE: Duration = Duration::from_millis(250);
/// How long a client may take nothing of its response, and how long when another needs the memory.
const LONGEST_STALL: Duration = Duration::from_secs(30);
const LONGEST_STALL_IN_NEED: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Phase {
    /// No request, or only a part of one.
    Idle(Instant),
    /// It is the server that takes its time, as in a long poll. The connection is never closed for that.
    Answering,
    /// The client has yet to take a piece of its response.
    Sending(Instant),
}

struct Watched {
    /// A second handle, as the server does not lend out its own.
    socket: Socket,
    phase: Mutex<Phase>,
}

pub struct Connections {
    most: usize,
    next_id: AtomicU64,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    open: HashMap<u64, Arc<Watched>>,
    /// The bytes that a connection's response holds in memory.
    unsent: HashMap<u64, usize>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connections {
    pub fn at_most(most: usize) -> Arc<Self> {
        Arc::new(Self { most, next_id: AtomicU64::new(0), table: Mutex::default() })
    }

    /// For `HttpServer::on_connect`.
    pub fn admit(self: &Arc<Self>, stream: &dyn Any, data: &mut Extensions) {
        let Some(stream) = stream.downcast_ref::<TcpStream>().map(SockRef::from) else { return };
        let Ok(socket) = stream.try_clone() else {
            // Out of files. Unwatched, it could hold its memory for ever.
            return drop(stream.shutdown(Shutdown::Both));
        };
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let watched = Arc::new(Watched { socket, phase: Mutex::new(Phase::Idle(Instant::now())) });
        let mut table = locked(&self.table);
        table.open.insert(id, watched.clone());
        table.close_longest_idle(self.most);
        data.insert(Rc::new(Connection { id, watched, all: self.clone() }));
    }

    /// Runs for as long as the server does.
    pub async fn watch(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let (mut table, now) = (locked(&self.table), Instant::now());
            let is_overdue = |watched: &Watched| match *locked(&watched.phase) {
                // The server's own timer does not run while the end of a response is unread.
                Phase::Idle(since) => now - since > KEEP_ALIVE + LONGEST_STALL,
                Phase::Sending(since) => now - since > LONGEST_STALL,
                Phase::Answering => false,
            };
            for id in table.open.iter().filter(|(_, watched)| is_overdue(watched)).map(|(&id, _)| id).collect_vec() {
                table.close(id);
            }
            table.close_longest_idle(self.most);
        }
    }
}

impl Table {
    fn close(&mut self, id: u64) {
        self.unsent.remove(&id);
        let Some(watched) = self.open.remove(&id) else { return };
        // Both calls fail only if the client has gone already.
        if matches!(*locked(&watched.phase), Phase::Sending(_)) {
            // A reset also frees what the kernel has buffered.
            _ = watched.socket.set_linger(Some(Duration::ZERO));
        }
        _ = watched.socket.shutdown(Shutdown::Both);
    }

    fn close_longest_idle(&mut self, most: usize) {
        let excess = self.open.len().saturating_sub(most);
        if excess > 0 {
            let now = Instant::now();
            let idle = self.open.iter().filter_map(|(&id, watched)| match *locked(&watched.phase) {
                Phase::Idle(since) if now - since >= SHORTEST_IDLE => Some((since, id)),
                _ => None,
            });
            idle.k_smallest(excess).for_each(|(_, id)| self.close(id));
        }
    }

    fn longest_stalled(&self) -> Option<u64> {
        let stalled = self.unsent.keys().filter_map(|id| match *locked(&self.open.get(id)?.phase) {
            Phase::Sending(since) if since.elapsed() >= LONGEST_STALL_IN_NEED => Some((since, *id)),
            _ => None,
        });
        stalled.min().map(|(_, id)| id)
    }
}

/// A connection's own entry, which its requests find in their `conn_data`.
pub struct Connection {
    id: u64,
    watched: Arc<Watched>,
    all: Arc<Connections>,
}

impl Connection {
    pub fn enter(&self, phase: Phase) {
        *locked(&self.watched.phase) = phase;
    }

    /// Counts `bytes` as this connection's, unless all unsent responses would then pass `ceiling`
    /// even without those of stalled clients. One alone may be of any size.
    pub fn hold(&self, bytes: usize, ceiling: usize) -> bool {
        let mut table = locked(&self.all.table);
        table.unsent.remove(&self.id);
        while !table.unsent.is_empty() && table.unsent.values().sum::<usize>() + bytes > ceiling {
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
