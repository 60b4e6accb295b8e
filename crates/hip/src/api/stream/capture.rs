//! Beginning and ending a capture, and asking about one.

use std::sync::Arc;

use crate::call::{call, guarded};
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::graph::Graph;
use crate::handle::Handle;
use crate::pointer::{In, Out};
use crate::stream::Stream;
use crate::stream::capture::{self, Capture, Mode};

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
    capture::begin(&stream, mode_of(mode)?, graph, after)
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

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Code {
    call(|context| {
        require(!graph.is_null())?;
        let ended = capture::end(&*Stream::of(context, stream)?)?;
        graph.offer(*ended.as_ref().unwrap_or(&Handle::NULL));
        ended.map(drop)
    })
}

/// Writes the stream's status, and calls `report` if it is capturing validly.
fn inspect(stream: Handle, status: Out<u32>, report: impl FnOnce(&mut Capture, &Stream)) -> Code {
    call(|context| {
        status.put(|| {
            let stream = Stream::of(context, stream)?;
            Ok(capture::inspect(&stream, |capture| report(capture, &stream))? as u32)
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
        if frontier.is_null() && count.is_null() {
            return;
        }
        let nodes = capture.reported_frontier(stream);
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
        capture::update_frontier(&stream, flags == SET_DEPENDENCIES, |graph| {
            require(flags <= SET_DEPENDENCIES && count <= graph.len())?;
            Ok(nodes.read_all(count)?.into_vec())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Code {
    guarded(|| mode.write(capture::exchange_mode(mode_of(mode.read()?)?) as u32))
}
