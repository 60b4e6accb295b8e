//! A device with a stream and two kernels, and checks that the tests share.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aqlgraph::{
    Buffer, Config, Device, ErrorKind, Exec, Flag, Graph, Grid, Kernel, Result, Stream, Workgroup,
};

use crate::common::within;

pub const ONE: Grid = Grid::single();
/// How long a test looks for something that must not happen. A slow machine cannot fail it.
pub const GLANCE: Duration = Duration::from_millis(20);

pub struct Rig {
    pub device: Device,
    pub stream: Stream,
    /// `out[..] = value`
    pub store: Kernel<(u32, &'static mut [u32])>,
    /// `out[..] = input[..] + value`
    pub add: Kernel<(u32, &'static [u32], &'static mut [u32])>,
}

/// Runs `test` with indirect packets, and again with every packet copied through a ring.
pub fn both_ways(test: impl Fn(&Rig) -> Result<()> + Send + Clone + 'static) {
    both_ways_with(Config::new().workers(2), test);
}

pub fn both_ways_with(config: Config, test: impl Fn(&Rig) -> Result<()> + Send + Clone + 'static) {
    for indirect in [true, false] {
        println!("indirect: {indirect}");
        once_with(config.clone().indirect(indirect), test.clone());
    }
}

pub fn once(test: impl FnOnce(&Rig) -> Result<()> + Send + 'static) {
    once_with(Config::new().workers(2), test);
}

pub fn once_with(config: Config, test: impl FnOnce(&Rig) -> Result<()> + Send + 'static) {
    within(120, || test(&Rig::new(config)?)).unwrap();
}

impl Rig {
    pub fn new(config: Config) -> Result<Self> {
        let device = Device::cpu_with(config)?;
        let add = |_: &Workgroup, value: u32, input: &[u32], out: &mut [u32]| {
            out.iter_mut().zip(input).for_each(|(out, input)| *out = input + value);
        };
        Ok(Self {
            stream: device.stream()?,
            store: device.kernel("store", |_: &Workgroup, n: u32, out: &mut [u32]| out.fill(n))?,
            add: device.kernel("add", add)?,
            device,
        })
    }

    pub fn graph(&self) -> Graph {
        Graph::new(&self.device)
    }

    /// Buffers of one zero each.
    pub fn cells<const N: usize>(&self) -> [Buffer<u32>; N] {
        std::array::from_fn(|_| self.device.zeros(1).unwrap())
    }

    /// A graph that adds one to `cell`.
    pub fn counting(&self, cell: &Buffer<u32>) -> Result<Graph> {
        let (mut graph, count) = (self.graph(), |_: &Workgroup, n: &mut [u32]| n[0] += 1);
        graph.kernel(&self.device.kernel("count", count)?, ONE, (cell.whole(),))?;
        Ok(graph)
    }

    pub fn empty_exec(&self) -> Result<Exec> {
        self.graph().instantiate()
    }

    pub fn run(&self, graph: &Graph) -> Result<()> {
        self.stream.run(&graph.instantiate()?)
    }

    /// Holds back the stream's later work until the flag is set to 1.
    pub fn hold(&self) -> Result<Flag> {
        let flag = self.device.flag()?;
        self.stream.wait_flag(&flag, 1).map(|()| flag)
    }

    pub fn packets(&self) -> u64 {
        self.device.stats().unwrap().packets_published
    }
}

#[track_caller]
pub fn value(cell: &Buffer<u32>) -> u32 {
    cell.to_vec().unwrap()[0]
}

/// Checks the kind of an error, and that its text has `words`.
#[track_caller]
pub fn refused(result: Result<impl Debug>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[track_caller]
pub fn stays_pending(stream: &Stream) {
    refused(stream.ticket().unwrap().wait_timeout(GLANCE), ErrorKind::TimedOut, "did not finish");
}

/// Waits for something that no call waits for.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Notes the order of things outside all buffers, so that the engine infers nothing from it.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<u32>>>);

impl Log {
    pub fn push(&self, entry: u32) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn entries(&self) -> Vec<u32> {
        self.0.lock().unwrap().clone()
    }

    pub fn writer(&self, entry: u32) -> impl Fn() + Send + 'static {
        let log = self.clone();
        move || log.push(entry)
    }

    /// Gives whatever should wait for it the time to overtake it.
    pub fn slow_writer(&self, entry: u32) -> impl Fn() + Send + 'static {
        let log = self.clone();
        move || {
            std::thread::sleep(GLANCE);
            log.push(entry);
        }
    }
}
