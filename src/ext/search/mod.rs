//! The tool `web_search`. It reaches only the providers in the config's `search`, with their keys.

mod engine;
mod limits;
mod providers;
mod settings;
mod tool;

use peacrab::agent::{Health, Report, Service, Services};
use peacrab::config::Config;
use peacrab::extension::Rows;

use self::settings::Engines;

pub const ROWS: Rows = &[
    &settings::SECTION,
    &tool::TOOL,
    &(&Diagnostics as &dyn Service),
];

struct Diagnostics;

impl Service for Diagnostics {
    fn examine(&self, config: &Config, _: &Services, report: Report) {
        for engine in &config.section::<Engines>().0 {
            let finding = match providers::ask(engine, "weather", 1, None) {
                Ok(links) if links.is_empty() => (
                    Health::Warning,
                    "it answers, but found nothing for \"weather\"".into(),
                ),
                Ok(_) => (Health::Ok, "it answers".into()),
                Err(problem) => (Health::Failed, problem),
            };
            report(&format!("search {}", engine.provider.defaults().0), finding);
        }
    }
}
