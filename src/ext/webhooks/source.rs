//! The run of a webhook's call.

use std::sync::Arc;

use peacrab::agent::{Ended, Hub, Run, Source, SourceKind, execute};
use peacrab::base::{Halt, Stop, Target};
use peacrab::queue::{Request, RunOptions};
use serde::{Deserialize, Serialize};

use crate::ext::delivery::{Delivery, results};

pub const KIND: SourceKind = SourceKind::new::<WebhookCall>("webhook");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookCall {
    pub name: String,
    pub to: Option<Target>,
    /// Otherwise its body is only passed on.
    pub asks_model: bool,
}

impl Source for WebhookCall {
    fn options(&self) -> RunOptions {
        RunOptions {
            account: Some(self.name.clone()),
            ..RunOptions::background("webhook", self.to.clone())
        }
    }

    fn answer(&self, run: &mut Run) -> Result<(), Halt> {
        if self.asks_model {
            return execute::answer(run, &run.request.text);
        }
        run.skip();
        Ok(())
    }

    fn deliver(&self, hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop> {
        let (name, result) = (&self.name, &ended.result);
        let quoting = |text| {
            Delivery::quoting(
                &format!("The user was sent this by the webhook {name}"),
                text,
            )
            .with_files(request.attachments.clone())
        };
        let body = request.quotes.first().map_or("", |quote| &quote.text);
        let delivery = if !self.asks_model {
            let text = format!("{}\n{body}", results::task_of(request));
            quoting(text.trim().to_owned())
        } else if result.error.is_some() {
            quoting(format!(
                "The webhook {name} was called:\n{body}{}",
                results::why_raw(result)
            ))
        } else {
            Delivery::of(ended)
        };
        results::deliver(hub, request, result, delivery).map(drop)
    }
}
