//! The rights of a webhook's run. This is part of the trusted base.

use peacrab::base::error::Result;
use peacrab::config::Config;
use peacrab::config::identity::{Identity, not_served};
use peacrab::sandbox::policy::Policy;
use peacrab::sandbox::principal::{Caller, Warrant};

use super::settings::Webhooks;

pub struct Listed;

impl Identity for Listed {
    fn policy(
        &self,
        config: &Config,
        _: &Caller,
        warrant: Option<&Warrant>,
    ) -> Option<Result<Policy>> {
        let Some(Warrant::Webhook(name)) = warrant else {
            return None;
        };
        let webhook = config
            .section::<Webhooks>()
            .get(name)
            .ok_or_else(|| not_served(&format!("The webhook {name}")));
        Some(webhook.map(|webhook| {
            config.policy_with(Caller::Allowed, |right| webhook.grant.contains(&right))
        }))
    }
}
