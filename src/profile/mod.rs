//! When each node ran.

mod observer;

pub(crate) use observer::{LaunchInfo, LaunchTrace, Observer, Observers, Sample, Traces};
