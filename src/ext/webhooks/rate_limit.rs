//! How often a webhook may be called. An hour's calls may come at once, and then return evenly.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use peacrab::base::{Code, Result, lock};

/// The calls that each webhook had left, and when.
static LEFT: Mutex<BTreeMap<String, (f64, Instant)>> = Mutex::new(BTreeMap::new());

/// A call that `accept` refuses costs nothing, so that its sender can try again.
pub fn spend<T>(name: &str, per_hour: u32, accept: impl FnOnce() -> Result<T>) -> Result<T> {
    let (mut all, most) = (lock(&LEFT), f64::from(per_hour));
    let (left, since) = all.entry(name.to_owned()).or_insert((most, Instant::now()));
    (*left, *since) = (
        most.min(*left + most * since.elapsed().as_secs_f64() / 3600.0),
        Instant::now(),
    );
    if *left < 1.0 {
        return Err(Code::Busy.error(format!("This webhook takes {per_hour} calls an hour. Try again later, or raise webhooks.{name}.perHour.")));
    }
    *left -= 1.0;
    drop(all);
    accept().inspect_err(|_| _ = lock(&LEFT).get_mut(name).map(|(left, _)| *left += 1.0))
}
