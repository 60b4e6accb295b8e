//! Profiling one launch.

use std::time::Duration;

use super::Stream;
use crate::error::Result;
use crate::exec::Exec;
use crate::profile::{Delivery, Mailbox, Profile};

impl Stream {
    /// Like [`Stream::run`], and returns that launch's records in the order that they began.
    pub fn profile(&self, exec: &Exec) -> Result<Profile> {
        let mailbox = Mailbox::new(self.device.0.id, Delivery::Lossy(usize::MAX));
        self.run_observed(exec, "profile", Some(&mailbox))?;
        let mut profile = mailbox.take(Duration::ZERO);
        profile.sort_by_start();
        Ok(profile)
    }
}
