//! Taskflow and oneTBB, through the C interface of `cpp/peer.h`.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::{Engine, Turn};
use crate::machine::{self, Threads};
use crate::shape::Edge;
use crate::work::{Body, Work};

#[repr(C)]
struct GraphSpec {
    nodes: usize,
    edges: *const Edge,
    edge_count: usize,
    trivial: bool,
    work: *const c_void,
    launch: *const AtomicU64,
    results: *const AtomicU64,
}

impl GraphSpec {
    fn new(work: &Arc<Work>) -> Self {
        Self {
            nodes: work.dag.nodes as usize,
            edges: work.dag.edges.as_ptr(),
            edge_count: work.dag.edges.len(),
            trivial: work.body == Body::Trivial,
            work: Arc::as_ptr(work).cast(),
            launch: &work.launch,
            results: work.results.as_ptr(),
        }
    }
}

type Handle = *mut c_void;

unsafe extern "C" {
    safe fn taskflow_new(threads: Threads) -> Handle;
    fn taskflow_observe(peer: Handle);
    fn taskflow_add_graph(peer: Handle, spec: &GraphSpec);
    fn taskflow_add_loop(peer: Handle, count: *mut u32, passes: u32);
    fn onetbb_new(threads: Threads, lightweight: bool, spec: &GraphSpec) -> Handle;
    fn peer_enter(peer: Handle, turn: extern "C" fn(&mut Visit), context: &mut Visit);
    fn peer_launch(peer: Handle);
    fn peer_free(peer: Handle);
}

#[unsafe(no_mangle)]
extern "C" fn compare_run_body(work: &Work, node: u32) {
    work.compute(node);
}

#[unsafe(no_mangle)]
extern "C" fn compare_pin_thread(index: usize) {
    machine::pin_thread(index);
}

#[unsafe(no_mangle)]
extern "C" fn compare_unpin_thread() {
    machine::unpin_thread();
}

/// A C++ engine with its graph.
pub struct Peer {
    handle: Handle,
    /// What the graph's nodes point into.
    _data: Option<Arc<dyn Any>>,
}

/// An executor that has no graph yet.
pub struct Taskflow(Peer);

impl Taskflow {
    pub fn new(threads: Threads) -> Self {
        Self(Peer { handle: taskflow_new(threads), _data: None })
    }

    /// With Taskflow's own profiler attached.
    pub fn observed(self) -> Self {
        // SAFETY: the handle is Taskflow's, and nothing runs outside `enter`.
        unsafe { taskflow_observe(self.0.handle) };
        self
    }

    pub fn with_graph(self, work: &Arc<Work>) -> Peer {
        let Self(mut peer) = self;
        peer._data = Some(work.clone());
        // SAFETY: the handle is Taskflow's, and the peer keeps what the spec points to alive.
        unsafe { taskflow_add_graph(peer.handle, &GraphSpec::new(work)) };
        peer
    }

    /// A loop that counts from zero to `passes`.
    pub fn with_loop(self, passes: u32) -> (Peer, Arc<AtomicU32>) {
        let (Self(mut peer), count) = (self, Arc::new(AtomicU32::new(0)));
        peer._data = Some(count.clone());
        // SAFETY: the handle is Taskflow's, and the peer keeps the count alive. Its plain writes
        // happen inside `enter`, and the harness touches the count only outside.
        unsafe { taskflow_add_loop(peer.handle, count.as_ptr(), passes) };
        (peer, count)
    }
}

pub fn onetbb(threads: Threads, lightweight: bool, work: &Arc<Work>) -> Peer {
    // SAFETY: the peer keeps what the spec points to alive.
    let handle = unsafe { onetbb_new(threads, lightweight, &GraphSpec::new(work)) };
    Peer { handle, _data: Some(work.clone()) }
}

/// Opaque to C++, which only hands it back.
#[repr(C)]
struct Visit {
    peer: Handle,
    turn: *mut c_void,
}

impl Engine for Peer {
    fn enter(&mut self, mut turn: Turn) {
        extern "C" fn inside(visit: &mut Visit) {
            // SAFETY: this points to the `Turn` of `enter`, which waits until we return.
            let turn = unsafe { &mut *visit.turn.cast::<Turn>() };
            let peer = visit.peer;
            // SAFETY: the peer is live, and we are inside its `peer_enter`.
            turn(&mut || unsafe { peer_launch(peer) });
        }
        let mut visit = Visit { peer: self.handle, turn: (&raw mut turn).cast() };
        // SAFETY: the handle is live. `inside` may run on another thread, and a `Turn` is `Send`.
        unsafe { peer_enter(self.handle, inside, &mut visit) };
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // SAFETY: we own the handle, and nothing runs outside `enter`.
        unsafe { peer_free(self.handle) };
    }
}
