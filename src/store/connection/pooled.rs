//! A connection on loan from a pool.

use std::ops::{Deref, DerefMut};

use diesel_async::pooled_connection::{PoolableConnection, deadpool::Object};

use super::Connection;

/// A connection keeps the largest buffers it ever needed, so one that carried more than this is closed.
const HEAVIEST_KEPT: usize = 2 << 20;
const PRESENT: &str = "only its end takes the connection out";

pub struct Pooled(Option<Object<Connection>>);

impl Pooled {
    /// Gives it back after it carried `bytes` of content.
    pub fn release(self, bytes: usize) {
        if bytes > HEAVIEST_KEPT {
            drop(self.detach());
        }
    }

    /// Takes it out of its pool for good.
    pub fn detach(mut self) -> Connection {
        Object::take(self.0.take().expect(PRESENT))
    }
}

/// A request can be abandoned inside a transaction. Back in the pool, that would hold its locks
/// until the connection's next use, so it is closed instead.
impl Drop for Pooled {
    fn drop(&mut self) {
        drop(self.0.take_if(|connection| connection.is_broken()).map(Object::take));
    }
}

impl From<Object<Connection>> for Pooled {
    fn from(connection: Object<Connection>) -> Self {
        Self(Some(connection))
    }
}

impl Deref for Pooled {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.as_ref().expect(PRESENT)
    }
}

impl DerefMut for Pooled {
    fn deref_mut(&mut self) -> &mut Connection {
        self.0.as_mut().expect(PRESENT)
    }
}
