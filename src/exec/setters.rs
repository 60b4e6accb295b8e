//! Changing what one node of an exec does.

use bytemuck::Pod;

use super::Exec;
use crate::action::{Action, NodeKind};
use crate::device::Device;
use crate::error::Result;
use crate::graph::KernelNode;
use crate::graph::setters::setters;
use crate::grid::Grid;
use crate::kernel::{Bound, Kernel, Param, ParamAt, Signature, TaskFn, TaskResult};
use crate::memory::Buffer;
use crate::node_id::NodeId;

setters!(Exec);

impl Exec {
    /// Makes launches skip a kernel, task, copy or fill node, or run it again. Order through it
    /// holds, and other updates leave it as it is set here.
    pub fn set_enabled(&mut self, node: impl Into<NodeId>, is_enabled: bool) -> Result<()> {
        self.replace(node.into(), |old, _, spare| {
            old.expect_kind(&[NodeKind::Kernel, NodeKind::Task, NodeKind::Copy, NodeKind::Fill])?;
            let (subject, bound) = (old.subject.clone(), spare.holding_copy(&old.bound));
            Ok(Action { kind: old.kind, is_enabled, subject, bound })
        })
    }

    #[inline]
    pub(crate) fn edit(
        &mut self,
        id: NodeId,
        change: impl FnOnce(&Action, &Device) -> Result<Action>,
    ) -> Result<()> {
        self.rebind(id, |old, device, _| change(old, device))
    }

    /// Like `edit`. `change` also gets spare memory for the new arguments.
    #[inline]
    fn rebind(
        &mut self,
        id: NodeId,
        change: impl FnOnce(&Action, &Device, Bound) -> Result<Action>,
    ) -> Result<()> {
        self.replace(id, |old, device, spare| {
            Ok(Action { is_enabled: old.is_enabled, ..change(old, device, spare)? })
        })
    }
}
