//! Stream capture: calls on a stream build a graph instead of running.

use std::any::Any;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use super::Stream;
use super::frontier::{Frontier, Frontiers};
use crate::action::Action;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::graph::Graph;
use crate::node_id::NodeId;
use crate::sync::lock;
use crate::timeline::{CapturedRecord, Event, Latest, StreamId};

/// One capture, shared by the streams that take part in it.
pub(super) struct Capture {
    origin: StreamId,
    /// None once it has ended.
    session: Mutex<Option<Session>>,
}

struct Session {
    graph: Graph,
    frontiers: Frontiers<StreamId, NodeId>,
    invalid: Option<Error>,
}

/// An event's record under capture.
struct Fork {
    capture: Arc<Capture>,
    frontier: Frontier,
}

impl CapturedRecord for Fork {
    fn refuse(&self, call: &str) -> Error {
        self.capture.misuse(call, "the event was recorded under capture, where nothing runs")
    }
}

fn misuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidCapture, message)
}

impl Capture {
    /// Invalidates the capture, unless it is over or already invalid. Returns `error`.
    pub fn fail(&self, call: &str, error: Error) -> Error {
        if let Some(session) = &mut *lock(&self.session) {
            session.invalid.get_or_insert_with(|| {
                misuse(format!("the capture was invalidated by `{call}`: {error}"))
            });
        }
        error
    }

    pub fn misuse(&self, call: &str, why: &str) -> Error {
        self.fail(call, misuse(why)).about(format_args!("`{call}`"))
    }

    fn with_valid<R>(&self, body: impl FnOnce(&mut Session) -> Result<R>) -> Result<R> {
        match &mut *lock(&self.session) {
            Some(Session { invalid: Some(error), .. }) => Err(error.clone()),
            Some(session) => body(session),
            None => Err(misuse("the capture has ended")),
        }
    }

    pub fn add(&self, stream: StreamId, call: &str, action: Result<Action>) -> Result<()> {
        let added = action.map(Arc::new).and_then(|action| {
            // A clone goes in, so that a refused closure is not dropped under the lock.
            self.with_valid(|Session { graph, frontiers, .. }| {
                if !action.is_void() {
                    let node = graph.add_shared(Arc::clone(&action))?;
                    let frontier = frontiers.nodes(stream);
                    frontiers.set(stream, &[node]);
                    frontier.into_iter().try_for_each(|before| graph.add_edge(before, node))?;
                }
                Ok(())
            })
        });
        added.map_err(|error| self.fail(&format!("Stream::{call}"), error))
    }

    pub fn record(self: &Arc<Self>, stream: StreamId, event: Result<&Event>) -> Result<()> {
        let event = event.map_err(|error| self.fail("Stream::record_event", error))?;
        let frontier = self.with_valid(|session| Ok(session.frontiers.of(stream)))?;
        event.set_latest(Latest::Captured(Arc::new(Fork { capture: Arc::clone(self), frontier })));
        Ok(())
    }
}

impl Session {
    /// The graph, if the capture is valid and every stream's work leads to the origin's.
    fn finish(mut self, origin: StreamId) -> Result<Graph> {
        if let Some(error) = self.invalid {
            return Err(error);
        }
        let joins = self.frontiers.nodes(origin);
        if self.frontiers.is_forked()
            && let Some(node) =
                self.graph.unjoined(self.frontiers.ends().into_iter(), joins.iter().copied())
        {
            let name = self.graph.node(node)?.name();
            refuse!(
                InvalidCapture,
                "`Stream::end_capture`: the stream that ran `{name}` ({node}) was never joined back"
            );
        }
        self.graph.end_capture(joins);
        Ok(self.graph)
    }
}

impl Stream {
    /// Captures what `calls` submits to this stream, and to streams that it forks, as a graph.
    ///
    /// ```
    /// # use aqlgraph::Device;
    /// # let device = Device::cpu()?;
    /// let (stream, a, b) = (device.stream()?, device.zeros(2)?, device.zeros(2)?);
    /// let graph = stream.capture(|stream| {
    ///     stream.fill(&a, 5u32)?;
    ///     stream.copy(&b, &a)
    /// })?;
    /// assert_eq!((graph.len(), b.to_vec()?), (2, vec![0, 0])); // Nothing has run.
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    pub fn capture(&self, calls: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        /// Ends the capture however `calls` returns.
        struct Guard<'a>(&'a Stream);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.abandon_capture();
            }
        }
        self.begin_capture()?;
        let _guard = Guard(self);
        calls(self).and_then(|()| self.end_capture())
    }

    /// From now until [`Stream::end_capture`], work for this stream is added to a graph instead.
    ///
    /// Another stream forks from the capture by waiting for an event that was recorded under it,
    /// and is joined back the same way. A call that cannot be captured, or that fails, invalidates
    /// the capture: `end_capture` then names that call, and leaves every stream usable.
    pub fn begin_capture(&self) -> Result<()> {
        self.begin_capture_into(&Graph::new(&self.device), &[])
    }

    /// Like [`Stream::begin_capture`], but adds to `graph`, after the nodes `after`.
    ///
    /// `end_capture` returns the extended graph, in which the handles of `graph` work too. So
    /// `graph` itself is still whole if the capture fails.
    pub fn begin_capture_into(&self, graph: &Graph, after: &[NodeId]) -> Result<()> {
        if let Some(capture) = self.current_capture()? {
            return Err(capture.misuse("Stream::begin_capture", "the stream is already capturing"));
        }
        self.device.0.check_own(graph.device().0.id, "graph")?;
        after.iter().try_for_each(|&node| graph.node(node).map(drop))?;
        let mut frontiers = Frontiers::default();
        frontiers.set(self.slot.stream, after);
        let session = Session { graph: graph.clone(), frontiers, invalid: None };
        self.enter(Arc::new(Capture {
            origin: self.slot.stream,
            session: Mutex::new(Some(session)),
        }));
        Ok(())
    }

    /// Ends the capture that this stream began, on every stream that took part.
    pub fn end_capture(&self) -> Result<Graph> {
        let Some(capture) = self.current_capture()? else {
            refuse!(InvalidCapture, "`Stream::end_capture`: the stream is not capturing");
        };
        if capture.origin != self.slot.stream {
            return Err(capture
                .misuse("Stream::end_capture", "only the stream that began a capture can end it"));
        }
        let session = lock(&capture.session).take();
        session.ok_or_else(|| misuse("the capture has ended"))?.finish(capture.origin)
    }

    /// Whether work for this stream is being captured, validly or not.
    pub fn is_capturing(&self) -> bool {
        matches!(self.current_capture(), Ok(Some(_)))
    }

    /// The nodes that the next captured call would follow: after such a call, its own node.
    pub fn captured_nodes(&self) -> Result<Vec<NodeId>> {
        let Some(capture) = self.current_capture()? else {
            refuse!(InvalidCapture, "`Stream::captured_nodes`: the stream is not capturing");
        };
        capture.with_valid(|session| Ok(session.frontiers.nodes(self.slot.stream)))
    }

    fn enter(&self, capture: Arc<Capture>) {
        let mut current = lock(&self.capture);
        let _earlier = current.replace(capture);
        // Relaxed: it only says whether to take the lock, under which it changes.
        self.may_be_capturing.store(true, Ordering::Relaxed);
        drop(current);
    }

    #[inline]
    pub(super) fn current_capture(&self) -> Result<Option<Arc<Capture>>> {
        self.device.0.check_process()?;
        Ok(if self.may_be_capturing() { self.live_capture() } else { None })
    }

    #[inline]
    pub(super) fn may_be_capturing(&self) -> bool {
        // Relaxed: see `enter`.
        self.may_be_capturing.load(Ordering::Relaxed)
    }

    #[cold]
    fn live_capture(&self) -> Option<Arc<Capture>> {
        let mut current = lock(&self.capture);
        current.take_if(|capture| lock(&capture.session).is_none());
        // Relaxed: see `enter`.
        self.may_be_capturing.store(current.is_some(), Ordering::Relaxed);
        current.clone()
    }

    #[inline]
    pub(super) fn refuse_under_capture(&self, call: &str) -> Result<()> {
        match self.current_capture()? {
            None => Ok(()),
            Some(capture) => {
                Err(capture.misuse(&format!("Stream::{call}"), "it cannot be captured"))
            }
        }
    }

    /// Waits, under capture, for a record that was made under capture.
    pub(super) fn join_capture(&self, record: Arc<dyn CapturedRecord>) -> Result<()> {
        const CALL: &str = "Stream::wait_event";
        let fork: &Fork = (&*record as &dyn Any).downcast_ref().expect("only captures make these");
        let own = self.current_capture()?;
        if let Some(own) = own.as_ref().filter(|own| !Arc::ptr_eq(own, &fork.capture)) {
            let why = "the event was recorded under another capture";
            fork.capture.misuse(CALL, why);
            return Err(own.misuse(CALL, why));
        }
        let joined = fork.capture.with_valid(|session| {
            session.frontiers.join(self.slot.stream, fork.frontier);
            Ok(())
        });
        joined.map_err(|error| {
            error.about("`Stream::wait_event` on an event that was recorded under capture")
        })?;
        if own.is_none() {
            self.enter(Arc::clone(&fork.capture));
        }
        Ok(())
    }

    /// Leaves any capture. One that this stream began ends, and its graph is dropped.
    pub(super) fn abandon_capture(&self) {
        let Ok(Some(capture)) = self.current_capture() else { return };
        let mut session = lock(&capture.session);
        let ended = session.take_if(|_| capture.origin == self.slot.stream);
        if let Some(session) = &mut *session {
            session.frontiers.leave(self.slot.stream);
        }
        drop(session);
        drop(ended);
    }
}
