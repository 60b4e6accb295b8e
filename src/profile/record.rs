//! Records, and the batches that hold them.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;

use super::chrome::TraceEncoder;
use super::{CsvRow, CsvWriter, LaunchInfo, Sample, TRACE_CLOSING};
use crate::clock;
use crate::command_buffer::Resources;
use crate::grid::{Extent, Grid};
use crate::node_id::NodeId;

/// A batch of records, from [`Stream::profile`](crate::Stream::profile) or a profiler.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let (mut graph, a, b) = (Graph::new(&device), device.zeros(8)?, device.zeros(8)?);
/// graph.fill(&a, 1u8)?;
/// graph.copy(&b, &a)?;
/// let profile = device.stream()?.profile(&graph.instantiate()?)?;
/// assert_eq!(profile.records().map(|record| record.name()).collect::<Vec<_>>(), ["fill", "copy"]);
///
/// let mut csv = Vec::new();
/// profile.write_csv(&mut csv)?;
/// assert_eq!(String::from_utf8(csv)?.lines().count(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Profile {
    pub(super) device: u64,
    entries: Vec<Entry>,
    /// A launch appears again if another's records came in between.
    launches: Vec<LaunchInfo>,
    /// By kernel id, so that a record costs no reference count.
    kernels: HashMap<u64, (Arc<str>, Resources)>,
    shares: Vec<Share>,
    /// The launches whose last record is in this batch or an earlier one.
    pub(super) ended: Vec<u64>,
    pub(super) lost: u64,
}

/// A [`Sample`] that outlives its launch.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    launch: u32,
    /// Where its part of [`Profile::shares`] begins, and how long that is.
    first_share: u32,
    shares: u16,
    pub kernel: u64,
    pub node: Option<u32>,
    extent: Extent,
    pub queue: u16,
    worker: Option<u16>,
    ticks: [u64; 2],
}

impl Profile {
    /// The records. Those of one queue and launch are in the order that they ran.
    pub fn records(
        &self,
    ) -> impl ExactSizeIterator<Item = Record<'_>> + DoubleEndedIterator + Clone {
        self.entries.iter().map(|entry| Record { profile: self, entry })
    }

    /// How many records it has.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it has no records.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How many records were lost since the batch before, because the reader was too slow.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// Writes a Chrome trace, for Perfetto or `aqlgraph report`.
    ///
    /// It is a JSON list with one event a line, as the trace file is. Times are microseconds with
    /// three decimals.
    ///
    /// | `ph` | `name` | Meaning and `args` |
    /// |---|---|---|
    /// | `X` | the kernel's | A record, on its queue's track: `launch`, `node`, `label`, `worker`, `queue`, `kernel`, `grid`, `workgroup`, `dynamic_shared_bytes`, `gpu`. `shares` has `[worker, ts, dur, workgroups]` for each worker, if several ran it. |
    /// | `s`, `f` | `wait` | An arrow from a record to one on another queue that waited for it. |
    /// | `i` | `launch` | When a launch was submitted: `launch`, `graph`, `device`, `stream`. |
    /// | `M` | `aqlgraph_graph` | An exec: `graph`, `name`, `nodes`, `workers`, `tuned`, each vertex's `predecessors`, and the range of nodes in each conditional as `bodies`. |
    /// | `M` | `aqlgraph_kernel` | A compiled `kernel`: `shared_bytes`, `private_bytes`, `registers` as in the CSV, `gpu`, `fibers`. |
    /// | `M` | `aqlgraph_lost` | How many `records` a slow reader lost. |
    /// | `M` | `aqlgraph_format` | The `version`, now 1, and `records_shares`. Keys and events may be added within a version. |
    ///
    /// `node` numbers an exec's nodes in order, with nested nodes after their parent. Vertices
    /// without records only pass order on, and the last ones end the conditionals.
    pub fn write_trace(&self, mut out: impl Write) -> io::Result<()> {
        let mut encoder = TraceEncoder::new();
        encoder.encode(self, |text| out.write_all(text))?;
        out.write_all(&encoder.finish())?;
        out.write_all(TRACE_CLOSING.as_bytes())?;
        out.flush()
    }

    /// Writes CSV with the columns of rocprofv3's kernel trace.
    ///
    /// `Label` and `Graph_Name` follow those. A name that starts with `=`, `+`, `-`, `@`, a tab or
    /// a carriage return gets a `'` before it, so that spreadsheets keep it as text.
    ///
    /// | Column | Holds |
    /// |---|---|
    /// | `Kind` | `KERNEL_DISPATCH` or `HOST_FUNCTION` |
    /// | `Agent_Id`, `Queue_Id`, `Stream_Id`, `Thread_Id` | The device, queue, stream and worker |
    /// | `Dispatch_Id`, `Correlation_Id` | The row's number, and the launch |
    /// | `LDS_Block_Size`, `Scratch_Size` | A compiled kernel's shared and private bytes |
    /// | `VGPR_Count`, `Accum_VGPR_Count`, `SGPR_Count` | The registers that it uses on a GPU |
    /// | `Workgroup_Size_X/Y/Z`, `Grid_Size_X/Y/Z` | The grid, in work-items |
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = CsvWriter::new(out)?;
        for record in self.records() {
            let Entry { kernel, extent, queue, worker, .. } = *record.entry;
            csv.write(&CsvRow {
                is_host: worker.is_none(),
                device: self.device,
                queue: queue.into(),
                stream: record.info().stream.into(),
                worker: worker.unwrap_or(0).into(),
                kernel,
                name: record.name(),
                label: record.label(),
                graph: record.graph_name(),
                resources: record.resources(),
                dynamic_shared_bytes: record.extent().shared_bytes,
                launch: record.launch(),
                start: record.start_ns(),
                end: record.end_ns(),
                workgroup: extent.group.map(u32::from),
                grid: extent.items,
            })?;
        }
        csv.finish()
    }

    pub(super) fn append(&mut self, launch: &LaunchInfo, samples: &[Sample]) {
        if self.launches.last().is_none_or(|last| last.correlation != launch.correlation) {
            self.launches.push(launch.clone());
        }
        let mut named = self.entries.last().map(|entry| entry.kernel);
        let (launch, mut first_share) = (self.launches.len() as u32 - 1, self.shares.len());
        self.entries.reserve(samples.len());
        for sample in samples {
            let ticks = [sample.start_ticks, sample.end_ticks];
            if let (true, Some(worker)) = (sample.is_share, sample.worker) {
                self.shares.push(Share { worker, workgroups: sample.extent.items[0], ticks });
                continue;
            }
            let code = sample.code();
            if named.replace(code.id) != Some(code.id) {
                let describe = || (Arc::clone(&code.name), code.resources);
                self.kernels.entry(code.id).or_insert_with(describe);
            }
            self.entries.push(Entry {
                launch,
                first_share: first_share as u32,
                shares: (self.shares.len() - first_share).min(u16::MAX.into()) as u16,
                kernel: code.id,
                node: sample.node,
                extent: sample.extent,
                queue: sample.queue,
                worker: sample.worker,
                ticks,
            });
            first_share = self.shares.len();
        }
    }

    /// Empties it, and keeps its memory for the next batch.
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.launches.clear();
        self.kernels.clear();
        self.shares.clear();
        self.ended.clear();
        self.lost = 0;
    }

    pub(crate) fn sort_by_start(&mut self) {
        self.entries.sort_by_key(|entry| entry.ticks);
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records: Vec<_> = self.records().collect();
        f.debug_struct("Profile").field("records", &records).field("lost", &self.lost).finish()
    }
}

/// One run of a kernel, task, copy, fill or host function.
///
/// Times are on one monotonic clock, which all devices of a process share.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let mut graph = Graph::new(&device);
/// let node = graph.fill(&device.zeros(8)?, 1u8)?;
/// graph.set_name(node, "ones")?;
/// let profile = device.stream()?.profile(&graph.instantiate()?)?;
/// let record = profile.records().next().unwrap();
/// assert_eq!((record.name(), record.label(), record.node()), ("fill", "ones", Some(node)));
/// assert!(record.start_ns() <= record.end_ns());
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Record<'a> {
    profile: &'a Profile,
    pub(super) entry: &'a Entry,
}

impl<'a> Record<'a> {
    /// The name of the kernel or function that ran, or `fill` or `copy`.
    pub fn name(&self) -> &'a str {
        &self.profile.kernels[&self.entry.kernel].0
    }

    /// The name that its node was given, else [`Record::name`].
    pub fn label(&self) -> &'a str {
        self.own_label().unwrap_or_else(|| self.name())
    }

    /// Its node. Work that was submitted to a stream without a graph has none.
    pub fn node(&self) -> Option<NodeId> {
        self.info().catalog.as_ref()?.ids[self.entry.node? as usize]
    }

    /// The name that its graph was given.
    pub fn graph_name(&self) -> Option<&'a str> {
        self.info().catalog.as_ref()?.name.as_deref()
    }

    /// The correlation id, which is unique to its launch in the process.
    pub fn launch(&self) -> u64 {
        self.info().correlation
    }

    /// The queue where it ran. A host function counts under its stream's queue.
    pub fn queue(&self) -> usize {
        self.entry.queue.into()
    }

    /// The worker that ran it, or that saw it end if several shared it. A host function has none.
    ///
    /// A waiting thread that ran it while all workers were busy counts as one past the last.
    pub fn worker(&self) -> Option<usize> {
        self.entry.worker.map(usize::from)
    }

    /// What each worker ran, if several shared its workgroups. Otherwise it is empty.
    pub fn shares(&self) -> &'a [Share] {
        &self.profile.shares[self.entry.first_share as usize..][..self.entry.shares.into()]
    }

    /// Its grid.
    pub fn grid(&self) -> Grid {
        self.extent().grid()
    }

    /// When it began, in nanoseconds.
    pub fn start_ns(&self) -> u64 {
        clock::to_nanos(self.entry.ticks[0])
    }

    /// When it ended, in nanoseconds.
    pub fn end_ns(&self) -> u64 {
        clock::to_nanos(self.entry.ticks[1])
    }

    /// How long it took.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.end_ns() - self.start_ns())
    }

    pub(super) fn info(&self) -> &'a LaunchInfo {
        &self.profile.launches[self.entry.launch as usize]
    }

    pub(super) fn resources(&self) -> Resources {
        self.profile.kernels[&self.entry.kernel].1
    }

    /// With only the dynamic part of its shared memory.
    pub(super) fn extent(&self) -> Extent {
        let shared_bytes = match self.entry.extent.shared_bytes {
            0 => 0,
            sum => sum.saturating_sub(self.resources().shared_bytes),
        };
        Extent { shared_bytes, ..self.entry.extent }
    }

    pub(super) fn own_label(&self) -> Option<&'a str> {
        self.info().catalog.as_ref()?.labels.get(&self.entry.node?).map(|label| &**label)
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("name", &self.name())
            .field("node", &self.node())
            .field("launch", &self.launch())
            .field("queue", &self.queue())
            .field("worker", &self.worker())
            .field("start_ns", &self.start_ns())
            .field("end_ns", &self.end_ns())
            .finish()
    }
}

/// What one worker ran of a dispatch that several shared. It lies within its [`Record`].
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let mut graph = Graph::new(&device);
/// graph.fill(&device.zeros(1 << 24)?, 1u8)?;
/// let profile = device.stream()?.profile(&graph.instantiate()?)?;
/// for share in profile.records().flat_map(|record| record.shares()) {
///     println!("worker {} ran {} workgroups", share.worker(), share.workgroups());
/// }
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Share {
    worker: u16,
    workgroups: u32,
    ticks: [u64; 2],
}

impl Share {
    /// The worker, numbered as by [`Record::worker`].
    pub fn worker(&self) -> usize {
        self.worker.into()
    }

    /// How many workgroups it ran.
    pub fn workgroups(&self) -> usize {
        self.workgroups as usize
    }

    /// When it began, in nanoseconds.
    pub fn start_ns(&self) -> u64 {
        clock::to_nanos(self.ticks[0])
    }

    /// When it ended, in nanoseconds.
    pub fn end_ns(&self) -> u64 {
        clock::to_nanos(self.ticks[1])
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share")
            .field("worker", &self.worker)
            .field("workgroups", &self.workgroups)
            .field("start_ns", &self.start_ns())
            .field("end_ns", &self.end_ns())
            .finish()
    }
}
