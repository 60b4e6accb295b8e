//! A task graph on rayon: a counter for each join, and one `scope` opened inside the pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::{Engine, Turn};
use crate::machine::{self, Threads};
use crate::work::{Body, Work};

pub fn pool(threads: Threads) -> Result<ThreadPool> {
    let mut builder = ThreadPoolBuilder::new().num_threads(threads.count);
    if threads.pinned {
        builder = builder.start_handler(machine::pin_thread);
    }
    Ok(builder.build()?)
}

#[derive(Default)]
struct Node {
    successors: Vec<u32>,
    predecessors: u32,
    arrived: AtomicU32,
}

impl Node {
    /// Counts one finished predecessor, and says whether it was the last.
    fn arrive(&self) -> bool {
        if self.predecessors <= 1 {
            return true;
        }
        // AcqRel pairs with the same addition by the other predecessors.
        let last = self.arrived.fetch_add(1, Ordering::AcqRel) + 1 == self.predecessors;
        if last {
            // Relaxed: the end of the scope orders this before the next launch.
            self.arrived.store(0, Ordering::Relaxed);
        }
        last
    }
}

pub struct Counters {
    pool: ThreadPool,
    work: Arc<Work>,
    nodes: Vec<Node>,
    roots: Vec<u32>,
}

impl Counters {
    pub fn new(threads: Threads, work: &Arc<Work>) -> Result<Self> {
        let mut nodes: Vec<_> = (0..work.dag.nodes).map(|_| Node::default()).collect();
        for edge in &work.dag.edges {
            nodes[edge.from as usize].successors.push(edge.to);
            nodes[edge.to as usize].predecessors += 1;
        }
        let roots = (0..work.dag.nodes).filter(|&node| nodes[node as usize].predecessors == 0);
        Ok(Self { pool: pool(threads)?, work: work.clone(), roots: roots.collect(), nodes })
    }

    /// Runs what has become ready among `candidates`: one node here, since spawning allocates, and
    /// the others as tasks.
    fn release<'s>(
        &'s self,
        scope: &Scope<'s>,
        mut candidates: &'s [u32],
        body: impl Fn(&Work, u32) + Copy + Send + 's,
    ) {
        loop {
            let mut ready = candidates.iter().filter(|&&node| self.nodes[node as usize].arrive());
            let Some(&next) = ready.next() else { return };
            for &node in ready {
                scope.spawn(move |scope| {
                    body(&self.work, node);
                    self.release(scope, &self.nodes[node as usize].successors, body);
                });
            }
            body(&self.work, next);
            candidates = &self.nodes[next as usize].successors;
        }
    }

    fn enter_with(&self, turn: Turn, body: impl Fn(&Work, u32) + Copy + Send + Sync) {
        let mut launch = || rayon::scope(|scope| self.release(scope, &self.roots, body));
        self.pool.install(|| turn(&mut launch));
    }
}

impl Engine for Counters {
    fn enter(&mut self, turn: Turn) {
        match self.work.body {
            Body::Trivial => self.enter_with(turn, Work::store),
            _ => self.enter_with(turn, Work::compute),
        }
    }
}
