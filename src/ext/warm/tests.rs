//! When a warm-up is repeated.

use std::time::Instant;

use peacrab::config::Config;

use super::likeliest_conversation;
use super::limits::KEEP_WARM;
use super::state::Scheduler;

#[test]
fn a_server_that_unloads_is_kept_warm_until_a_warm_up_fails() {
    peacrab::cli::install(crate::EXTENSIONS);
    let home = tempfile::tempdir().unwrap();
    let source = r#"{"agents": {"main": {"model": "llamacpp/m"}}}"#;
    let config = Config::parse(source, home.path()).unwrap();
    let scheduler = Scheduler::default();
    scheduler.expect(likeliest_conversation(&config));
    let due = |wait, unloads| scheduler.take_due(Instant::now() + wait, |_| unloads, || true);

    scheduler.finish(
        &due(KEEP_WARM / 2, true).expect("one is due at start"),
        true,
    );
    assert!(due(KEEP_WARM / 2, true).is_none());
    assert!(due(KEEP_WARM, false).is_none());
    scheduler.finish(
        &due(KEEP_WARM, true).expect("it would be unloaded soon"),
        false,
    );
    assert!(due(KEEP_WARM * 9, true).is_none());
}
