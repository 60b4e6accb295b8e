//! What HIP's C ABI adds to a launch.

use std::ffi::c_void;
use std::process::Command;

use anyhow::{Result, ensure};
use aqlgraph::{Buffer, Device, Exec, Graph, Grid, Stream, Workgroup};
use libloading::Library;

use crate::engines::{Contender, Engine, OURS, Turn};
use crate::graph_bench::output_of;
use crate::race::{Job, Schedule, race};
use crate::table::{Table, figure, micros};

const HIP: &str = "HIP";
const NOTES: &str = "\
Median µs for `hipGraphLaunch` and `hipStreamSynchronize`, and for the Rust API's `launch` and
`wait`, on a chain of empty kernels of which the last counts launches.";

type Handle = *mut c_void;

enum Api {
    Rust(Stream, Box<Exec>, Buffer<u32>),
    Hip { chain: usize, launch: extern "C" fn(Handle) -> u32, count: extern "C" fn(Handle) -> u32 },
}

struct Chain {
    api: Api,
    launches: u32,
}

impl Engine for Chain {
    fn enter(&mut self, turn: Turn) {
        turn(&mut || {
            self.launches += 1;
            match &self.api {
                Api::Rust(stream, exec, _) => {
                    stream.launch(exec).and_then(|ticket| ticket.wait()).expect("no kernel fails")
                }
                Api::Hip { chain, launch, .. } => assert_eq!(launch(*chain as Handle), 0),
            }
        });
    }
}

struct Counting;

impl Job<Chain> for Counting {
    fn check(&self, Chain { api, launches }: &mut Chain) -> Result<()> {
        let counted = match api {
            Api::Rust(_, _, count) => count.to_vec()?[0],
            Api::Hip { chain, count, .. } => count(*chain as Handle),
        };
        ensure!(counted == *launches, "{counted} of {launches} launches ran");
        Ok(())
    }
}

fn in_rust(nodes: u32) -> Result<Api> {
    let device = Device::cpu()?;
    let (mut graph, launches) = (Graph::new(&device), device.zeros(1)?);
    let empty = device.kernel("empty", |_: &Workgroup| {})?;
    let count = device.kernel("count", |_: &Workgroup, launches: &mut [u32]| launches[0] += 1)?;
    let mut next = graph.kernel(&count, Grid::single(), (launches.whole(),))?.id();
    for _ in 1..nodes {
        let node = graph.kernel(&empty, Grid::single(), ())?.id();
        graph.add_edge(node, std::mem::replace(&mut next, node))?;
    }
    Ok(Api::Rust(device.stream()?, Box::new(graph.instantiate()?), launches))
}

fn in_hip(library: &Library, nodes: u32) -> Result<Api> {
    // SAFETY: these are the functions of `hip/chain.hip`, and the library is never closed.
    let (new, launch, count) = unsafe {
        let new: extern "C" fn(u32) -> Handle = *library.get("chain_new")?;
        (new, *library.get("chain_launch")?, *library.get("chain_launches")?)
    };
    let chain = new(nodes) as usize;
    ensure!(chain != 0, "HIP refused the graph");
    Ok(Api::Hip { chain, launch, count })
}

pub fn run(quick: bool) -> Result<()> {
    let path = output_of(&mut Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/prepare-hip")))?;
    // SAFETY: the script built it from `hip/chain.hip`.
    let library = Box::leak(Box::new(unsafe { Library::new(path.trim_end()) }?));
    let mut table = Table::new("HIP's C ABI", NOTES, 6, &["Nodes", HIP, "Rust", "HIP over Rust"])?;
    for nodes in [1, 100, 1000] {
        let contender = |name, api| Contender::new(name, "", Box::new(Chain { api, launches: 0 }));
        let contenders =
            vec![contender(HIP, in_hip(library, nodes)?), contender(OURS, in_rust(nodes)?)];
        let [hip, rust] = race([HIP, OURS], contenders, &Counting, Schedule::new(quick))?;
        let ratio = figure(hip.median / rust.median);
        table.row(&[nodes.to_string(), micros(hip.median), micros(rust.median), ratio])?;
    }
    Ok(())
}
