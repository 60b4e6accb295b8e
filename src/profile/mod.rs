//! When each node ran: records, their way from the device to a reader, and their file formats.

mod arrows;
mod chrome;
mod csv;
mod json;
mod log;
mod mailbox;
mod observer;
mod record;
mod trace_file;

pub use chrome::{TRACE_CLOSING, TRACE_OPENING, TRACE_VERSION};
pub use csv::{CsvRow, CsvWriter};
pub(crate) use mailbox::{Delivery, Mailbox};
pub(crate) use observer::{LaunchInfo, LaunchTrace, Observer, Observers, Sample, Traces};
pub use record::{Profile, Record, Share};
pub use trace_file::trace_path;

use std::sync::Arc;

use crate::config::Settings;
use crate::error::Result;

impl Observers {
    /// Attaches the trace file and the log, if the device's settings ask for them.
    pub(crate) fn attach_configured(&self, device: u64, settings: &Settings) -> Result<()> {
        if let Some(path) = &settings.trace {
            self.attach(Arc::new(trace_file::Tracer::start(path, device)?));
        }
        if let Some(log) = log::Log::at_level(settings.log_level) {
            self.attach(Arc::new(log));
        }
        Ok(())
    }
}
