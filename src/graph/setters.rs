//! Changing what one node does, which works alike on a graph and on an exec.

use bytemuck::Pod;

use super::{Graph, KernelNode};
use crate::action::{Action, NodeKind};
use crate::device::Device;
use crate::error::Result;
use crate::grid::Grid;
use crate::kernel::{Bound, Kernel, Param, ParamAt, Signature, TaskFn, TaskResult};
use crate::memory::Buffer;
use crate::node_id::NodeId;

macro_rules! setters {
    ($owner:ty) => {
        /// Each of these checks the node as adding it would, and on error changes nothing.
        impl $owner {
            /// Replaces all of a node's arguments.
            pub fn set_args<S: Signature>(
                &mut self,
                node: KernelNode<S>,
                args: S::Args<'_>,
            ) -> Result<()> {
                self.rebind(node.id(), |old, device, spare| {
                    let (function, extent) = old.function::<S>()?;
                    Action::call(
                        device,
                        old.kind,
                        function.clone(),
                        extent,
                        spare.holding::<S>(args)?,
                    )
                })
            }

            /// Replaces argument `I`, counting from 0 after the workgroup: `set_arg::<0, _>(node, 2.5)`.
            pub fn set_arg<const I: usize, S: ParamAt<I>>(
                &mut self,
                node: KernelNode<S>,
                arg: <S::Param as Param>::Arg<'_>,
            ) -> Result<()> {
                self.rebind(node.id(), |old, device, spare| {
                    let (function, extent) = old.function::<S>()?;
                    Action::call(
                        device,
                        old.kind,
                        function.clone(),
                        extent,
                        spare.holding_copy(&old.bound).with::<S, I>(arg)?,
                    )
                })
            }

            /// Replaces a kernel node's grid. To change its chunks too, use `set_grid_and_args`.
            pub fn set_grid<S: Signature>(
                &mut self,
                node: KernelNode<S>,
                grid: Grid,
            ) -> Result<()> {
                self.rebind(node.id(), |old, device, spare| {
                    old.expect_kind(&[NodeKind::Kernel])?;
                    Action::call(
                        device,
                        old.kind,
                        old.function::<S>()?.0.clone(),
                        grid.check_or_empty()?,
                        spare.holding_copy(&old.bound),
                    )
                })
            }

            /// Replaces a kernel node's grid and arguments together, so that both can grow or shrink.
            pub fn set_grid_and_args<S: Signature>(
                &mut self,
                node: KernelNode<S>,
                grid: Grid,
                args: S::Args<'_>,
            ) -> Result<()> {
                self.rebind(node.id(), |old, device, spare| {
                    old.expect_kind(&[NodeKind::Kernel])?;
                    let (function, extent) = (old.function::<S>()?.0, grid.check_or_empty()?);
                    Action::call(
                        device,
                        old.kind,
                        function.clone(),
                        extent,
                        spare.holding::<S>(args)?,
                    )
                })
            }

            /// Replaces a kernel node's kernel, grid and arguments. Returns its handle under the
            /// new signature.
            pub fn set_kernel<S: Signature>(
                &mut self,
                node: impl Into<NodeId>,
                kernel: &Kernel<S>,
                grid: Grid,
                args: S::Args<'_>,
            ) -> Result<KernelNode<S>> {
                let node = KernelNode::new(node.into());
                self.edit(node.id(), |old, device| {
                    old.expect_kind(&[NodeKind::Kernel])?;
                    Action::kernel(device, kernel, grid, args)
                })?;
                Ok(node)
            }

            /// Replaces a host or task node's closure and arguments. Returns its handle under the
            /// new signature.
            pub fn set_function<S: Signature, R: TaskResult>(
                &mut self,
                node: impl Into<NodeId>,
                function: impl TaskFn<S, R>,
                args: S::Args<'_>,
            ) -> Result<KernelNode<S>> {
                let node = KernelNode::new(node.into());
                self.edit(node.id(), |old, device| {
                    old.expect_kind(&[NodeKind::Host, NodeKind::Task])?;
                    Action::closure(device, old.kind, old.name(), function, args)
                })?;
                Ok(node)
            }

            /// Replaces a fill node's target and value.
            pub fn set_fill<T: Pod>(
                &mut self,
                node: impl Into<NodeId>,
                target: &Buffer<T>,
                value: T,
            ) -> Result<()> {
                self.edit(node.into(), |old, device| {
                    old.expect_kind(&[NodeKind::Fill])?;
                    Action::fill(device, target, value)
                })
            }

            /// Replaces a copy node's target and source.
            pub fn set_copy<T: Pod>(
                &mut self,
                node: impl Into<NodeId>,
                target: &Buffer<T>,
                source: &Buffer<T>,
            ) -> Result<()> {
                self.edit(node.into(), |old, device| {
                    old.expect_kind(&[NodeKind::Copy])?;
                    Action::copy(device, target, source)
                })
            }
        }
    };
}

pub(crate) use setters;

setters!(Graph);

impl Graph {
    /// As an exec's, which has spare memory for the arguments.
    fn rebind(
        &mut self,
        id: NodeId,
        change: impl FnOnce(&Action, &Device, Bound) -> Result<Action>,
    ) -> Result<()> {
        self.edit(id, |old, device| change(old, device, Bound::default()))
    }
}
