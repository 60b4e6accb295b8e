//! Fails or cancels a launch in the midst of other work, and recovers.

use std::sync::mpsc::channel;

use aqlgraph::{ErrorKind, Graph, NodeId, Result};

use crate::common::Rng;
use crate::recipe::Recipe;
use crate::world::{World, random_lanes};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Panic,
    HostError,
    CancelledInALoop,
}

impl World {
    /// The launch is a random graph, the doomed node and another random graph, in a chain. So the
    /// first runs wholly, and neither the second nor any follower runs at all.
    pub fn fail_a_launch(&mut self, rng: &mut Rng) -> Result<()> {
        let (builder, device) = (&self.builder, &self.builder.device);
        let fate = *rng.pick(&[Fate::Panic, Fate::HostError, Fate::CancelledInALoop]);
        let (mut before, mut after) = (Recipe::random(rng), Recipe::random(rng));
        let (mut graph, (looping, has_looped)) = (Graph::new(device), channel());
        let first = graph.child(&builder.build(&mut before, &self.buffers)?)?;
        let doomed: NodeId = match fate {
            // Unlike `panic!`, this prints nothing.
            Fate::Panic => {
                graph.task("doomed", || std::panic::resume_unwind(Box::new(())), ())?.id()
            }
            Fate::HostError => graph.host("doomed", || Err("on purpose"), ())?.id(),
            Fate::CancelledInALoop => {
                let (mut body, mut looping) = (Graph::new(device), Some(looping));
                body.task("pass", move || looping.take().map_or(Ok(()), |to| to.send(())), ())?;
                graph.while_loop(&device.upload(&[1])?, &body)?
            }
        };
        let last = graph.child(&builder.build(&mut after, &self.buffers)?)?;
        graph.add_edge(first, doomed)?;
        graph.add_edge(doomed, last)?;

        let own = rng.below(builder.streams.len());
        let streams = [own, (own + 1) % builder.streams.len()].map(|n| &builder.streams[n]);
        let ticket = streams[0].launch(&graph.instantiate_with(random_lanes(rng))?)?;
        before.apply(&mut self.model);
        let cancel = || {
            has_looped.recv().unwrap();
            ticket.cancel()
        };
        // Followers go in before the cancellation only where they cannot block.
        let cancels_first = self.max_batch_size < 8 || rng.one_in(2);
        if fate == Fate::CancelledInALoop && cancels_first {
            cancel()?;
        }
        let (event, mut skipped) = (device.event()?, after.written());
        streams[0].record_event(&event)?;
        streams[1].wait_event(&event)?;
        for (recipe, exec) in self.execs.iter_mut().take(rng.below(3)) {
            rng.pick(&streams).launch(exec)?;
            skipped.extend(recipe.written());
        }
        if fate == Fate::CancelledInALoop && !cancels_first {
            cancel()?;
        }

        let expected = match fate {
            Fate::CancelledInALoop => (ErrorKind::Cancelled, None),
            _ => (ErrorKind::NodeFailed, Some(doomed)),
        };
        let expect_fault = |result: Result<()>| {
            assert_eq!(result.map_err(|error| (error.kind(), error.node())), Err(expected));
        };
        streams.iter().for_each(|stream| expect_fault(stream.synchronize()));
        // All of a failed launch's outputs may be marked, even those that were written.
        let may_be_marked = before.written();
        for (number, buffer) in self.buffers.iter().enumerate() {
            if skipped.contains(&number) {
                expect_fault(buffer.to_vec().map(drop));
            } else if !may_be_marked.contains(&number) {
                assert_eq!(buffer.to_vec()?, self.model[number], "untouched buffer {number}");
            }
            // Declares a write, which lifts the mark and shows what really ran.
            streams[0].task("touch", |_: &mut [u32]| {}, (buffer.whole(),))?;
        }
        builder.events.iter().try_for_each(|event| streams[1].record_event(event))?;
        self.check()
    }
}
