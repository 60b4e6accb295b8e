//! HIP's error codes, and the engine's errors as those.

use std::ffi::CStr;

use aqlgraph::ErrorKind;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// `hipError_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(pub u32);

macro_rules! codes {
    ($($name:ident = $number:literal, $text:literal;)+) => {
        #[expect(non_upper_case_globals, dead_code, reason = "HIP's names, and all of them")]
        impl Code {
            $(pub const $name: Self = Self($number);)+
        }

        impl Code {
            pub const SUCCESS: Self = Self(0);

            /// Its name and its meaning.
            pub fn describe(self) -> (&'static CStr, &'static CStr) {
                let text = |text: &'static str| {
                    CStr::from_bytes_with_nul(text.as_bytes()).expect("it ends with one nul")
                };
                match self.0 {
                    0 => (c"hipSuccess", c"no error"),
                    $($number => (text(concat!("hipError", stringify!($name), "\0")), $text),)+
                    _ => Self::Unknown.describe(),
                }
            }
        }
    };
}

codes! {
    InvalidValue = 1, c"invalid argument";
    OutOfMemory = 2, c"out of memory";
    NotInitialized = 3, c"initialization error";
    Deinitialized = 4, c"the runtime has shut down";
    ProfilerDisabled = 5, c"the profiler is disabled";
    ProfilerNotInitialized = 6, c"the profiler is not initialized";
    ProfilerAlreadyStarted = 7, c"the profiler has already started";
    ProfilerAlreadyStopped = 8, c"the profiler has already stopped";
    InvalidConfiguration = 9, c"invalid configuration argument";
    InvalidPitchValue = 12, c"invalid pitch argument";
    InvalidSymbol = 13, c"invalid device symbol";
    InvalidDevicePointer = 17, c"invalid device pointer";
    InvalidMemcpyDirection = 21, c"invalid direction for a copy";
    InsufficientDriver = 35, c"the driver is too old";
    MissingConfiguration = 52, c"the launch has no configuration";
    PriorLaunchFailure = 53, c"an earlier launch failed";
    InvalidDeviceFunction = 98, c"invalid device function";
    NoDevice = 100, c"no device was found";
    InvalidDevice = 101, c"invalid device ordinal";
    InvalidImage = 200, c"the code object is malformed";
    InvalidContext = 201, c"invalid context";
    ContextAlreadyCurrent = 202, c"the context is already current";
    MapFailed = 205, c"mapping failed";
    UnmapFailed = 206, c"unmapping failed";
    ArrayIsMapped = 207, c"the array is mapped";
    AlreadyMapped = 208, c"the resource is already mapped";
    NoBinaryForGpu = 209, c"the program has no code for this device";
    AlreadyAcquired = 210, c"the resource is already acquired";
    NotMapped = 211, c"the resource is not mapped";
    NotMappedAsArray = 212, c"the resource is not mapped as an array";
    NotMappedAsPointer = 213, c"the resource is not mapped as a pointer";
    ECCNotCorrectable = 214, c"uncorrectable memory error";
    UnsupportedLimit = 215, c"the device has no such limit";
    ContextAlreadyInUse = 216, c"the context is already in use";
    PeerAccessUnsupported = 217, c"the devices cannot reach each other";
    InvalidKernelFile = 218, c"invalid kernel file";
    InvalidGraphicsContext = 219, c"invalid graphics context";
    InvalidSource = 300, c"invalid kernel source";
    FileNotFound = 301, c"file not found";
    SharedObjectSymbolNotFound = 302, c"a shared object lacks a symbol";
    SharedObjectInitFailed = 303, c"a shared object failed to initialize";
    OperatingSystem = 304, c"a call to the operating system failed";
    InvalidHandle = 400, c"invalid resource handle";
    IllegalState = 401, c"the call is not possible in this state";
    NotFound = 500, c"named symbol not found";
    NotReady = 600, c"device not ready";
    IllegalAddress = 700, c"a kernel used an illegal address";
    LaunchOutOfResources = 701, c"the launch needs too many resources";
    LaunchTimeOut = 702, c"the launch timed out";
    PeerAccessAlreadyEnabled = 704, c"peer access is already enabled";
    PeerAccessNotEnabled = 705, c"peer access is not enabled";
    SetOnActiveProcess = 708, c"the device is already in use";
    ContextIsDestroyed = 709, c"the stream, event or context was destroyed";
    Assert = 710, c"a kernel's assertion failed";
    HostMemoryAlreadyRegistered = 712, c"the memory is already registered";
    HostMemoryNotRegistered = 713, c"the memory is not registered";
    LaunchFailure = 719, c"the launch failed";
    CooperativeLaunchTooLarge = 720, c"the cooperative launch has too many blocks";
    NotSupported = 801, c"operation not supported";
    StreamCaptureUnsupported = 900, c"the call is not allowed during a capture";
    StreamCaptureInvalidated = 901, c"an earlier error invalidated the capture";
    StreamCaptureMerge = 902, c"the call would merge two captures";
    StreamCaptureUnmatched = 903, c"the capture began on another stream";
    StreamCaptureUnjoined = 904, c"a stream forked from the capture was never joined back";
    StreamCaptureIsolation = 905, c"the call would depend on work outside the capture";
    StreamCaptureImplicit = 906, c"the null stream would depend on a capturing stream";
    CapturedEvent = 907, c"the event was last recorded under capture";
    StreamCaptureWrongThread = 908, c"the capture began on another thread";
    GraphExecUpdateFailure = 910, c"the graph differs too much to update the exec";
    Unknown = 999, c"unknown error";
    RuntimeMemory = 1052, c"a memory call of the runtime failed";
    RuntimeOther = 1053, c"a call of the runtime failed";
}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    /// What the code alone does not tell.
    pub cause: Option<Box<str>>,
}

impl Code {
    #[cold]
    pub fn because(self, cause: impl ToString) -> Error {
        Error { code: self, cause: Some(cause.to_string().into()) }
    }

    /// This error, unless `holds`.
    #[inline]
    pub fn unless(self, holds: bool) -> Result {
        if holds { Ok(()) } else { Err(self.into()) }
    }
}

/// Refuses an argument unless `holds`.
#[inline]
pub fn require(holds: bool) -> Result {
    Code::InvalidValue.unless(holds)
}

impl Error {
    /// The same cause, under another code.
    pub fn as_code(&self, code: Code) -> Self {
        Self { code, cause: self.cause.clone() }
    }

    /// Under the code `new` if it has `old`, for the calls in which AMD's library does the same.
    pub fn recoded(self, old: Code, new: Code) -> Self {
        if self.code == old { Self { code: new, ..self } } else { self }
    }

    /// Prints the cause, for errors that programs seldom check and that no code can explain.
    pub fn announce(&self) {
        use std::io::Write;
        if let Some(cause) = &self.cause {
            // With standard error closed there is nobody to tell.
            drop(writeln!(std::io::stderr(), "aqlgraph: {cause}"));
        }
    }
}

impl From<Code> for Error {
    #[inline]
    fn from(code: Code) -> Self {
        Self { code, cause: None }
    }
}

impl From<aqlgraph::Error> for Error {
    #[cold]
    fn from(error: aqlgraph::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidSetting | ErrorKind::Forked => Code::NotInitialized,
            ErrorKind::OutOfMemory => Code::OutOfMemory,
            ErrorKind::NodeFailed | ErrorKind::DeviceLost
                if error.to_string().contains("assertion") =>
            {
                Code::Assert
            }
            ErrorKind::NodeFailed | ErrorKind::Cancelled | ErrorKind::DeviceLost => {
                Code::LaunchFailure
            }
            ErrorKind::NotReady => Code::NotReady,
            ErrorKind::WouldDeadlock => Code::IllegalState,
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::InvalidCode => Code::InvalidImage,
            ErrorKind::Unsupported => Code::NotSupported,
            ErrorKind::System => Code::OperatingSystem,
            _ => Code::InvalidValue,
        };
        // The engine knows kernels by their symbols, which it puts between backticks.
        code.because(error.to_string().split('`').map(demangled).collect::<Vec<_>>().join("`"))
    }
}

/// `name` as C++ spells it, if it is a mangled one.
pub fn demangled(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}
