//! Work outside graphs. Under capture, each of these calls adds a node instead.

use bytemuck::Pod;

use super::Stream;
use crate::action::{Action, NodeKind};
use crate::error::Result;
use crate::grid::Grid;
use crate::kernel::{Kernel, Signature, TaskFn, TaskResult};
use crate::limits::MAX_STAGED_BYTES;
use crate::memory::Buffer;
use crate::timeline::{Direct, Submission};

impl Stream {
    /// Calls `kernel` once for each workgroup of `grid`.
    pub fn kernel<S: Signature>(
        &self,
        kernel: &Kernel<S>,
        grid: Grid,
        args: S::Args<'_>,
    ) -> Result<()> {
        self.enqueue("kernel", Action::kernel(&self.device, kernel, grid, args))
    }

    /// Calls `task` on the device's workers, as [`Graph::task`](crate::Graph::task) would.
    pub fn task<S: Signature, R: TaskResult>(
        &self,
        name: &str,
        task: impl TaskFn<S, R>,
        args: S::Args<'_>,
    ) -> Result<()> {
        self.enqueue("task", Action::closure(&self.device, NodeKind::Task, name, task, args))
    }

    /// Calls `function` on a host thread, as [`Graph::host`](crate::Graph::host) would. Later work
    /// waits for it.
    pub fn host<S: Signature, R: TaskResult>(
        &self,
        name: &str,
        function: impl TaskFn<S, R>,
        args: S::Args<'_>,
    ) -> Result<()> {
        self.enqueue("host", Action::closure(&self.device, NodeKind::Host, name, function, args))
    }

    /// Sets every element of `target` to `value`.
    pub fn fill<T: Pod>(&self, target: &Buffer<T>, value: T) -> Result<()> {
        self.enqueue("fill", Action::fill(&self.device, target, value))
    }

    /// Copies `source` to `target`, which must be as long and not overlap it.
    pub fn copy<T: Pod>(&self, target: &Buffer<T>, source: &Buffer<T>) -> Result<()> {
        self.enqueue("copy", Action::copy(&self.device, target, source))
    }

    /// Writes `data` to `target`, in stream order.
    ///
    /// Up to [`MAX_STAGED_BYTES`] are copied aside, and the call returns at once. For more, it
    /// waits for the stream. Under capture the graph keeps a copy, whatever the size.
    pub fn upload<T: Pod>(&self, target: &Buffer<T>, data: &[T]) -> Result<()> {
        if size_of_val(data) > MAX_STAGED_BYTES && !self.is_capturing() {
            return self.settle_for(target, data.len()).and_then(|()| target.write(data));
        }
        let staged = target.check_len(data.len()).and_then(|()| self.device.staged(data));
        self.enqueue(
            "upload",
            staged.and_then(|staged| Action::copy(&self.device, target, &staged)),
        )
    }

    /// Waits for the stream, and reads `source` into `out`.
    pub fn download<T: Pod>(&self, source: &Buffer<T>, out: &mut [T]) -> Result<()> {
        self.refuse_under_capture("download")?;
        self.settle_for(source, out.len()).and_then(|()| source.read(out))
    }

    /// Checks a transfer that the caller will make itself, and waits for its turn.
    fn settle_for<T: Pod>(&self, buffer: &Buffer<T>, len: usize) -> Result<()> {
        self.device.0.check_own(buffer.allocation.device.id, "buffer")?;
        buffer.check_len(len)?;
        self.ticket()?.wait()
    }

    pub(crate) fn enqueue(&self, call: &str, action: Result<Action>) -> Result<()> {
        if let Some(capture) = self.current_capture()? {
            return capture.add(self.slot.stream, call, action);
        }
        let action = action?;
        if action.is_void() {
            return Ok(());
        }
        let mut submission = direct(action.into_direct(&self.device)?);
        self.trace(&mut submission, None, || None);
        self.device.0.submit_unticketed(self.slot, submission)
    }
}

fn direct(work: Direct) -> Submission {
    let mut submission = Submission::default();
    submission.retained.get_or_insert_default().direct = Some(work);
    submission
}
