//! Settings: read once from the environment, overridden by builder methods, checked together.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::{Result, refuse};
use crate::limits::MAX_QUEUES;

const QUEUES_PER_WORKER: usize = 8;
/// A GPU's defaults, which are HIP's.
const GPU_QUEUES: usize = 4;
const GPU_QUEUE_SIZE: usize = 16_384;
const CAN_FLUSH: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
const ANY: usize = usize::MAX;
const TRACE: &str = "AQLGRAPH_TRACE";

/// One row of the table of settings.
#[derive(Debug)]
struct Variable {
    name: &'static str,
    meaning: &'static str,
    /// `None` where the engine chooses.
    default: Option<usize>,
    range: RangeInclusive<usize>,
    power_of_two: bool,
}

#[derive(Clone, Debug)]
enum Choice {
    Unset,
    Number(usize),
    Malformed(String),
}

macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $method:ident($type:ty) = $name:literal, $default:expr,
        $range:expr $(, $power_of_two:literal)?;)+) => {
        #[expect(non_camel_case_types)]
        #[derive(Clone, Copy)]
        enum Key { $($method),+ }

        const VARIABLES: &[Variable] = &[$(Variable {
            name: $name,
            meaning: concat!($($doc),+),
            default: $default,
            range: $range,
            power_of_two: false $(|| $power_of_two)?,
        }),+];

        impl Config {$(
            $(#[doc = $doc])+
            #[doc = concat!("\nOverrides `", $name, "`.")]
            #[must_use]
            pub fn $method(mut self, value: $type) -> Self {
                self.choices[Key::$method as usize] = Choice::Number(value.into());
                self
            }
        )+}
    };
}

settings! {
    /// Spreads branches over this many queues, whatever they cost. 0: one for each branch.
    graph_queues(usize) = "DEBUG_HIP_FORCE_GRAPH_QUEUES", None, 0..=ANY;
    /// Uses one queue, and clears the barrier bit on packets that may overlap those before them.
    async_queue(bool) = "DEBUG_HIP_FORCE_ASYNC_QUEUE", Some(0), 0..=1;
    /// When off, builds every packet again at each launch.
    packet_capture(bool) = "DEBUG_CLR_GRAPH_PACKET_CAPTURE", Some(1), 0..=1;
    /// With more callbacks outstanding on a stream, synchronising waits for them too. 0: never.
    block_sync(usize) = "DEBUG_HIP_BLOCK_SYNC", Some(50), 0..=ANY;
    /// The most unretired launches, and the most pending callbacks, that a stream holds.
    max_batch_size(usize) = "DEBUG_CLR_MAX_BATCH_SIZE", Some(1000), 1..=ANY;
    /// Finished launches are retired at least once in this many submissions or synchronisations.
    drain_interval(usize) = "AQLGRAPH_DRAIN_INTERVAL", Some(50), 1..=ANY;
    /// The signal pool's first size, clamped to its cap.
    signal_pool_size(usize) = "ROC_SIGNAL_POOL_SIZE", Some(64), 1..=ANY;
    /// The signal pool's cap.
    max_signals(usize) = "AQLGRAPH_MAX_SIGNALS", Some(4094), 4..=1 << 20;
    /// Packets in a queue's ring. Unset on a GPU: 16384.
    queue_size(usize) = "ROC_AQL_QUEUE_SIZE", Some(2048), 64..=1 << 20, true;
    /// Queues in the pool. Unset: eight for each worker, or four on a GPU.
    queues(usize) = "GPU_MAX_HW_QUEUES", None, 1..=MAX_QUEUES;
    /// Threads that may run packets at once. Unset: the cores that this process may use.
    workers(usize) = "AQLGRAPH_WORKERS", None, 1..=1024;
    /// Makes nodes on the host's threads treat subnormal numbers as 0, which are otherwise slow.
    flush_denormals(bool) = "AQLGRAPH_FLUSH_DENORMALS", Some(0), 0..=CAN_FLUSH as usize;
    /// When off, copies every packet through the ring, as a GPU needs.
    indirect(bool) = "AQLGRAPH_INDIRECT", Some(1), 0..=1;
    /// Puts arguments in a GPU's own memory, where it can. Unset: graphs', and all on gfx940 to gfx950.
    device_kernargs(bool) = "HIP_FORCE_DEV_KERNARG", None, 0..=1;
    /// Permits an HDP flush, rather than a read-back, after arguments are written to a GPU's memory.
    hdp_flush(bool) = "DEBUG_CLR_KERNARG_HDP_FLUSH_WA", Some(0), 0..=1;
    /// When off, every kernel on a GPU has fences of system scope.
    agent_fences(bool) = "AMD_OPT_FLUSH", Some(1), 0..=1;
    /// Bytes in a GPU's device heap, rounded up to 2 MiB.
    heap_size(usize) = "HIP_INITIAL_DM_SIZE", Some(8 << 20), 0..=ANY;
    /// From 3 up, logs each dispatch to standard error; from 4 up, each packet.
    log_level(usize) = "AMD_LOG_LEVEL", Some(0), 0..=ANY;
    /// Writes each instantiated graph as DOT, with its queues and waits, to the working directory.
    dot_print(bool) = "DEBUG_HIP_GRAPH_DOT_PRINT", Some(0), 0..=1;
}

/// A device's settings. The environment supplies the defaults, and each method overrides one.
///
/// Values are checked when the device is made.
///
/// ```
/// # use aqlgraph::{Config, Device};
/// let device = Device::cpu_with(Config::new().workers(1).queue_size(64))?;
/// assert_eq!(device.workers(), 1);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    choices: [Choice; VARIABLES.len()],
    trace: Option<PathBuf>,
    worker_hook: Option<WorkerHook>,
}

/// See [`Config::on_worker_start`].
#[derive(Clone)]
pub(crate) struct WorkerHook(Arc<AssertUnwindSafe<Box<Hook>>>);

type Hook = dyn Fn(usize) + Send + Sync;

impl WorkerHook {
    pub fn call(&self, worker: usize) {
        (self.0.0)(worker);
    }
}

impl fmt::Debug for WorkerHook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WorkerHook")
    }
}

/// A checked [`Config`].
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub graph_queues: Option<usize>,
    pub async_queue: bool,
    pub packet_capture: bool,
    pub block_sync: usize,
    pub max_batch_size: usize,
    pub drain_interval: usize,
    pub signal_pool_size: usize,
    pub max_signals: usize,
    pub queue_size: usize,
    pub queues: usize,
    pub workers: usize,
    /// Whether waiting threads may run their own work beyond that number.
    pub may_overflow: bool,
    pub flush_denormals: bool,
    pub worker_hook: Option<WorkerHook>,
    pub indirect: bool,
    pub device_kernargs: Option<bool>,
    pub hdp_flush: bool,
    pub agent_fences: bool,
    pub heap_size: usize,
    pub log_level: usize,
    pub dot_print: bool,
    pub trace: Option<PathBuf>,
}

impl Config {
    /// Reads the environment.
    pub fn new() -> Self {
        let choices = std::array::from_fn(|key| VARIABLES[key].read());
        Self { choices, trace: None, worker_hook: None }
            .trace(std::env::var_os(TRACE).unwrap_or_default())
    }

    /// Writes every record to this Chrome trace file, where `%p` stands for the process id. The
    /// devices of a process share it. An empty path turns tracing off.
    ///
    /// Overrides `AQLGRAPH_TRACE`.
    #[must_use]
    pub fn trace(mut self, path: impl Into<PathBuf>) -> Self {
        self.trace = Some(path.into()).filter(|path| !path.as_os_str().is_empty());
        self
    }

    /// Calls `hook` on each of the CPU device's workers as it starts, with its number from 0: to set
    /// its priority or its cores. Making the device waits for these calls, and fails if one panics.
    #[must_use]
    pub fn on_worker_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.worker_hook = Some(WorkerHook(Arc::new(AssertUnwindSafe(Box::new(hook)))));
        self
    }

    fn chosen(&self, key: Key) -> Result<Option<usize>> {
        VARIABLES[key as usize].check(&self.choices[key as usize])
    }

    /// Like [`Config::check`], with a GPU's defaults.
    pub(crate) fn check_for_gpu(mut self) -> Result<Settings> {
        for (key, default) in [(Key::queues, GPU_QUEUES), (Key::queue_size, GPU_QUEUE_SIZE)] {
            if let choice @ Choice::Unset = &mut self.choices[key as usize] {
                *choice = Choice::Number(default);
            }
        }
        self.check()
    }

    pub(crate) fn check(&self) -> Result<Settings> {
        let number = |key| self.chosen(key).map(|value| value.expect("it has a default"));
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let workers = self.chosen(Key::workers)?.unwrap_or_else(cores);
        let max_signals = number(Key::max_signals)?;
        Ok(Settings {
            graph_queues: self.chosen(Key::graph_queues)?,
            async_queue: number(Key::async_queue)? == 1,
            packet_capture: number(Key::packet_capture)? == 1,
            block_sync: number(Key::block_sync)?,
            max_batch_size: number(Key::max_batch_size)?,
            drain_interval: number(Key::drain_interval)?,
            signal_pool_size: number(Key::signal_pool_size)?.min(max_signals),
            max_signals,
            queue_size: number(Key::queue_size)?,
            queues: self
                .chosen(Key::queues)?
                .unwrap_or(MAX_QUEUES.min(workers * QUEUES_PER_WORKER)),
            workers,
            may_overflow: self.chosen(Key::workers)?.is_none(),
            flush_denormals: number(Key::flush_denormals)? == 1,
            worker_hook: self.worker_hook.clone(),
            indirect: number(Key::indirect)? == 1,
            device_kernargs: self.chosen(Key::device_kernargs)?.map(|value| value == 1),
            hdp_flush: number(Key::hdp_flush)? == 1,
            agent_fences: number(Key::agent_fences)? == 1,
            heap_size: number(Key::heap_size)?,
            log_level: number(Key::log_level)?,
            dot_print: number(Key::dot_print)? == 1,
            trace: self.trace.clone(),
        })
    }
}

/// A row of `aqlgraph env`. A value of `None` is unset.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Setting {
    pub name: &'static str,
    pub value: Option<String>,
    pub default: Option<usize>,
    pub meaning: &'static str,
}

/// Every setting as the environment has it, and whether a device would accept them.
pub fn settings() -> (Vec<Setting>, Result<()>) {
    let config = Config::new();
    let checked = config.check();
    let numbers =
        VARIABLES.iter().zip(&config.choices).enumerate().map(|(key, (variable, choice))| {
            let value = match (choice, &checked) {
                (Choice::Number(number), _) => Some(number.to_string()),
                (Choice::Malformed(text), _) => Some(text.clone()),
                (_, Ok(found)) if key == Key::workers as usize => Some(found.workers.to_string()),
                (_, Ok(found)) if key == Key::queues as usize => Some(found.queues.to_string()),
                _ => variable.default.map(|number| number.to_string()),
            };
            Setting {
                name: variable.name,
                value,
                default: variable.default,
                meaning: variable.meaning.trim(),
            }
        });
    let trace = Setting {
        name: TRACE,
        value: config.trace.as_ref().map(|path| path.display().to_string()),
        default: None,
        meaning: "Writes every record to this Chrome trace file. %p stands for the process id.",
    };
    (numbers.chain([trace]).collect(), checked.map(drop))
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Variable {
    fn read(&self) -> Choice {
        let text = std::env::var_os(self.name).unwrap_or_default();
        match text.to_string_lossy().trim() {
            "" => Choice::Unset,
            // As AMD's runtime takes them.
            text if self.range == (0..=1)
                && let Ok(is_on) = text.to_lowercase().parse::<bool>() =>
            {
                Choice::Number(is_on.into())
            }
            text => text.parse().map_or_else(|_| Choice::Malformed(text.into()), Choice::Number),
        }
    }

    fn check(&self, choice: &Choice) -> Result<Option<usize>> {
        let given = match choice {
            Choice::Unset => return Ok(self.default),
            Choice::Number(n)
                if self.range.contains(n) && (n.is_power_of_two() || !self.power_of_two) =>
            {
                return Ok(Some(*n));
            }
            Choice::Number(n) => n.to_string(),
            Choice::Malformed(text) => format!("{text:?}"),
        };
        refuse!(InvalidSetting, "{} is {given}, but must be {}", self.name, self.accepts())
    }

    fn accepts(&self) -> String {
        let kind = if self.power_of_two { "a power of two" } else { "a whole number" };
        match (*self.range.start(), *self.range.end()) {
            (0, 1) => "0 or 1".into(),
            (least, ANY) => format!("{kind} from {least} up"),
            (least, most) => format!("{kind} from {least} to {most}"),
        }
    }
}
