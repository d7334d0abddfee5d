pub mod content_window;
pub mod jobs;
pub mod purges;
