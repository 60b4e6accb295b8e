//! The error that a node returns is the user's, and so is its destructor.

use std::fmt;
use std::sync::Arc;

use aqlgraph::ErrorKind::Cancelled;

use crate::common::Gate;
use crate::rig::*;

#[derive(Debug)]
struct Carrying<T>(T);

impl<T> fmt::Display for Carrying<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("on purpose")
    }
}

impl<T: fmt::Debug> std::error::Error for Carrying<T> {}

#[test]
fn a_dropped_stream_lets_go_of_its_error() {
    both_ways(|rig| {
        let held = Arc::new(());
        let mut cargo = Some(Arc::clone(&held));
        rig.device.stream()?.task("doomed", move || Err(Carrying(cargo.take())), ())?;
        eventually(|| Arc::strong_count(&held) == 1);
        Ok(())
    });
}

#[test]
fn an_error_that_panics_when_it_is_dropped_does_not_stop_the_stream() {
    #[derive(Debug)]
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }

    both_ways(|rig| {
        let gate = Gate::new();
        let held = gate.clone();
        rig.stream.task("doomed", move || (held.wait(), Err(Carrying(Bomb))).1, ())?;
        gate.await_arrivals(1);
        // The launch has failed already, so nothing keeps the node's error.
        rig.stream.ticket()?.cancel()?;
        gate.open();
        refused(rig.stream.synchronize(), Cancelled, "cancelled");
        Ok(())
    });
}
