//! Which streams are capturing, and what HIP's capture modes forbid meanwhile.
//!
//! A HIP capture adds to a graph that the program can edit at the same time, so it goes through
//! that graph's handle rather than through the engine's own capture.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashMap;

use super::Stream;
use crate::error::{Code, Result};
use crate::graph::{self, Graph, Params};
use crate::handle::{Handle, unique_id};
use crate::sync::{Mutex, Rank};

static CAPTURES: Mutex<Vec<Capture>> = Mutex::new(Rank::Captures, Vec::new());
/// Relaxed: it only says whether to take the lock, under which it changes. A program that orders
/// a call after another thread's capture began has ordered this too.
static IS_ANY: AtomicBool = AtomicBool::new(false);

thread_local! {
    pub static THREAD_MODE: Cell<Mode> = const { Cell::new(Mode::Global) };
    static THREAD: Cell<u64> = const { Cell::new(0) };
}

/// `hipStreamCaptureMode`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Global,
    ThreadLocal,
    Relaxed,
}

pub struct Capture {
    pub id: u64,
    pub graph: Arc<Graph>,
    /// The graph was made for this capture, and goes if it fails.
    pub owns_graph: bool,
    pub origin: Handle,
    pub mode: Mode,
    pub thread: u64,
    pub is_valid: bool,
    pub members: HashMap<Handle, Member>,
    /// Nodes that the program took out of a frontier, so that they need not be joined.
    pub dismissed: Vec<Handle>,
    /// The frontiers of streams that were destroyed.
    pub orphans: Vec<Handle>,
}

pub struct Member {
    /// The nodes that its next one will follow.
    pub frontier: Vec<Handle>,
    pub is_blocking: bool,
}

/// An event's record under capture.
#[derive(Clone)]
pub struct Fork {
    capture: u64,
    frontier: Vec<Handle>,
}

pub fn this_thread() -> u64 {
    if THREAD.get() == 0 {
        THREAD.set(unique_id());
    }
    THREAD.get()
}

pub fn with_all<R>(body: impl FnOnce(&mut Vec<Capture>) -> R) -> R {
    let mut captures = CAPTURES.lock();
    let result = body(&mut captures);
    IS_ANY.store(!captures.is_empty(), Ordering::Relaxed);
    result
}

#[inline]
fn with_any<R: Default>(body: impl FnOnce(&mut Vec<Capture>) -> Result<R>) -> Result<R> {
    if IS_ANY.load(Ordering::Relaxed) { with_all(body) } else { Ok(R::default()) }
}

pub fn find<'a>(captures: &'a mut [Capture], stream: &Stream) -> Option<&'a mut Capture> {
    captures.iter_mut().find(|capture| capture.members.contains_key(&stream.handle))
}

/// Invalidates the captures that `is_hit`, and returns `code` if there are any.
fn spoil(captures: &mut [Capture], code: Code, is_hit: impl Fn(&Capture) -> bool) -> Result {
    let hit = captures.iter_mut().filter(|capture| is_hit(capture));
    code.unless(hit.map(|capture| capture.is_valid = false).count() == 0)
}

impl Capture {
    pub fn frontier(&mut self, stream: &Stream) -> &mut Vec<Handle> {
        let joins = || Member { frontier: Vec::new(), is_blocking: stream.is_blocking() };
        &mut self.members.entry(stream.handle).or_insert_with(joins).frontier
    }

    pub fn extend_frontier(&mut self, stream: &Stream, nodes: &[Handle]) {
        let frontier = self.frontier(stream);
        frontier.extend(nodes);
        let mut seen = hashbrown::HashSet::new();
        frontier.retain(|&node| seen.insert(node));
    }

    pub fn check_valid(&self) -> Result {
        Code::StreamCaptureInvalidated.unless(self.is_valid)
    }

    pub fn has_blocking_member(&self) -> bool {
        self.members.values().any(|member| member.is_blocking)
    }

    /// Whether this thread may not, meanwhile, make calls that a graph could not replay.
    fn binds_this_thread(&self) -> bool {
        let is_own = self.thread == this_thread() && self.mode != Mode::Relaxed;
        match THREAD_MODE.get() {
            Mode::Global => is_own || self.mode == Mode::Global,
            Mode::ThreadLocal => is_own,
            Mode::Relaxed => false,
        }
    }

    /// Adds a node to the stream's frontier through `add`, which gets the nodes that it follows.
    fn add(
        &mut self,
        stream: &Stream,
        add: impl FnOnce(&Arc<Graph>, &[Handle]) -> Result<Handle>,
    ) -> Result {
        self.check_valid()?;
        let graph = Arc::clone(&self.graph);
        let frontier = self.frontier(stream);
        frontier.retain(|&node| graph::is_node(node));
        let node = add(&graph, frontier)?;
        frontier.clear();
        frontier.push(node);
        Ok(())
    }

    pub fn discard(self) {
        if self.owns_graph {
            graph::destroy(self.graph.handle);
        }
    }
}

/// Refuses the null stream while a capture that it would depend on is going on.
fn check_implicit(captures: &mut [Capture], stream: &Stream) -> Result {
    spoil(captures, Code::StreamCaptureImplicit, |capture| {
        stream.is_null() && capture.has_blocking_member() && capture.binds_this_thread()
    })
}

/// Adds a node through `add` if `stream` is capturing, and says whether it is.
#[inline]
pub fn add(
    stream: &Stream,
    add: impl FnOnce(&Arc<Graph>, &[Handle]) -> Result<Handle>,
) -> Result<bool> {
    with_any(|captures| match find(captures, stream) {
        Some(capture) => capture.add(stream, add).map(|()| true),
        None => check_implicit(captures, stream).map(|()| false),
    })
}

/// Captures `params` if `stream` is capturing, and otherwise gives them back.
#[inline]
pub fn offer(stream: &Stream, params: Params) -> Result<Option<Params>> {
    let mut params = Some(params);
    add(stream, |graph, after| graph.add(after, params.take().expect("it is called once")))?;
    Ok(params)
}

/// Refuses work that cannot be captured.
#[inline]
pub fn refuse(stream: &Stream) -> Result {
    with_any(|captures| {
        find(captures, stream).map_or(Ok(()), |capture| capture.check_valid())?;
        check_implicit(captures, stream)?;
        spoil(captures, Code::StreamCaptureUnsupported, |c| c.members.contains_key(&stream.handle))
    })
}

/// Refuses a wait for `stream` that a capture would make meaningless.
#[inline]
pub fn check_wait(stream: &Stream) -> Result {
    with_any(|captures| {
        spoil(captures, Code::StreamCaptureUnsupported, |capture| {
            capture.members.contains_key(&stream.handle)
                || !stream.is_null() && capture.binds_this_thread()
        })?;
        check_implicit(captures, stream)
    })
}

/// Refuses a call that a graph would not replay, unless the modes allow it.
pub fn check_unsafe_call() -> Result {
    with_any(|captures| spoil(captures, Code::StreamCaptureUnsupported, Capture::binds_this_thread))
}

/// Refuses a wait for the whole device.
pub fn check_none() -> Result {
    with_any(|captures| spoil(captures, Code::StreamCaptureUnsupported, |_| true))
}

/// What an event that is recorded on `stream` stands for, if that is capturing.
pub fn fork(stream: &Stream) -> Result<Option<Fork>> {
    with_any(|captures| match find(captures, stream) {
        None => check_implicit(captures, stream).map(|()| None),
        Some(capture) => {
            capture.check_valid()?;
            Ok(Some(Fork { capture: capture.id, frontier: capture.frontier(stream).clone() }))
        }
    })
}

impl Fork {
    /// Makes `stream` follow this in its capture. Returns false if that is over.
    pub fn join(&self, stream: &Stream) -> Result<bool> {
        with_any(|captures| {
            let Some(at) = captures.iter().position(|c| c.id == self.capture) else {
                return Ok(false);
            };
            let is_this = |capture: &Capture| capture.id == self.capture;
            spoil(captures, Code::StreamCaptureImplicit, |c| is_this(c) && stream.is_null())?;
            if let Some(other) =
                find(captures, stream).map(|c| c.id).filter(|&id| id != self.capture)
            {
                spoil(captures, Code::StreamCaptureMerge, |c| is_this(c) || c.id == other)?;
            }
            captures[at].check_valid()?;
            captures[at].extend_frontier(stream, &self.frontier);
            Ok(true)
        })
    }

    /// Refuses to treat the event as recorded while its capture goes on.
    pub fn check_over(&self) -> Result {
        with_any(|captures| spoil(captures, Code::CapturedEvent, |c| c.id == self.capture))
    }
}

/// Takes a stream that is being destroyed out of its capture, which ends if it began there.
pub fn leave(stream: &Stream) {
    let ended = with_all(|captures| {
        let capture = find(captures, stream)?;
        let member = capture.members.remove(&stream.handle)?;
        capture.orphans.extend(member.frontier);
        captures.extract_if(.., |capture| capture.origin == stream.handle).next()
    });
    ended.into_iter().for_each(Capture::discard);
}

/// Whether a capture is adding to `graph`.
pub fn is_building(graph: Handle) -> bool {
    with_any(|captures| Ok(captures.iter().any(|c| c.graph.handle == graph))).unwrap_or(false)
}
