//! Stream capture. It adds to a graph that the program can edit at the same time, so it goes through
//! that graph's handle, and shares only the bookkeeping of frontiers with the engine's own capture.

mod modes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aqlgraph::raw::{Frontier, Frontiers};
use hashbrown::HashMap;

pub use self::modes::{Mode, check_none, check_unsafe_call, check_wait, exchange_mode, refuse};
use self::modes::{check_implicit, this_thread};
use super::Stream;
use crate::context::Context;
use crate::error::{Code, Result};
use crate::graph::{self, Graph, Params};
use crate::handle::{Handle, unique_id};
use crate::sync::{Mutex, Rank};

static CAPTURES: Mutex<Captures> = Mutex::new(
    Rank::Captures,
    Captures { by_id: BTreeMap::new(), members: BTreeMap::new(), graphs: BTreeSet::new() },
);
/// Relaxed: it only says whether to take the lock, under which it changes. A program that orders
/// a call after another thread's capture began has ordered this too.
static IS_ANY: AtomicBool = AtomicBool::new(false);

struct Captures {
    by_id: BTreeMap<u64, Capture>,
    /// The capture that each capturing stream takes part in.
    members: BTreeMap<Handle, u64>,
    /// Each capture's graph, and its id.
    graphs: BTreeSet<(Handle, u64)>,
}

pub struct Capture {
    pub id: u64,
    pub graph: Arc<Graph>,
    /// The graph was made for this capture, and goes if it fails.
    owns_graph: bool,
    origin: Handle,
    mode: Mode,
    thread: u64,
    is_valid: bool,
    frontiers: Frontiers<Handle, Handle>,
    /// The devices of its blocking streams, each with their number. Their null streams are barred.
    blocking: HashMap<usize, usize>,
    /// Nodes that the program took out of a frontier, so that they need not be joined.
    dismissed: Vec<Handle>,
    /// The frontiers whose addresses the program has been given.
    reported: HashMap<Handle, Vec<Handle>>,
}

/// An event's record under capture.
#[derive(Clone)]
pub struct Fork {
    capture: u64,
    frontier: Frontier,
}

/// `hipStreamCaptureStatus`.
pub enum Status {
    None,
    Active,
    Invalidated,
}

fn with_all<R>(body: impl FnOnce(&mut Captures) -> R) -> R {
    let mut captures = CAPTURES.lock();
    let result = body(&mut captures);
    IS_ANY.store(!captures.by_id.is_empty(), Ordering::Relaxed);
    result
}

#[inline]
fn with_any<R: Default>(body: impl FnOnce(&mut Captures) -> Result<R>) -> Result<R> {
    if IS_ANY.load(Ordering::Relaxed) { with_all(body) } else { Ok(R::default()) }
}

impl Captures {
    fn of(&mut self, stream: &Stream) -> Option<&mut Capture> {
        self.by_id.get_mut(self.members.get(&stream.handle)?)
    }

    /// Makes `stream` take part in a capture that is going on, if it does not yet.
    fn admit(&mut self, stream: &Stream, id: u64) -> &mut Capture {
        let capture = self.by_id.get_mut(&id).expect("the caller has found it");
        if self.members.insert(stream.handle, id).is_none() && stream.is_blocking() {
            *capture.blocking.entry(stream.context.ordinal).or_default() += 1;
        }
        capture
    }

    fn remove(&mut self, id: u64) -> Capture {
        let capture = self.by_id.remove(&id).expect("the caller has found it");
        self.graphs.remove(&(capture.graph.handle, id));
        capture.frontiers.streams().for_each(|stream| _ = self.members.remove(&stream));
        capture
    }
}

impl Capture {
    fn check_valid(&self) -> Result {
        Code::StreamCaptureInvalidated.unless(self.is_valid)
    }

    /// Invalidates it, and returns `code`.
    fn invalidate(&mut self, code: Code) -> Result {
        self.is_valid = false;
        Err(code.into())
    }

    /// Whether the null stream of this device would depend on it.
    fn blocks(&self, context: &Context) -> bool {
        self.blocking.get(&context.ordinal).is_some_and(|&streams| streams > 0)
    }

    /// The nodes that the stream's next one will follow.
    fn frontier(&mut self, stream: Handle) -> Vec<Handle> {
        let mut nodes = self.frontiers.nodes(stream);
        nodes.retain(|&node| graph::is_node(node));
        nodes
    }

    /// The same, in a list that stays where it is until a later call finds the frontier changed.
    pub fn reported_frontier(&mut self, stream: &Stream) -> &[Handle] {
        let nodes = self.frontier(stream.handle);
        let reported = self.reported.entry(stream.handle).or_default();
        if *reported != nodes {
            *reported = nodes;
        }
        reported
    }

    fn finish(&mut self) -> Result {
        self.check_valid()?;
        let last = self.frontier(self.origin);
        if self.frontiers.is_forked() {
            let (ends, joins) = (self.frontiers.ends(), last.iter().chain(&self.dismissed));
            Code::StreamCaptureUnjoined.unless(self.graph.all_lead_to(ends.iter(), joins))?;
        }
        self.graph.end_capture(&last);
        Ok(())
    }

    fn discard(self) {
        if self.owns_graph {
            graph::destroy(self.graph.handle);
        }
    }
}

/// Captures into a new graph, or into `graph` after the nodes `after`.
pub fn begin(stream: &Stream, mode: Mode, graph: Option<Arc<Graph>>, after: &[Handle]) -> Result {
    with_all(|captures| {
        Code::IllegalState.unless(captures.of(stream).is_none())?;
        let id = unique_id();
        let capture = Capture {
            id,
            owns_graph: graph.is_none(),
            graph: graph.unwrap_or_else(|| Graph::create(stream.context)),
            origin: stream.handle,
            mode,
            thread: this_thread(),
            is_valid: true,
            frontiers: Frontiers::default(),
            blocking: HashMap::new(),
            dismissed: Vec::new(),
            reported: HashMap::new(),
        };
        captures.graphs.insert((capture.graph.handle, id));
        captures.by_id.insert(id, capture);
        captures.admit(stream, id).frontiers.set(stream.handle, after);
        Ok(())
    })
}

/// The outer error leaves the capture going on, and the inner one has ended it.
pub fn end(stream: &Stream) -> Result<Result<Handle>> {
    let mut capture = with_all(|captures| -> Result<Capture> {
        let capture = captures.of(stream).ok_or(Code::IllegalState)?;
        Code::StreamCaptureUnmatched.unless(capture.origin == stream.handle)?;
        let may_end = capture.mode == Mode::Relaxed || capture.thread == this_thread();
        Code::StreamCaptureWrongThread.unless(may_end)?;
        let id = capture.id;
        Ok(captures.remove(id))
    })?;
    let graph = capture.finish().map(|()| capture.graph.handle);
    Ok(graph.inspect_err(|_| capture.discard()))
}

/// Calls `report` if the stream is capturing validly.
pub fn inspect(stream: &Stream, report: impl FnOnce(&mut Capture)) -> Result<Status> {
    with_all(|captures| {
        let is_implicit =
            stream.is_null() && captures.by_id.values().any(|it| it.blocks(stream.context));
        Code::StreamCaptureImplicit.unless(!is_implicit)?;
        Ok(match captures.of(stream) {
            None => Status::None,
            Some(capture) if capture.is_valid => {
                report(capture);
                Status::Active
            }
            Some(_) => Status::Invalidated,
        })
    })
}

/// Adds the nodes that `describe` gives to the stream's frontier, or makes them all of it.
pub fn update_frontier(
    stream: &Stream,
    replaces: bool,
    describe: impl FnOnce(&Graph) -> Result<Vec<Handle>>,
) -> Result {
    with_all(|captures| {
        let capture = captures.of(stream).ok_or(Code::IllegalState)?;
        capture.check_valid()?;
        let nodes = describe(&capture.graph)?;
        capture.graph.check_nodes(&nodes)?;
        if replaces {
            capture.dismissed.extend(capture.frontiers.nodes(stream.handle));
            capture.frontiers.set(stream.handle, &nodes);
        } else {
            capture.frontiers.extend(stream.handle, &nodes);
        }
        Ok(())
    })
}

/// Adds a node through `add` if `stream` is capturing, and says whether it is. `add` gets the
/// nodes that the new one follows.
#[inline]
pub fn add(
    stream: &Stream,
    add: impl FnOnce(&Arc<Graph>, &[Handle]) -> Result<Handle>,
) -> Result<bool> {
    with_any(|captures| {
        let Some(capture) = captures.of(stream) else {
            return check_implicit(captures, stream).map(|()| false);
        };
        capture.check_valid()?;
        let after = capture.frontier(stream.handle);
        capture.frontiers.set(stream.handle, &[add(&capture.graph, &after)?]);
        Ok(true)
    })
}

/// Captures `params` if `stream` is capturing, and otherwise gives them back.
#[inline]
pub fn offer(stream: &Stream, params: Params) -> Result<Option<Params>> {
    let mut params = Some(params);
    add(stream, |graph, after| graph.add(after, params.take().expect("it is called once")))?;
    Ok(params)
}

/// What an event that is recorded on `stream` stands for, if that is capturing.
pub fn fork(stream: &Stream) -> Result<Option<Fork>> {
    with_any(|captures| match captures.of(stream) {
        None => check_implicit(captures, stream).map(|()| None),
        Some(capture) => {
            capture.check_valid()?;
            Ok(Some(Fork { capture: capture.id, frontier: capture.frontiers.of(stream.handle) }))
        }
    })
}

impl Fork {
    /// Makes `stream` follow this in its capture. Returns false if that is over.
    pub fn join(&self, stream: &Stream) -> Result<bool> {
        with_any(|captures| {
            if !captures.by_id.contains_key(&self.capture) {
                return Ok(false);
            }
            let other = captures.of(stream).filter(|other| other.id != self.capture);
            let is_merge = other.map(|other| other.is_valid = false).is_some();
            let capture = captures.by_id.get_mut(&self.capture).expect("it was just found");
            if stream.is_null() {
                capture.invalidate(Code::StreamCaptureImplicit)?;
            } else if is_merge {
                capture.invalidate(Code::StreamCaptureMerge)?;
            }
            capture.check_valid()?;
            captures.admit(stream, self.capture).frontiers.join(stream.handle, self.frontier);
            Ok(true)
        })
    }

    /// Refuses to treat the event as recorded while its capture goes on.
    pub fn check_over(&self) -> Result {
        with_any(|captures| {
            captures
                .by_id
                .get_mut(&self.capture)
                .map_or(Ok(()), |it| it.invalidate(Code::CapturedEvent))
        })
    }
}

/// Takes a stream that is being destroyed out of its capture, which ends if it began there.
pub(super) fn leave(stream: &Stream) {
    let ended = with_all(|captures| {
        let id = captures.members.remove(&stream.handle)?;
        let capture = captures.by_id.get_mut(&id)?;
        capture.frontiers.leave(stream.handle);
        if stream.is_blocking() {
            *capture.blocking.get_mut(&stream.context.ordinal)? -= 1;
        }
        (capture.origin == stream.handle).then(|| captures.remove(id))
    });
    ended.into_iter().for_each(Capture::discard);
}

/// Whether a capture is adding to `graph`.
pub fn is_building(graph: Handle) -> bool {
    with_any(|captures| Ok(captures.graphs.range((graph, 0)..=(graph, u64::MAX)).next().is_some()))
        .unwrap_or(false)
}
