//! Scheduled jobs, kept in `jobs.json`. The scheduler in `front` fires them.

mod book;
pub mod cron;
mod firings;
mod job;
pub mod reading;
pub mod schedule;
mod terms;
pub mod timing;

pub use book::{Jobs, missing};
pub use job::{Book, CheckResult, Firing, Job, LastWords, Task};
pub use terms::Terms;
