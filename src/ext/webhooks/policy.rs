//! The rights of a webhook's run. This is part of the trusted base.

use peacrab::base::Result;
use peacrab::config::{Config, Identity, not_served};
use peacrab::sandbox::{AuthSource, Policy, Principal, Right};

use super::settings::Webhooks;

/// The kind of a call's `AuthSource`, whose data is the webhook's name.
pub const AUTH_KIND: &str = "webhook";

pub struct WebhookPolicy;

impl Identity for WebhookPolicy {
    fn policy(
        &self,
        config: &Config,
        _: &Principal,
        auth_source: Option<&AuthSource>,
    ) -> Option<Result<Policy>> {
        let name: String = auth_source?.data(AUTH_KIND)?;
        let webhook = config
            .section::<Webhooks>()
            .get(&name)
            .ok_or_else(|| not_served(&format!("The webhook {name}")));
        Some(webhook.map(|webhook| {
            // A job that the webhook has made can end itself. No other run is issued that right.
            let has = |right| right == Right::EndSchedule || webhook.grant.contains(&right);
            config.policy_with(Principal::Allowed, has)
        }))
    }
}
