//! Puts together what the config must know of the layers above it.

use std::path::Path;

use super::output::remark;
use crate::base::error::Result;
use crate::config::{Config, Parts};
use crate::front::channel::SERVICES;
use crate::model::wire;
use crate::tool;

pub fn parts() -> Parts {
    let channels = SERVICES.iter().map(|service| service.kind).collect();
    Parts {
        channels,
        checks: &[wire::check_config, tool::check_config],
    }
}

/// The home's config. If its file may have been misread, standard error says so.
pub fn config(home: &Path) -> Result<Config> {
    let config = Config::load(home, &parts())?;
    config.warning.as_deref().inspect(|warning| remark(warning));
    Ok(config)
}
