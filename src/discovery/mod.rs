//! Which AMD GPUs a machine has, found without opening one, and which of them a process may use.

mod pci;
mod retry;
mod topology;
mod visible;

pub(crate) use retry::retry;
pub use visible::visible;

use std::path::Path;

use crate::error::{Result, refuse};

const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology";
const PCI_DEVICES: &str = "/sys/bus/pci/devices";

/// What a search for GPUs found.
#[derive(Debug, Default)]
pub struct Discovered {
    /// A processor, such as `gfx90a`, for each GPU.
    pub targets: Vec<String>,
    /// What was passed over, and why.
    pub warnings: Vec<String>,
}

/// The GPUs in the driver's topology, or in a copy of one; if it has none, those on the PCI bus.
pub fn discover(copied_topology: Option<&Path>) -> Result<Discovered> {
    let nodes = copied_topology.unwrap_or(TOPOLOGY.as_ref()).join("nodes");
    let forced = std::env::var_os("HSA_OVERRIDE_GFX_VERSION").unwrap_or_default();
    let mut found = match topology::read(&nodes, &forced.to_string_lossy()) {
        Ok(found) => found,
        Err(_) if copied_topology.is_none() => Discovered::default(),
        Err(error) => refuse!(System, "cannot read {}: {error}", nodes.display()),
    };
    if found.targets.is_empty() {
        found.targets = pci::targets(PCI_DEVICES.as_ref());
    }
    Ok(found)
}
