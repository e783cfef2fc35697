//! Taking from people what the config or the pairings no longer give them.

use std::sync::Arc;

use peacrab::agent::{Health, Hub, Report, Restarted, Service, Services};
use peacrab::base::Result;
use peacrab::config::Config;
use peacrab::extension::{self, Row};

use super::directory::HasDirectory;
use super::pairings::change_pairings;
use super::reused_names::note_people;

/// Ends another extension's work for those who are no longer served. If someone has just been
/// removed for good, it is given their name and the config that still had them.
pub struct OnRevoke(pub fn(&Arc<Hub>, Removed) -> Result<()>);

pub type Removed<'a> = Option<(&'a str, &'a Config)>;

impl Row for OnRevoke {}

pub fn end_unserved(hub: &Arc<Hub>, removed: Removed) -> Result<()> {
    let config = hub.config();
    let directory = config.directory();
    let is_gone =
        |name: &String| directory.person(name).is_err() && !directory.allowed.contains_key(name);
    for run in hub.queue.all_open().iter().rev() {
        if run.person.as_ref().is_some_and(is_gone) {
            hub.abort(run);
        }
    }
    // All are called before an error is returned, so that one failure does not leave the others' work running.
    let outcomes: Vec<_> = extension::rows()
        .map(|OnRevoke(end)| end(hub, removed))
        .collect();
    outcomes.into_iter().collect()
}

pub struct Revocations;

impl Service for Revocations {
    fn open(&self, hub: &Arc<Hub>, is_server: bool) {
        if is_server {
            apply_revocations(hub);
        }
    }

    fn reload(&self, hub: &Arc<Hub>) -> Result<Option<Restarted>> {
        apply_revocations(hub);
        Ok(None)
    }

    fn examine(&self, config: &Config, _: &Services, report: Report) {
        let directory = config.directory();
        if let Some(advice) = directory.advice_on_unnamed() {
            let has_owner = directory.first_id().is_some() || !directory.owners().is_empty();
            let health = if has_owner {
                Health::Ok
            } else {
                Health::Warning
            };
            report("people", (health, advice));
        }
    }
}

/// Takes from people what a config that has just been read no longer gives them.
fn apply_revocations(hub: &Arc<Hub>) {
    // Otherwise a higher role from pairing would come back when their entry is deleted.
    let lowered = change_pairings(hub, |config, pairings| {
        for (name, role) in &mut pairings.roles {
            *role = config
                .directory()
                .people
                .get(name)
                .map_or(*role, |person| person.role.min(*role));
        }
        Ok(())
    });
    if let Err(error) = lowered {
        log::warn!("a paired role could not be lowered: {error}");
    }
    let _ = end_unserved(hub, None);
    if let Err(error) = note_people(hub) {
        log::error!("a new person who has an earlier one's name is not served yet: {error}");
    }
}
