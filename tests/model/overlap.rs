//! A random graph with one node that cannot end until all that do not follow it have.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use aqlgraph::{Event, Graph, NodeId, Result};

use crate::common::{Gate, Rng};
use crate::world::{World, random_lanes};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Task,
    Host,
    /// A conditional around a task and a host node.
    If,
    Record,
    Empty,
}

/// How many runs each node has had.
type Runs = Arc<[AtomicUsize]>;

impl World {
    /// Any order between that node and one that it has no path to hangs, or fails a check.
    pub fn hold_one_node(&mut self, rng: &mut Rng) -> Result<()> {
        let device = &self.builder.device;
        let (count, gate) = (rng.range(2..24), Gate::new());
        let (held, runs): (_, Runs) = (rng.below(count), (0..count).map(|_| 0.into()).collect());
        let (awaited, is_released) = (device.event()?, Arc::new(AtomicBool::new(false)));
        let (mut outside, outer_gate) = (Graph::new(device), gate.clone());
        let before_record = outside.host("outside", move || outer_gate.wait(), ())?;
        let record = outside.record_event(&awaited)?;
        outside.add_edge(before_record, record)?;
        device.stream()?.launch(&outside.instantiate()?)?;

        let (mut graph, mut ids) = (Graph::new(device), Vec::new());
        // For each node: a bit for each of its ancestors, its runs in a launch, and its event.
        let (mut ancestors, mut expected, mut events) = (Vec::<u32>::new(), Vec::new(), Vec::new());
        for node in 0..count {
            let before: Vec<usize> = (0..rng.below(3).min(node)).map(|_| rng.below(node)).collect();
            let own = before.iter().fold(0, |all, &other| all | ancestors[other] | 1 << other);
            let earlier = (0..node).filter(|other| own >> other & 1 == 1);
            let earlier: Vec<(usize, usize)> =
                earlier.map(|other| (other, expected[other])).collect();
            let (runs, released) = (Arc::clone(&runs), Arc::clone(&is_released));
            let run = move || {
                assert!(earlier.iter().all(|&(other, all)| runs[other].load(SeqCst) == all));
                assert!(own >> held & 1 == 0 || released.load(SeqCst), "it overtook the held node");
                runs[node].fetch_add(1, SeqCst);
            };
            let kind = *rng.pick(&[
                Kind::Task,
                Kind::Task,
                Kind::Host,
                Kind::If,
                Kind::Record,
                Kind::Empty,
            ]);
            let (event, mut body) = (device.event()?, Graph::new(device));
            let (id, all) = match kind {
                _ if node == held => {
                    (self.add_held(&mut graph, (&gate, &awaited, &is_released), rng)?, 0)
                }
                Kind::Task => (graph.task("task", run, ())?.id(), 1),
                Kind::Host => (graph.host("host", run, ())?.id(), 1),
                Kind::If => {
                    body.task("task", run.clone(), ())?;
                    body.host("host", run, ())?;
                    (graph.if_then(&device.upload(&[1])?, &body)?, 2)
                }
                Kind::Record => (graph.record_event(&event)?, 0),
                Kind::Empty => (graph.empty()?, 0),
            };
            before.iter().try_for_each(|&other| graph.add_edge(ids[other], id))?;
            ids.push(id);
            ancestors.push(own);
            expected.push(all);
            events.push((kind == Kind::Record && node != held).then_some(event));
        }

        let exec = graph.instantiate_with(random_lanes(rng))?;
        let ticket = rng.pick(&self.builder.streams).launch(&exec)?;
        let has_ended = |node: usize| {
            runs[node].load(SeqCst) == expected[node] && events[node].iter().all(Event::is_done)
        };
        let (free, later): (Vec<_>, Vec<_>) =
            (0..count).partition(|&n| ancestors[n] >> held & 1 == 0);
        crate::census::settles(|| {
            free.iter().find(|&&node| !has_ended(node)).map(|n| format!("{n} waits for {held}"))
        });
        assert!(!later.iter().filter_map(|&node| events[node].as_ref()).any(Event::is_done));
        is_released.store(true, SeqCst);
        gate.open();
        ticket.wait()?;
        assert!((0..count).all(has_ended));
        Ok(())
    }

    /// A host node, a wait or a loop, which ends once its one of the three is let go.
    fn add_held(
        &self,
        graph: &mut Graph,
        (gate, event, is_released): (&Gate, &Event, &Arc<AtomicBool>),
        rng: &mut Rng,
    ) -> Result<NodeId> {
        let (device, gate, is_released) = (&self.builder.device, gate.clone(), is_released.clone());
        match rng.below(3) {
            0 => graph.host("held", move || gate.wait(), ()).map(NodeId::from),
            1 => graph.wait_event(event),
            _ => {
                let (go_on, mut body) = (device.upload(&[1])?, Graph::new(device));
                let look = move |go_on: &mut [u32]| go_on[0] = u32::from(!is_released.load(SeqCst));
                body.task("look", look, (go_on.whole(),))?;
                graph.while_loop(&go_on, &body)
            }
        }
    }
}
