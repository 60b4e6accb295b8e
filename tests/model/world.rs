//! Buffers, streams and execs, beside the memory that a serial run would leave.
//!
//! Whoever holds a world makes each call and applies it to the model at once. So the model's
//! order is that of submission, while the work itself stays in flight.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use aqlgraph::{Buffer, Device, ErrorKind, Exec, Graph, Lanes, Result};

use crate::builder::Builder;
use crate::common::Rng;
use crate::recipe::{BUFFERS, LEN, Leaf, Memory, Recipe, Span, mix};

const MAX_EXECS: usize = 4;

pub struct World {
    pub builder: Builder,
    pub buffers: Vec<Buffer<u32>>,
    pub execs: Vec<(Recipe, Exec)>,
    pub model: Memory,
    /// How much a stream takes before submitting to it blocks.
    pub max_batch_size: usize,
}

/// Two are the host's, so that some copies go to a host thread.
fn allocate(device: &Device, number: usize) -> Result<Buffer<u32>> {
    if number < 2 { device.host_zeros(LEN) } else { device.zeros(LEN) }
}

pub fn random_lanes(rng: &mut Rng) -> Lanes {
    let forced = Lanes::AtMost(*rng.pick(&[0, 1, 2, 4]));
    *rng.pick(&[Lanes::Auto, Lanes::Auto, Lanes::Overlapped, forced, forced])
}

impl World {
    pub fn new(device: &Device, max_batch_size: usize, rng: &mut Rng) -> Result<Self> {
        let contents = |_| (0..LEN).map(|_| rng.next_u64() as u32).collect();
        let model: Memory = (0..BUFFERS).map(contents).collect();
        let buffers = (0..BUFFERS).map(|n| allocate(device, n)).collect::<Result<Vec<_>>>()?;
        buffers.iter().zip(&model).try_for_each(|(buffer, values)| buffer.write(values))?;
        let builder = Builder::new(device)?;
        Ok(Self { builder, buffers, execs: Vec::new(), model, max_batch_size })
    }

    pub fn check(&self) -> Result<()> {
        for (number, buffer) in self.buffers.iter().enumerate() {
            assert_eq!(buffer.to_vec()?, self.model[number], "buffer {number}");
        }
        Ok(())
    }

    pub fn submit_leaf(&mut self, rng: &mut Rng) -> Result<()> {
        let leaf = Leaf::random(rng, BUFFERS);
        self.builder.submit(rng.pick(&self.builder.streams), &leaf, &self.buffers)?;
        leaf.apply(&mut self.model);
        Ok(())
    }

    /// Makes room by dropping execs, whose launches may be in flight.
    pub fn instantiate(&mut self, rng: &mut Rng) -> Result<()> {
        let mut recipe = Recipe::random(rng);
        let graph = self.builder.build(&mut recipe, &self.buffers)?;
        for _ in 0..rng.range(1..3) {
            if self.execs.len() == MAX_EXECS {
                self.execs.swap_remove(rng.below(MAX_EXECS));
            }
            self.execs.push((recipe.clone(), graph.clone().instantiate_with(random_lanes(rng))?));
        }
        Ok(())
    }

    pub fn launch(&mut self, exec: usize, rng: &mut Rng) -> Result<()> {
        let (recipe, exec) = &self.execs[exec];
        // A long burst takes an automatic plan through its tuning.
        let (launches, waits) = (if rng.one_in(20) { 36 } else { rng.range(1..3) }, rng.one_in(5));
        for _ in 0..launches {
            let stream = rng.pick(&self.builder.streams);
            if waits { stream.run(exec) } else { stream.launch(exec).map(drop) }?;
            recipe.apply(&mut self.model);
        }
        Ok(())
    }

    pub fn access_from_host(&mut self, rng: &mut Rng) -> Result<()> {
        let (span, stream) = (Span::random(rng, BUFFERS), rng.pick(&self.builder.streams));
        let (buffer, expected) = (span.of(&self.buffers), span.within(&mut self.model));
        let (salt, mut seen) = (rng.next_u64() as u32, vec![0; buffer.len()]);
        match rng.below(6) {
            0 => assert_eq!(buffer.to_vec()?, expected),
            1 => {
                stream.download(&buffer, &mut seen)?;
                assert_eq!(seen, expected);
            }
            choice @ 2..5 => {
                mix(salt, &[1, 2], expected, 0);
                if choice == 2 {
                    buffer.write(expected)
                } else {
                    stream.upload(&buffer, expected)
                }?;
            }
            _ => {
                // Work that is submitted during a loan comes after it.
                let leaf = Leaf::random(rng, BUFFERS);
                let submitted = buffer.with_mut(|values| {
                    let submitted = self.builder.submit(stream, &leaf, &self.buffers);
                    std::thread::yield_now();
                    mix(salt, &[3], values, 0);
                    submitted
                })?;
                mix(salt, &[3], expected, 0);
                submitted?;
                leaf.apply(&mut self.model);
            }
        }
        Ok(())
    }

    /// Passes a message outside all buffers, so that only the event orders the two streams.
    pub fn hand_over(&mut self, rng: &mut Rng) -> Result<()> {
        let Builder { device, streams, events, .. } = &self.builder;
        let (from, to, event) = (rng.pick(streams), rng.pick(streams), rng.pick(events));
        let (sent, mut graph) = (Arc::new(AtomicBool::new(false)), Graph::new(device));
        let seen = Arc::clone(&sent);
        from.task("send", move || sent.store(true, SeqCst), ())?;
        if rng.one_in(2) {
            from.record_event(event)?;
        } else {
            graph.record_event(event)?;
            from.launch(&graph.instantiate()?)?;
        }
        if rng.one_in(2) {
            to.wait_event(event)?;
        } else {
            graph = Graph::new(device);
            graph.wait_event(event)?;
            to.launch(&graph.instantiate()?)?;
        }
        to.task("receive", move || assert!(seen.load(SeqCst), "it overtook the event"), ())
    }

    /// Holds a stream behind a flag while work piles up on it.
    pub fn hold_back(&mut self, rng: &mut Rng) -> Result<()> {
        let flag = self.builder.device.flag()?;
        rng.pick(&self.builder.streams).wait_flag(&flag, 1)?;
        (1..self.max_batch_size.min(6)).try_for_each(|_| self.submit_leaf(rng))?;
        flag.set(1)
    }

    /// Drops a handle that work in flight may be using.
    pub fn replace_a_handle(&mut self, rng: &mut Rng) -> Result<()> {
        let Builder { device, streams, .. } = &mut self.builder;
        if rng.one_in(4) {
            let number = rng.below(BUFFERS);
            let old = std::mem::replace(&mut self.buffers[number], allocate(device, number)?);
            self.execs.clear();
            return rng.pick(streams).copy(&self.buffers[number], &old);
        }
        let number = rng.below(streams.len());
        streams[number] = device.stream()?;
        Ok(())
    }

    /// A refused call inside a capture must leave no trace.
    pub fn spoil_a_capture(&mut self, rng: &mut Rng) {
        let refused = rng.pick(&self.builder.streams).capture(|stream| {
            stream.fill(&self.buffers[0], 0)?;
            stream.synchronize()
        });
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidCapture);
    }
}
