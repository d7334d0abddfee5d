//! Notifications on their way to the webhook.

mod outbox;

pub use outbox::{Delivery, Notification, claim, count_undelivered, insert, record_attempts, trim};
