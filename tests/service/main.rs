//! All tests, in one binary to keep the build short. Most run the real server on a real Postgres.
#![allow(clippy::unwrap_used)]

mod support;

mod tokens;
