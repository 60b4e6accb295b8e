//! Beginning and ending a capture, and asking about one.

use std::sync::Arc;

use crate::call::{call, guarded};
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::graph::Graph;
use crate::handle::{Handle, unique_id};
use crate::pointer::{In, Out};
use crate::stream::Stream;
use crate::stream::capture::{self, Capture, Mode, THREAD_MODE};

const NOT_CAPTURING: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;

const SET_DEPENDENCIES: u32 = 1;

fn mode_of(number: u32) -> Result<Mode> {
    let modes = [Mode::Global, Mode::ThreadLocal, Mode::Relaxed];
    Ok(*modes.get(number as usize).ok_or(Code::InvalidValue)?)
}

fn begin(
    context: &'static Context,
    stream: Handle,
    mode: u32,
    graph: Option<Arc<Graph>>,
    after: &[Handle],
) -> Result {
    let stream = Stream::of(context, stream)?;
    Code::StreamCaptureUnsupported.unless(!stream.is_null())?;
    let mode = mode_of(mode)?;
    capture::with_all(|captures| {
        Code::IllegalState.unless(capture::find(captures, &stream).is_none())?;
        let capture = captures.push_mut(Capture {
            id: unique_id(),
            owns_graph: graph.is_none(),
            graph: graph.unwrap_or_else(|| Graph::create(stream.context)),
            origin: stream.handle,
            mode,
            thread: capture::this_thread(),
            is_valid: true,
            members: Default::default(),
            dismissed: Vec::new(),
            orphans: Vec::new(),
        });
        capture.extend_frontier(&stream, after);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamBeginCapture(stream: Handle, mode: u32) -> Code {
    call(|context| begin(context, stream, mode, None, &[]))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamBeginCaptureToGraph(
    stream: Handle,
    graph: Handle,
    after: In<Handle>,
    edge_data: usize,
    count: usize,
    mode: u32,
) -> Code {
    call(|context| {
        Code::NotSupported.unless(edge_data == 0)?;
        require(after.is_null() == (count == 0))?;
        let (graph, after) = (Graph::of(graph)?, after.read_all(count)?);
        graph.check_nodes(&after)?;
        begin(context, stream, mode, Some(graph), &after)
    })
}

impl Capture {
    fn check_joined(&self) -> Result {
        let origin = &self.members[&self.origin].frontier;
        let joins = origin.iter().chain(&self.dismissed);
        let ends = self.members.values().flat_map(|member| &member.frontier).chain(&self.orphans);
        let is_forked = self.members.len() > 1 || !self.orphans.is_empty();
        Code::StreamCaptureUnjoined.unless(!is_forked || self.graph.all_lead_to(ends, joins))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Code {
    call(|context| {
        require(!graph.is_null())?;
        let stream = Stream::of(context, stream)?;
        let capture = capture::with_all(|captures| -> Result<Capture> {
            let capture = capture::find(captures, &stream).ok_or(Code::IllegalState)?;
            Code::StreamCaptureUnmatched.unless(capture.origin == stream.handle)?;
            let may_end = capture.mode == Mode::Relaxed || capture.thread == capture::this_thread();
            Code::StreamCaptureWrongThread.unless(may_end)?;
            let ended = captures.extract_if(.., |capture| capture.origin == stream.handle).next();
            Ok(ended.expect("it was found"))
        })?;
        let outcome = capture.check_valid().and_then(|()| capture.check_joined());
        graph.offer(if outcome.is_ok() { capture.graph.handle } else { Handle::NULL });
        outcome.inspect_err(|_| capture.discard())
    })
}

/// Writes the stream's status, and calls `report` if it is capturing validly.
fn inspect(stream: Handle, status: Out<u32>, report: impl FnOnce(&mut Capture, &Stream)) -> Code {
    call(|context| {
        status.put(|| {
            let stream = Stream::of(context, stream)?;
            capture::with_all(|captures| {
                let is_implicit =
                    stream.is_null() && captures.iter().any(Capture::has_blocking_member);
                Code::StreamCaptureImplicit.unless(!is_implicit)?;
                Ok(match capture::find(captures, &stream) {
                    None => NOT_CAPTURING,
                    Some(capture) if capture.is_valid => {
                        report(capture, &stream);
                        ACTIVE
                    }
                    Some(_) => INVALIDATED,
                })
            })
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamIsCapturing(stream: Handle, status: Out<u32>) -> Code {
    inspect(stream, status, |_, _| {})
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamGetCaptureInfo(stream: Handle, status: Out<u32>, id: Out<u64>) -> Code {
    inspect(stream, status, |capture, _| id.offer(capture.id))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamGetCaptureInfo_v2(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    frontier: Out<*const Handle>,
    count: Out<usize>,
) -> Code {
    inspect(stream, status, |capture, stream| {
        id.offer(capture.id);
        graph.offer(capture.graph.handle);
        let nodes = capture.frontier(stream);
        frontier.offer(if nodes.is_empty() { std::ptr::null() } else { nodes.as_ptr() });
        count.offer(nodes.len());
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamUpdateCaptureDependencies(
    stream: Handle,
    nodes: In<Handle>,
    count: usize,
    flags: u32,
) -> Code {
    call(|context| {
        let stream = Stream::of(context, stream)?;
        capture::with_all(|captures| {
            let capture = capture::find(captures, &stream).ok_or(Code::IllegalState)?;
            capture.check_valid()?;
            require(flags <= SET_DEPENDENCIES && count <= capture.graph.len())?;
            let nodes = nodes.read_all(count)?;
            capture.graph.check_nodes(&nodes)?;
            if flags == SET_DEPENDENCIES {
                let frontier = std::mem::take(capture.frontier(&stream));
                capture.dismissed.extend(frontier);
            }
            capture.extend_frontier(&stream, &nodes);
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Code {
    guarded(|| mode.write(THREAD_MODE.replace(mode_of(mode.read()?)?) as u32))
}
