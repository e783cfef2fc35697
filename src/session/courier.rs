//! The hub, as tools see it.

use std::sync::Arc;

use super::delivery::{self, Parcel};
use super::hub::Hub;
use crate::base::address::Target;
use crate::base::error::Result;
use crate::sys;
use crate::tool::Courier;

impl Courier for Arc<Hub> {
    fn is_serving(&self) -> bool {
        self.registry().serving
    }

    fn relay(&self, to: &Target, from: &str, text: &str) -> Result<()> {
        let parcel = Parcel::said(text, Vec::new()).signed(Some(from));
        delivery::deliver(self, &sys::random_hex(8), to, &parcel).map(drop)
    }

    #[cfg(feature = "subagents")]
    fn spawn(
        &self,
        back: &crate::confine::way_back::WayBack,
        task: &str,
        label: &str,
        model: Option<String>,
        parent: &crate::base::cancel::Cancel,
    ) -> Result<String> {
        super::children::start(self, back, task, label, model, parent)
    }
}
