//! Scheduled jobs, kept in `jobs.json`. The scheduler in `front` fires them.

mod book;
pub mod cron;
mod job;
pub mod schedule;
pub mod timing;

pub use book::{Jobs, missing};
pub use job::{Firing, Job, Task};
