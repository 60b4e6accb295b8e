//! Changing what one node does, which works alike on a graph and on an exec.

use bytemuck::Pod;

use super::action::Subject;
use super::{Action, Exec, Graph, KernelNode, NodeKind};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::grid::{Extent, Grid};
use crate::kernel::{Bound, Function, Kernel, Param, ParamAt, Signature, TaskFn, TaskResult};
use crate::memory::Buffer;
use crate::node_id::NodeId;

impl Action {
    pub fn expect_kind(&self, kinds: &[NodeKind]) -> Result<()> {
        if !kinds.contains(&self.kind) {
            let kinds = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or ");
            refuse!(
                InvalidArgument,
                "it is a {} node, and this needs a {kinds} node",
                self.kind.name()
            );
        }
        Ok(())
    }

    /// Its function and grid, if that has the signature `S`.
    #[inline]
    pub(super) fn function<S: Signature>(&self) -> Result<(&Function, Extent)> {
        match &self.subject {
            Subject::Function(function, extent) if function.takes::<S>() => Ok((function, *extent)),
            _ => refuse!(
                InvalidArgument,
                "it does not call a function that takes {}",
                std::any::type_name::<S>()
            ),
        }
    }
}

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
                self.edit(node.id, |old, device| {
                    let (function, extent) = old.function::<S>()?;
                    Action::call(device, old.kind, function.clone(), extent, Bound::new::<S>(args)?)
                })
            }

            /// Replaces argument `I`, counting from 0 after the workgroup: `set_arg::<0, _>(node, 2.5)`.
            pub fn set_arg<const I: usize, S: ParamAt<I>>(
                &mut self,
                node: KernelNode<S>,
                arg: <S::Param as Param>::Arg<'_>,
            ) -> Result<()> {
                self.edit(node.id, |old, device| {
                    let (function, extent) = old.function::<S>()?;
                    Action::call(
                        device,
                        old.kind,
                        function.clone(),
                        extent,
                        old.bound.with::<S, I>(arg)?,
                    )
                })
            }

            /// Replaces a kernel node's grid. To change its chunks too, use `set_kernel`.
            pub fn set_grid<S: Signature>(
                &mut self,
                node: KernelNode<S>,
                grid: Grid,
            ) -> Result<()> {
                self.edit(node.id, |old, device| {
                    old.expect_kind(&[NodeKind::Kernel])?;
                    Action::call(
                        device,
                        old.kind,
                        old.function::<S>()?.0.clone(),
                        grid.check()?,
                        old.bound.clone(),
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
                self.edit(node.id, |old, device| {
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
                self.edit(node.id, |old, device| {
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

setters!(Graph);
setters!(Exec);

impl Exec {
    /// Makes launches skip a kernel, copy or fill node, or run it again. Order through it holds,
    /// and other updates leave it as it is set here.
    pub fn set_enabled(&mut self, node: impl Into<NodeId>, is_enabled: bool) -> Result<()> {
        self.replace(node.into(), |old, _| {
            old.expect_kind(&[NodeKind::Kernel, NodeKind::Copy, NodeKind::Fill])?;
            Ok(Action { is_enabled, ..old.clone() })
        })
    }

    #[inline]
    pub(crate) fn edit(
        &mut self,
        id: NodeId,
        change: impl FnOnce(&Action, &Device) -> Result<Action>,
    ) -> Result<()> {
        self.replace(id, |old, device| {
            Ok(Action { is_enabled: old.is_enabled, ..change(old, device)? })
        })
    }
}
