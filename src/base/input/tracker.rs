//! Tracks a deserializer's position in its input, so that an error can be given a JSON pointer.

use std::cell::{Cell, RefCell};

use serde::de;

use super::{
    error::ReadError,
    fault::{Fault, pointer_step},
};

#[derive(Default)]
pub(super) struct PathTracker {
    /// Whether all values arrive as text, as they do in a query string.
    pub is_textual: bool,
    /// The pointers of the fields to skip.
    pub skipped: Vec<String>,
    pointer: RefCell<String>,
    /// The length of the part of the pointer that leads to the innermost field. Only array indexes follow it.
    field_end: Cell<usize>,
    stored_error: Cell<Option<ReadError>>,
}

/// A saved position that the tracker can return to.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    end: usize,
    field_end: usize,
}

impl PathTracker {
    pub fn textual() -> Self {
        Self { is_textual: true, ..Self::default() }
    }

    pub fn mark(&self) -> Mark {
        Mark { end: self.pointer.borrow().len(), field_end: self.field_end.get() }
    }

    pub fn return_to(&self, mark: Mark) {
        self.pointer.borrow_mut().truncate(mark.end);
        self.field_end.set(mark.field_end);
    }

    pub fn enter_field(&self, name: &str) {
        self.pointer.borrow_mut().push_str(&pointer_step(name));
        self.field_end.set(self.mark().end);
    }

    pub fn enter_entry(&self, index: usize) {
        self.pointer.borrow_mut().push_str(&format!("/{index}"));
    }

    pub fn is_at_skipped_field(&self) -> bool {
        self.skipped.contains(&self.pointer.borrow())
    }

    /// Stores the error until [`Self::recover`] fetches it, because the parser propagates only errors of its own type.
    pub fn send<E: de::Error>(&self, error: ReadError) -> E {
        self.stored_error.set(Some(error));
        E::custom("")
    }

    /// Returns the error that was stored by [`Self::send`]. If there is none, the parser itself has failed.
    pub fn recover(&self) -> ReadError {
        self.stored_error.take().unwrap_or(ReadError::Malformed)
    }

    /// Ends a failed read. Returns the fault, and the pointer of the innermost field that contains it, if any does.
    pub fn finish(&self, error: &ReadError) -> (Fault, Option<String>) {
        let (mut pointer, field_end) = (self.pointer.take(), self.field_end.take());
        let field = (field_end > 0).then(|| pointer[..field_end].to_owned());
        if let ReadError::Missing(name) = error {
            pointer += &pointer_step(name);
        }
        (Fault::new(pointer, error.to_string()), field)
    }
}
