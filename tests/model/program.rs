//! One random program: threads that take random steps in worlds on one device.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use aqlgraph::{Buffer, Device, ErrorKind, Exec, Graph, Result, Stream};

use crate::common::Rng;
use crate::recipe::{BUFFERS, Span};
use crate::world::World;

const STEPS_PER_THREAD: usize = 60;

/// A plain counter that all threads add to at once, with only the engine to keep them apart.
struct Tally {
    counter: Buffer<u64>,
    add_one: Exec,
    expected: AtomicU64,
}

fn add_one(counter: &mut [u64]) {
    let seen = counter[0];
    thread::yield_now();
    counter[0] = seen + 1;
}

impl Tally {
    fn new(device: &Device) -> Result<Self> {
        let (counter, mut graph) = (device.zeros(1)?, Graph::new(device));
        graph.task("add one", add_one, (counter.whole(),))?;
        Ok(Self { counter, add_one: graph.instantiate()?, expected: AtomicU64::new(0) })
    }

    fn add(&self, stream: &Stream, rng: &mut Rng) -> Result<()> {
        self.expected.fetch_add(1, SeqCst);
        match rng.below(4) {
            0 => stream.launch(&self.add_one).map(drop),
            1 => stream.run(&self.add_one),
            2 => stream.host("add one", add_one, (self.counter.whole(),)),
            _ => self.counter.with_mut(add_one),
        }
    }
}

/// Returns the number of steps taken. The calls follow from the seed, but their timing does not.
pub fn run(device: &Device, max_batch_size: usize, seed: u64) -> Result<usize> {
    let rng = &mut Rng::new(seed);
    let worlds = (0..rng.range(1..3)).map(|_| World::new(device, max_batch_size, rng));
    let worlds = worlds.map(|world| world.map(Mutex::new)).collect::<Result<Vec<_>>>()?;
    let (threads, tally) = (rng.range(worlds.len()..5), &Tally::new(device)?);
    thread::scope(|scope| {
        for world in worlds.iter().cycle().take(threads) {
            let (mut rng, stream) = (Rng::new(rng.next_u64()), device.stream().unwrap());
            scope.spawn(move || {
                for _ in 0..STEPS_PER_THREAD {
                    step(world.lock().unwrap(), &mut rng).unwrap();
                    if rng.one_in(4) {
                        tally.add(&stream, &mut rng).unwrap();
                    }
                }
            });
        }
    });
    assert_eq!(tally.counter.to_vec()?, [tally.expected.load(SeqCst)]);
    for world in worlds {
        let mut world = world.into_inner().unwrap();
        world.check()?;
        world.builder.streams.iter().try_for_each(Stream::synchronize)?;
        // Every handle is then dropped with work in flight.
        (0..world.execs.len()).try_for_each(|exec| world.launch(exec, rng))?;
    }
    Ok(threads * STEPS_PER_THREAD)
}

fn step(mut world: MutexGuard<'_, World>, rng: &mut Rng) -> Result<()> {
    if world.execs.is_empty() {
        return world.instantiate(rng);
    }
    let exec = rng.below(world.execs.len());
    match rng.below(40) {
        0..7 => return world.submit_leaf(rng),
        7..10 => return world.instantiate(rng),
        10..13 => return world.access_from_host(rng),
        13..15 => return world.hand_over(rng),
        15 => return world.hold_back(rng),
        16..18 => return world.replace_a_handle(rng),
        18 => return world.fail_a_launch(rng),
        19 => return world.ping_pong(exec, rng),
        20..22 => return wait(world, rng),
        22 => return read_while_others_submit(world, rng),
        23 => world.spoil_a_capture(rng),
        24..30 => world.update_nodes(exec, rng),
        30..32 => world.update_whole(exec, rng)?,
        32..34 => world.update_children(exec, rng)?,
        34 => return world.hold_one_node(rng),
        _ => {}
    }
    // Updates sometimes pile up before a launch takes them.
    if rng.one_in(4) { Ok(()) } else { world.launch(exec, rng) }
}

/// Lets go of the world first, so that other threads submit while this one helps or sleeps.
fn wait(world: MutexGuard<'_, World>, rng: &mut Rng) -> Result<()> {
    let ticket = match rng.pick(&world.builder.events).ticket()? {
        Some(ticket) if rng.one_in(3) => ticket,
        _ => rng.pick(&world.builder.streams).ticket()?,
    };
    drop(world);
    if rng.one_in(3) {
        let (sender, receiver) = std::sync::mpsc::channel();
        let seen = ticket.clone();
        ticket.on_complete(move |result| sender.send((seen.is_done(), result)).unwrap())?;
        let (was_done, result) = receiver.recv().unwrap();
        assert!(was_done, "the callback came early");
        return result;
    }
    match ticket.wait_timeout(Duration::from_micros(rng.below(100) as u64)) {
        Err(error) if error.kind() == ErrorKind::TimedOut => ticket.wait(),
        result => result,
    }
}

fn read_while_others_submit(mut world: MutexGuard<'_, World>, rng: &mut Rng) -> Result<()> {
    let span = Span::random(rng, BUFFERS);
    let expected = span.within(&mut world.model).to_vec();
    span.of(&world.buffers).with(|seen| {
        drop(world);
        thread::yield_now();
        assert_eq!(seen, expected);
    })
}
