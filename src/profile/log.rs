//! `AMD_LOG_LEVEL`: a line on standard error for each packet, as the device reaches it.

use std::io::{self, Write};

use super::{LaunchInfo, LaunchTrace, Observer, Sample};
use crate::aql::Packet;
use crate::clock;
use crate::command_buffer::Code;

/// HIP's "info" and "debug". Its lower levels are for errors, which calls here return instead.
const DISPATCH_LEVEL: usize = 3;
const PACKET_LEVEL: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Log {
    level: usize,
}

impl Log {
    pub fn at_level(level: usize) -> Option<Self> {
        (level >= DISPATCH_LEVEL).then_some(Self { level })
    }
}

impl Observer for Log {
    fn begin(&self, launch: &LaunchInfo) -> Box<dyn LaunchTrace> {
        Box::new(LaunchLog { level: self.level, correlation: launch.correlation })
    }
}

struct LaunchLog {
    level: usize,
    correlation: u64,
}

impl LaunchTrace for LaunchLog {
    fn record(&self, _: &[Sample]) {}

    fn finish(&self) {}

    fn is_prompt(&self) -> bool {
        true
    }

    fn packet(&self, packet: &Packet, kernel: Option<&Code>, queue: usize) {
        let (level, name) = match kernel {
            Some(kernel) => (DISPATCH_LEVEL, format!(" name={:?}", kernel.name)),
            None => (PACKET_LEVEL, String::new()),
        };
        if level <= self.level {
            let (time, id) = (clock::to_nanos(clock::ticks()), self.correlation);
            let line = format!(
                ":{level}:aqlgraph: {time} ns: correlation_id={id} queue={queue}{name} {packet}\n"
            );
            // One write, so that threads' lines stay whole. A log that is closed stops no work.
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }
}
