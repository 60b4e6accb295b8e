//! Read, compute and write over three buffers in rotation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use aqlgraph::{Buffer, Device, Graph, Grid, Kernel, Stream, Workgroup};
use rayon::prelude::*;

use crate::engines::ours::Replay;
use crate::engines::{Contender, Engine, OURS, RAYON, Turn};
use crate::race::{Job, Schedule, race};
use crate::table::{Table, figure};

const BLOCKS: usize = 60;
const BUFFERS: usize = 3;
const GROUP: usize = 512;
const ROUNDS: usize = 48;
const STREAMS: &str = "aqlgraph's streams";
const NOTES: &str = "\
Median ms for 60 blocks. Reading and writing each sleep for the time given, as I/O would, and go in
order. Computing uses every core. The graph has host and kernel nodes for all blocks. With streams,
each stage submits to its own, and the buffers are slices of one. The peer has a thread for each
stage, channels between them, and rayon. Above 1 we are ahead.";

/// The input and the output. Relaxed, with no partner: ordering the stages is the engine's job.
struct Files {
    latency: Duration,
    len: usize,
    read: AtomicU64,
    checksum: AtomicU64,
    expected: u64,
}

fn fill(number: u64, block: &mut [u64]) {
    (number << 32..).zip(block).for_each(|(value, element)| *element = value);
}

fn compute(part: &mut [u64]) {
    let round = |x: u64, _| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    part.iter_mut().for_each(|x| *x = (0..ROUNDS).fold(*x, round));
}

/// Depends on the order of the blocks.
fn add_to_checksum(checksum: u64, block: &[u64]) -> u64 {
    block.iter().fold(checksum.rotate_left(7), |sum, &x| sum.wrapping_add(x))
}

impl Files {
    fn new(latency: Duration, len: usize) -> Arc<Self> {
        let mut block = vec![0; len];
        let expected = (0..BLOCKS as u64).fold(0, |checksum, number| {
            fill(number, &mut block);
            compute(&mut block);
            add_to_checksum(checksum, &block)
        });
        Arc::new(Self { latency, len, read: 0.into(), checksum: 0.into(), expected })
    }

    fn read(&self, block: &mut [u64]) {
        thread::sleep(self.latency);
        fill(self.read.fetch_add(1, Relaxed), block);
    }

    fn write(&self, block: &[u64]) {
        thread::sleep(self.latency);
        self.checksum.store(add_to_checksum(self.checksum.load(Relaxed), block), Relaxed);
    }
}

impl Job<dyn Engine> for Files {
    fn next_launch(&self) {
        self.read.store(0, Relaxed);
        self.checksum.store(0, Relaxed);
    }

    fn check(&self, _: &mut (dyn Engine + 'static)) -> Result<()> {
        ensure!(self.checksum.load(Relaxed) == self.expected, "the checksum is wrong");
        Ok(())
    }
}

/// What both of our ways are built from.
struct Stages {
    files: Arc<Files>,
    ring: Buffer<u64>,
    compute: Kernel<(&'static mut [u64],)>,
    streams: [Stream; 3],
}

impl Stages {
    fn new(device: &Device, files: &Arc<Files>) -> Result<Self> {
        Ok(Self {
            files: Arc::clone(files),
            ring: device.zeros(BUFFERS * files.len)?,
            compute: device.kernel("compute", |_: &Workgroup, part: &mut [u64]| compute(part))?,
            streams: [device.stream()?, device.stream()?, device.stream()?],
        })
    }

    fn buffer(&self, block: usize) -> aqlgraph::Result<Buffer<u64>> {
        let start = block % BUFFERS * self.files.len;
        self.ring.slice(start..start + self.files.len)
    }

    fn reader(&self) -> impl FnMut(&mut [u64]) + Send + use<> {
        let files = Arc::clone(&self.files);
        move |block| files.read(block)
    }

    fn writer(&self) -> impl FnMut(&[u64]) + Send + use<> {
        let files = Arc::clone(&self.files);
        move |block| files.write(block)
    }

    fn graph(&self, device: &Device) -> Result<Graph> {
        let (mut graph, mut last) = (Graph::new(device), None);
        for block in 0..BLOCKS {
            let buffer = self.buffer(block)?;
            let read = graph.host("read", self.reader(), (buffer.whole(),))?;
            let grid = Grid::items(buffer.len(), GROUP);
            graph.kernel(&self.compute, grid, (buffer.chunks(GROUP),))?;
            let write = graph.host("write", self.writer(), (&buffer,))?;
            if let Some((last_read, last_write)) = last.replace((read, write)) {
                graph.add_edge(last_read, read)?;
                graph.add_edge(last_write, write)?;
            }
        }
        Ok(graph)
    }

    fn run_on_streams(&self) -> aqlgraph::Result<()> {
        let [reading, computing, writing] = &self.streams;
        for block in 0..BLOCKS {
            let buffer = self.buffer(block)?;
            reading.host("read", self.reader(), (buffer.whole(),))?;
            let grid = Grid::items(buffer.len(), GROUP);
            computing.kernel(&self.compute, grid, (buffer.chunks(GROUP),))?;
            writing.host("write", self.writer(), (&buffer,))?;
        }
        writing.synchronize()
    }
}

impl Engine for Stages {
    fn enter(&mut self, turn: Turn) {
        turn(&mut || self.run_on_streams().expect("no stage fails"));
    }
}

struct Threads {
    files: Arc<Files>,
    buffers: Vec<Vec<u64>>,
}

impl Threads {
    fn run(&mut self) {
        let (files, open) = (&*self.files, "the next stage outlives this one");
        let [(free, to_read), (filled, to_compute), (computed, to_write)] =
            [(); 3].map(|()| channel::<&mut [u64]>());
        self.buffers.iter_mut().for_each(|buffer| free.send(buffer).expect(open));
        thread::scope(|scope| {
            scope.spawn(move || {
                for block in to_read.into_iter().take(BLOCKS) {
                    files.read(block);
                    filled.send(block).expect(open);
                }
            });
            scope.spawn(move || {
                for block in to_write {
                    files.write(block);
                    // The reader may have finished.
                    _ = free.send(block);
                }
            });
            for block in to_compute {
                block.par_chunks_mut(GROUP).for_each(compute);
                computed.send(block).expect(open);
            }
            drop(computed);
        });
    }
}

impl Engine for Threads {
    fn enter(&mut self, turn: Turn) {
        turn(&mut || self.run());
    }
}

pub fn run(quick: bool) -> Result<()> {
    let headings = ["I/O, elements", "Graph", "Streams", "Threads", "x graph", "x streams"];
    let mut table = Table::new("A pipeline of three stages", NOTES, 18, &headings)?;
    let schedule = Schedule { warm_up: 2, heats: 0, fewest_samples: 2, ..Schedule::new(quick) };
    for (micros, len) in [(1000, 64 * GROUP), (200, 16 * GROUP)] {
        let (device, files) = (Device::cpu()?, Files::new(Duration::from_micros(micros), len));
        let stages = Stages::new(&device, &files)?;
        let threads = Threads { files: Arc::clone(&files), buffers: vec![vec![0; len]; BUFFERS] };
        let contenders: Vec<Contender<dyn Engine>> = vec![
            Contender::new(OURS, "", Box::new(Replay::new(&device, &stages.graph(&device)?)?)),
            Contender::new(STREAMS, "", Box::new(stages)),
            Contender::new(RAYON, "", Box::new(threads)),
        ];
        let times = race([OURS, STREAMS, RAYON], contenders, &*files, schedule)?;
        let [graph, streams, threads] = times.map(|timing| timing.median * 1e3);
        let figures = [graph, streams, threads, threads / graph, threads / streams].map(figure);
        table.row(&[&[format!("{micros} µs, {len}")][..], &figures].concat())?;
    }
    Ok(())
}
