//! Kernel nodes' attributes. All but `cooperative` only hint at how to run.

use super::{Node, Params, with_node};
use crate::error::{Result, require};
use crate::handle::Handle;

/// `hipAccessPolicyWindow`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Window {
    address: usize,
    on_hit: u32,
    pub hit_ratio: f32,
    pub on_miss: u32,
    pub bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub window: Window,
    pub cooperative: i32,
    pub priority: i32,
}

pub fn with_attributes<R>(
    node: Handle,
    body: impl FnOnce(&mut Attributes) -> Result<R>,
) -> Result<R> {
    with_node(node, |state, id| {
        let Node { params, attributes, .. } = state.node_mut(id);
        require(matches!(**params, Params::Kernel(_)))?;
        // A captured launch is cooperative from the start.
        let cooperative = params.is_cooperative().into();
        body(
            attributes.get_or_insert_with(|| {
                Box::new(Attributes { cooperative, ..Attributes::default() })
            }),
        )
    })
}
