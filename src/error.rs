use std::fmt;
use std::sync::Arc;

use crate::node_id::NodeId;

/// The result of a call into the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, in words that name the node, argument or variable at fault.
///
/// ```
/// # use aqlgraph::{Device, ErrorKind};
/// let buffer = Device::cpu()?.zeros::<f32>(4)?;
/// let error = buffer.slice(2..9).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidArgument);
/// assert!(error.to_string().contains("2..9"));
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    node: Option<NodeId>,
    cause: Option<Cause>,
}

/// The class of an [`Error`].
///
/// ```
/// # use aqlgraph::{Config, Device, ErrorKind};
/// let refused = Device::cpu_with(Config::new().workers(0)).unwrap_err();
/// assert_eq!(refused.kind(), ErrorKind::InvalidSetting);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An environment variable or a [`Config`](crate::Config) value is malformed.
    InvalidSetting,
    /// An argument is out of range, or does not fit the others: an empty workgroup, a write to a
    /// read-only buffer, or chunks that do not match the grid.
    InvalidArgument,
    /// A handle belongs to another graph or device, or its node was removed.
    ForeignHandle,
    /// A range that a node writes overlaps another of its arguments.
    Aliasing,
    /// The edges form a cycle.
    Cycle,
    /// The input is past one of the [`limits`](crate::limits).
    LimitExceeded,
    /// An allocation failed.
    OutOfMemory,
    /// A node panicked or returned an error, in this work or in work ordered before it.
    NodeFailed,
    /// This work, or work ordered before it, was cancelled.
    Cancelled,
    /// A timed wait ended first. The work goes on.
    TimedOut,
    /// The work that is asked about has not finished.
    NotReady,
    /// The call would wait where waiting could never end.
    WouldDeadlock,
    /// A stream capture was misused.
    InvalidCapture,
    /// An update's graph differs in shape from the exec's.
    ShapeMismatch,
    /// The handle was inherited through `fork`.
    Forked,
    /// A device, a kernel, a variable, or code for this device, is not there. For code, the message
    /// lists what the module has, and how to rebuild it.
    NotFound,
    /// An offload bundle or code object is damaged, too large, or not of version 4 to 6.
    InvalidCode,
    /// This device cannot do that.
    Unsupported,
    /// The GPU reported an error. All unfinished work on the device has failed, and so will any more.
    DeviceLost,
    /// The operating system refused a thread or a file, or ROCr refused a call.
    System,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::at_node(kind, message.into(), None, None)
    }

    #[cold]
    pub(crate) fn at_node(
        kind: ErrorKind,
        message: String,
        node: Option<NodeId>,
        cause: Option<Cause>,
    ) -> Self {
        Self(Arc::new(Details { kind, message, node, cause }))
    }

    /// The same error, said of `subject`.
    #[cold]
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self::at_node(self.kind(), format!("{subject}: {self}"), self.node(), None)
    }

    /// A copy that holds nothing of the user's, so it may be dropped under a lock.
    pub(crate) fn plain(&self) -> Self {
        Self::at_node(self.kind(), self.to_string(), self.node(), None)
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The graph node that failed, or whose edges differ from an exec's.
    pub fn node(&self) -> Option<NodeId> {
        self.0.node
    }

    /// The error that a node's function returned, to downcast. The message includes its text.
    pub fn node_error(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.cause.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {}

/// Returns an error of the named kind, with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+)))
    };
}
pub(crate) use refuse;
